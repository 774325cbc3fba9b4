"""Network cameras, through OpenCV's FFmpeg."""

from urllib.parse import quote, urlsplit

import cv2

from edge_fer.sources.camera import CameraError
from edge_fer.sources.capture import MJPG, OpenCvCamera

_TIMEOUT_MS = 4000
_UNDECODED = -1  # a value of CAP_PROP_FORMAT


def open_rtsp(url: str, password: str | None) -> OpenCvCamera:
    name = url.partition("?")[0]  # Some cameras take their password in the query.
    parts = urlsplit(url)
    if password is not None:
        user, _, host = parts.netloc.rpartition("@")
        parts = parts._replace(netloc=f"{user}:{quote(password, safe='')}@{host}")
    timeouts = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC)
    options = [value for timeout in timeouts for value in (timeout, _TIMEOUT_MS)]
    capture = cv2.VideoCapture(parts.geturl(), cv2.CAP_FFMPEG, options)
    if not capture.isOpened():
        raise CameraError(f"cannot open the camera {name}; check its address, user and password")
    # FFmpeg decodes every frame that is grabbed. H.264 needs that, since its frames build on each
    # other. JPEG frames stand alone, so they are taken undecoded and the unused ones cost nothing.
    is_jpeg = capture.get(cv2.CAP_PROP_FOURCC) == MJPG
    return OpenCvCamera(capture, name, is_jpeg and capture.set(cv2.CAP_PROP_FORMAT, _UNDECODED))
