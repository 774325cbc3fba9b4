"""What the driver would hear, and videos of drivers to warn."""

import json
import os
import select
import sys
import threading
from contextlib import suppress

import cv2
import numpy as np

from edge_fer.outputs.warnings.sound import RATE_HZ
from edge_fer.sources.frame import Frame
from edge_fer.sources.writer import write_video
from tests.support import data, program

FPS = 10


class Speaker:
    """A device for real `aplay`: ALSA's file plugin, writing to a pipe that this reads."""

    def __init__(self, folder):
        program("aplay")
        os.mkfifo(folder / "speaker")
        self.device = f"file:FILE={folder}/speaker,FORMAT=raw"
        self.setting = f'warnings.sound_device = "{self.device}"\n'
        self.heard = bytearray()
        self._pipe = os.open(folder / "speaker", os.O_RDWR)
        self._closed = False
        self._thread = threading.Thread(target=self._listen)
        self._thread.start()

    def _listen(self):
        while not self._closed:
            if select.select([self._pipe], [], [], 0.05)[0]:
                self.heard += os.read(self._pipe, 65536)

    def pitches_hz(self):
        """The pitch of each beep so far, to the nearest 20 Hz."""
        heard = bytes(self.heard)
        samples = np.frombuffer(heard[: len(heard) // 2 * 2], np.int16)
        (sounding,) = np.nonzero(samples)
        pitches = []
        for beep in np.split(sounding, np.nonzero(np.diff(sounding) > 100)[0] + 1):
            if len(beep) > 1000:
                spectrum = abs(np.fft.rfft(samples[beep[0] : beep[-1]], RATE_HZ))
                pitches.append(20 * round(spectrum.argmax() / 20))
        return pitches

    def close(self):
        self._closed = True
        self._thread.join()
        os.close(self._pipe)


def logging_command(path):
    """The setting for a command that appends its input to a file."""
    return f"warnings.command = {json.dumps(['tee', '-a', str(path)])}\n"


def logged(path):
    with suppress(FileNotFoundError):
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]]
    return []


def python_command(code, *arguments):
    return (sys.executable, "-c", code, *map(str, arguments))


def asleep():
    face = cv2.resize(cv2.imread(str(data("eyes/closed/0065_1.jpg"))), (480, 480))
    return cv2.copyMakeBorder(face, 0, 0, 80, 80, cv2.BORDER_REPLICATE)


def head(pan_deg):
    (path,) = data("head-pose").glob(f"person01???+0{pan_deg:+}.jpg")
    return cv2.resize(cv2.imread(str(path)), (640, 480))


def write_scenes(path, scenes):
    """Each scene is seconds and a picture, which trembles so that the camera is not frozen."""
    images = [image for seconds, image in scenes for _ in range(round(seconds * FPS))]
    frames = (Frame(n / FPS, np.roll(image, n % 2, axis=1)) for n, image in enumerate(images))
    write_video(path, frames, FPS)
    return path


def as_camera(video):
    """A live GStreamer source that plays the video at its true speed."""
    program("gst-launch-1.0")
    return f"gst:filesrc location={video} ! avidemux ! jpegdec ! identity sync=true"
