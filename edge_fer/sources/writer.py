"""Writes frames as a video at a steady rate, whatever their own timing."""

from collections.abc import Iterable
from pathlib import Path

import cv2

from edge_fer.errors import InputError
from edge_fer.sources.frame import Frame

# Browsers play VP8, and pip's OpenCV may lack an H.264 encoder. MJPEG is cheap enough for a board.
CODECS = {".webm": "VP80", ".avi": "MJPG"}


def write_video(path: Path, frames: Iterable[Frame], fps: float) -> int:
    """Returns the number of frames written."""
    codec = CODECS.get(path.suffix.lower())
    if codec is None:
        raise InputError(f"cannot write {path.name}; give a name that ends in .webm or .avi")
    if not str(path).isprintable():
        raise InputError(f"cannot write {str(path)!r}; give a name without odd characters")
    writer, size, first_s, count = None, (0, 0), 0.0, 0
    try:
        for time_s, image in frames:
            if writer is None:
                height, width = image.shape[:2]
                size, first_s = (width - width % 2, height - height % 2), time_s
                fourcc = cv2.VideoWriter.fourcc(*codec)
                writer = cv2.VideoWriter(str(path.absolute()), cv2.CAP_FFMPEG, fourcc, fps, size)
                if not writer.isOpened():
                    raise InputError(f"cannot write {path}; check that its folder exists")
            sized = cv2.resize(image, size)
            while count <= round((time_s - first_s) * fps):
                writer.write(sized)
                count += 1
    finally:
        if writer is not None:
            writer.release()
    return count
