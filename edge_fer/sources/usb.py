"""USB cameras, through OpenCV's V4L2 code."""

import os

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.sources.camera import CameraError, CameraSettings
from edge_fer.sources.capture import MJPG, OpenCvCamera
from edge_fer.sources.y16 import Y16Scale

_GREY, _Y16 = cv2.VideoWriter.fourcc(*"GREY"), cv2.VideoWriter.fourcc(*"Y16 ")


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
