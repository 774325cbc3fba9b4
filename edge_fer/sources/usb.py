"""USB cameras, through OpenCV's V4L2 code."""

import os
from collections import deque

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.sources.camera import CameraError, CameraSettings
from edge_fer.sources.capture import MJPG, OpenCvCamera

_GREY, _Y16 = cv2.VideoWriter.fourcc(*"GREY"), cv2.VideoWriter.fourcc(*"Y16 ")
_SENSOR_BITS = (10, 12, 14, 16)
_AGREEING_FRAMES = 3


class Y16Scale:
    """Turns 16-bit frames into 8-bit ones.

    A Y16 camera may fill only the low 10, 12 or 14 bits, and does not say how many. The scale is
    that of the fewest bits that hold all the frames so far. It never goes back, so brightness does
    not pump: a camera that starts in the dark steps down once or twice as the light comes up.
    """

    def __init__(self) -> None:
        self._bits = _SENSOR_BITS[0]
        self._needed: deque[int] = deque(maxlen=_AGREEING_FRAMES)

    def to_8_bits(self, image: Image) -> Image:
        # Some cameras write frame data into the first or last rows, so those are left out.
        brightest = int(image[4:-4:4, ::4].max())
        self._needed.append(next(bits for bits in _SENSOR_BITS if brightest < 1 << bits))
        bits = max(self._bits, min(self._needed))
        if len(self._needed) == _AGREEING_FRAMES:  # One garbled frame must not darken the trip.
            self._bits = bits
        return cv2.convertScaleAbs(image, alpha=2.0 ** (8 - bits))


def _check_access(device: str) -> None:
    """OpenCV does not say why it fails to open a device."""
    try:
        os.close(os.open(device, os.O_RDWR))
    except PermissionError as error:
        raise CameraError(
            f"no permission to open the camera {device}; add this user to the video group"
        ) from error
    except OSError as error:
        raise CameraError(
            f"cannot open the camera {device}: {error.strerror}; check its cable, and "
            "`ls /dev/video* /dev/v4l/by-id` for its name"
        ) from error


class UsbCamera(OpenCvCamera):
    """An open USB camera, in colour or mono."""

    def __init__(self, device: str, settings: CameraSettings) -> None:
        _check_access(device)
        capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
        # OpenCV prefers uncompressed formats, which USB 2 carries at few frames a second. Asked
        # for a format that the camera lacks, it goes back to the one that it prefers.
        capture.set(cv2.CAP_PROP_FOURCC, MJPG)
        if capture.get(cv2.CAP_PROP_FOURCC) == _Y16:
            capture.set(cv2.CAP_PROP_FOURCC, _GREY)  # It has half the bytes, and a known scale.
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
        capture.set(cv2.CAP_PROP_FPS, settings.fps)
        if not capture.isOpened():
            raise CameraError(
                f"cannot open the camera {device}; stop any other program that uses it, and check "
                "with `v4l2-ctl --list-devices` that it is the first device listed for its camera"
            )
        self._format = int(capture.get(cv2.CAP_PROP_FOURCC))
        self._width = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH))
        self._height = int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        self._y16_scale = Y16Scale()
        # Take these as the camera's own bytes. OpenCV would keep only the high byte of Y16, which
        # is black from a 10-bit sensor, make three channels of grey, and copy each decoded JPEG.
        if self._format in (MJPG, _GREY, _Y16):
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        super().__init__(capture, device, gives_jpeg=self._format == MJPG)

    def _decode(self, data: Image) -> Image | None:
        if self._format not in (_GREY, _Y16):
            return super()._decode(data)
        pixel = np.dtype(np.uint8 if self._format == _GREY else "<u2")
        if data.nbytes != self._width * self._height * pixel.itemsize:
            return None
        # OpenCV 4.11 gives one row of bytes, and 5.1 gives rows of pixels.
        image = data.reshape(self._height, -1).view(pixel)
        return image if self._format == _GREY else self._y16_scale.to_8_bits(image)
