"""The Jetson CSI camera, and any other GStreamer pipeline. pip's OpenCV has no GStreamer."""

import os
import shlex
import subprocess
import tempfile

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.errors import SettingsError
from edge_fer.sources.camera import CameraError, CameraSettings


def jetson_pipeline(number: int, settings: CameraSettings) -> str:
    return (
        f"nvarguscamerasrc sensor-id={number} ! "
        f"video/x-raw(memory:NVMM),format=NV12,width={settings.width},height={settings.height},"
        f"framerate={round(settings.fps)}/1 ! nvvidconv"
    )


def users_pipeline(head: str) -> str:
    """Square pixels, so that a picture of another shape gets borders and is not squeezed."""
    return f"{head} ! videoscale ! video/x-raw,pixel-aspect-ratio=1/1 ! videoconvert"


class GStreamerCamera:
    def __init__(self, pipeline: str, settings: CameraSettings) -> None:
        """`pipeline` ends in an element that can convert to BGRx."""
        # BGRx rows are never padded. Frames get a pipe of their own: status text uses stdout.
        self._frame = np.empty((settings.height, settings.width, 4), np.uint8)
        caps = f"video/x-raw,format=BGRx,width={settings.width},height={settings.height}"
        elements = shlex.split(pipeline)
        reading, writing = os.pipe()
        self._pipe = os.fdopen(reading, "rb")
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        sink = f"! {caps} ! fdsink fd={writing} sync=false".split()
        try:
            self._process = subprocess.Popen(
                ["gst-launch-1.0", "-q", *elements, *sink],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._complaints,
                pass_fds=[writing],
            )
        except FileNotFoundError as error:
            self._close_files()
            raise SettingsError(
                "gst-launch-1.0 is not installed; run `sudo apt install gstreamer1.0-tools`"
            ) from error
        finally:
            os.close(writing)

    def grab(self) -> None:
        if self._pipe.readinto(self._frame.data) < self._frame.nbytes:
            self._complaints.seek(0)
            cause = self._complaints.readline(300).decode(errors="replace").strip() or "it ended"
            raise CameraError(
                f"GStreamer stopped ({cause}); check the cable, and on a Jetson run "
                "`sudo systemctl restart nvargus-daemon`"
            )

    def retrieve(self) -> Image:
        return cv2.cvtColor(self._frame, cv2.COLOR_BGRA2BGR)

    def interrupt(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._close_files()

    def _close_files(self) -> None:
        self._pipe.close()
        self._complaints.close()
