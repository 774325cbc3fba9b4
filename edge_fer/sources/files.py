"""Recordings: a video file, or a folder of frames. Each is read as fast as it can be."""

import logging
from collections.abc import Iterator
from pathlib import Path

from edge_fer.errors import DamageError, InputError
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.frame import Frame
from edge_fer.sources.pictures import pictures_under, read_picture
from edge_fer.sources.video import VideoFile

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".gif", ".flv", ".wmv", ".asf"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".ogv"),
    *(".mjpeg", ".mjpg", ".h264", ".264", ".h265", ".265", ".hevc"),
}


class FrameFolder:
    """A folder of pictures, read as the frames of a video."""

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
        if unread == self.frame_count:
            raise InputError(f"no picture in {self.path} could be read; the lines above say why")
        if unread:
            raise DamageError(
                f"{unread} of the {self.frame_count} frames in {self.path} were unreadable, and "
                "the rest were read; the lines above say why",
                unread / self.fps,
            )

    def close(self) -> None:
        """Nothing stays open between frames."""


def open_recording(path: Path, camera: CameraSettings) -> VideoFile | FrameFolder:
    return FrameFolder(path, camera.fps) if path.is_dir() else VideoFile(path, camera)
