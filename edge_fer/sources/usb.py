"""USB and RTSP cameras, through OpenCV."""

import os
from urllib.parse import quote, urlsplit

import cv2

from edge_fer.arrays import Image
from edge_fer.sources.camera import CameraError, CameraSettings

_RTSP_TIMEOUT_MS = 4000


class _Capture:
    def __init__(self, capture: cv2.VideoCapture, name: str, advice: str) -> None:
        self._capture = capture
        self._name = name
        if not capture.isOpened():
            raise CameraError(f"cannot open the camera {name}; {advice}")

    def grab(self) -> None:
        if not self._capture.grab():
            raise CameraError(f"the camera {self._name} stopped; check its cable and power")

    def retrieve(self) -> Image:
        decoded, image = self._capture.retrieve()
        if not decoded:
            raise CameraError(f"the camera {self._name} sent a broken frame; check its cable")
        return image

    def interrupt(self) -> None:
        """OpenCV cannot be interrupted, but its reads time out."""

    def close(self) -> None:
        self._capture.release()


def open_usb(device: str, settings: CameraSettings) -> _Capture:
    try:
        os.close(os.open(device, os.O_RDWR))  # OpenCV does not say why it fails.
    except PermissionError as error:
        raise CameraError(
            f"no permission to open the camera {device}; add this user to the video group"
        ) from error
    except OSError as error:
        raise CameraError(
            f"cannot open the camera {device}: {error.strerror}; check its cable, and "
            "`ls /dev/video*` for its name"
        ) from error
    capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
    # V4L2 prefers uncompressed formats, which USB 2 carries at few frames a second.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
    capture.set(cv2.CAP_PROP_FPS, settings.fps)
    return _Capture(capture, device, "stop any other program that uses it")


def open_rtsp(url: str, password: str | None) -> _Capture:
    parts = urlsplit(url)
    if password is not None:
        user, _, host = parts.netloc.rpartition("@")
        parts = parts._replace(netloc=f"{user}:{quote(password, safe='')}@{host}")
    timeouts = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC)
    options = [value for timeout in timeouts for value in (timeout, _RTSP_TIMEOUT_MS)]
    capture = cv2.VideoCapture(parts.geturl(), cv2.CAP_FFMPEG, options)
    # Some cameras take their password in the query, so that is never shown.
    return _Capture(capture, url.partition("?")[0], "check its address, user and password")
