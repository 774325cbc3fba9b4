"""Chooses the code that opens a source, from the source's name."""

import logging
import re
import shlex
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import cv2

from edge_fer.errors import DamageError, SettingsError
from edge_fer.secrets import read_secret
from edge_fer.sources.camera import Camera, CameraSettings
from edge_fer.sources.files import open_recording
from edge_fer.sources.frame import Frame
from edge_fer.sources.gstreamer import open_users_pipeline
from edge_fer.sources.jetson import Sensor
from edge_fer.sources.live import LOST_S, LiveSource
from edge_fer.sources.pi import PiCamera
from edge_fer.sources.rtsp import open_rtsp
from edge_fer.sources.usb import UsbCamera

log = logging.getLogger(__name__)

_KINDS = "a video, a folder, a USB camera's number, picamera, jetson or rtsp://HOST/PATH"


def camera_opener(settings: CameraSettings) -> Callable[[], Camera] | None:
    """Returns a function that opens the live camera, or None if the source is a file or folder."""
    if settings.source in (None, ""):
        raise SettingsError(f"no source is set; give --source or camera.source: {_KINDS}")
    source = str(settings.source)
    if re.fullmatch("[0-9]+", source):
        source = f"/dev/video{source}"
    if source.startswith(("/dev/video", "/dev/v4l/")):
        return partial(UsbCamera, source, settings)
    if board := re.fullmatch("(picamera|jetson)(?::([0-9]+))?", source.lower()):
        number = int(board[2] or 0)
        if board[1] == "picamera":
            return partial(PiCamera, number, settings)
        return Sensor(number, settings).open
    try:
        if source.startswith("gst:"):
            shlex.split(source)
            return partial(open_users_pipeline, source[4:], settings)
        if "://" in source:
            return _rtsp_opener(source, settings)
    except ValueError as error:
        raise SettingsError("the source has an unclosed quote or bracket; correct it") from error
    return None


def _rtsp_opener(url: str, settings: CameraSettings) -> Callable[[], Camera]:
    if urlsplit(url).scheme not in ("rtsp", "rtsps"):
        raise SettingsError(f"the source is an address, but not an RTSP one; give {_KINDS}")
    if re.search("://[^/@]*:.*@", url):
        raise SettingsError(
            "the source holds a password, which others on this machine can read; write "
            "rtsp://USER@HOST/PATH, and name a file with the password in camera.password_file"
        )
    return partial(open_rtsp, url, read_secret(settings.password_file))


def at_true_speed(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yields a recording's frames in real time."""
    started_s = None
    for frame in frames:
        started_s = time.monotonic() - frame.time_s if started_s is None else started_s
        time.sleep(min(max(started_s + frame.time_s - time.monotonic(), 0), LOST_S))
        started_s = min(started_s, time.monotonic() - frame.time_s)  # A long gap is cut short.
        yield frame


def frames_from(settings: CameraSettings, seconds: float) -> Generator[Frame, None, None]:
    """Yields the first seconds of any source, upright and in BGR. A camera fault raises at once."""
    open_camera = camera_opener(settings)
    source = (
        open_recording(Path(str(settings.source)), settings)
        if open_camera is None
        else LiveSource(open_camera, settings.fps)
    )
    first_s = None
    try:
        for time_s, image in source:
            first_s = time_s if first_s is None else first_s
            if time_s - first_s >= seconds:
                return
            in_colour = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image
            yield Frame(time_s - first_s, settings.upright(in_colour))
    except DamageError as error:  # It is raised only after the last readable frame.
        log.warning("%s", error)
    finally:
        source.close()
