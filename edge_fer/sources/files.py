"""Video files and folders of frames, read as fast as they can be, on their own timestamps."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path

import cv2

from edge_fer.errors import InputError
from edge_fer.sources.container import is_cut_off
from edge_fer.sources.frame import Frame
from edge_fer.sources.pictures import MAX_PIXELS, pictures_under, read_picture

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".gif", ".mpg", ".ts", ".mjpeg"}
# For a folder of frames, and for a video that does not give its rate.
DEFAULT_FPS = 15.0


class VideoFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._file = path.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
        # By descriptor, because OpenCV crashes on some names and reads others as patterns or URLs.
        self._capture = cv2.VideoCapture(f"/dev/fd/{self._file.fileno()}", cv2.CAP_FFMPEG)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # OpenCV 4.11 leaves it off.
        if not self._capture.isOpened():
            self.close()
            raise self._unreadable()
        width, height = map(
            self._capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        )
        if width * height > MAX_PIXELS:
            self.close()
            raise InputError(f"{path} is over {MAX_PIXELS // 10**6} megapixels; scale it down")
        fps = self._capture.get(cv2.CAP_PROP_FPS)
        self.fps = fps if 0 < fps < 1000 else DEFAULT_FPS
        self.frame_count = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def __iter__(self) -> Iterator[Frame]:
        time_s, count = -1 / self.fps, 0
        while (image := self._capture.read()[1]) is not None:
            stamp_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            time_s = stamp_s if stamp_s > time_s else time_s + 1 / self.fps
            count += 1
            yield Frame(time_s, image)
        if count == 0:
            raise self._unreadable()
        # Neither sign is enough alone: the count is an estimate, and some cameras append a trailer.
        if count < self.frame_count and is_cut_off(self._file):
            raise InputError(f"{self.path} is cut off at {time_s:.1f} s; copy it again")

    def frame_at(self, time_s: float) -> Frame:
        """The first frame at or after a time. Asking in rising order avoids seeking."""
        now_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if not now_s < time_s < now_s + 10:
            self._capture.set(cv2.CAP_PROP_POS_MSEC, max(time_s - 1, 0) * 1000)
        while self._capture.grab():
            now_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if now_s >= time_s or math.isclose(now_s, time_s):
                return Frame(now_s, self._capture.retrieve()[1])
        raise InputError(f"{self.path} ends before {time_s:.1f} s; check the span")

    def close(self) -> None:
        self._capture.release()
        self._file.close()

    def _unreadable(self) -> InputError:
        return InputError(
            f"{self.path} is empty, cut off or not a video; copy it again, or save it as MP4"
        )


class FrameFolder:
    def __init__(self, path: Path, fps: float) -> None:
        self.path = path
        self.fps = fps
        self._pictures = pictures_under(path)
        self.frame_count = len(self._pictures)
        if not self._pictures:
            raise InputError(f"{path} holds no pictures; give a folder of frames or a video")

    def __iter__(self) -> Iterator[Frame]:
        unread = 0
        for index, path in enumerate(self._pictures):
            try:
                image = read_picture(path)
            except InputError as error:
                log.warning("%s", error)
                unread += 1
            else:
                yield Frame(index / self.fps, image)
        if unread:
            raise InputError(f"{unread} frames in {self.path} were unreadable; copy them again")

    def close(self) -> None:
        """Nothing stays open between frames."""


def open_recording(path: Path, folder_fps: float = DEFAULT_FPS) -> VideoFile | FrameFolder:
    return FrameFolder(path, folder_fps) if path.is_dir() else VideoFile(path)
