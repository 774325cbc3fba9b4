"""Tells a video file that was cut off. FFmpeg just stops early, as it does on a trimmed one."""

import os
import re
from typing import BinaryIO


def is_cut_off(file: BinaryIO) -> bool:
    """Whether an AVI, Matroska or MP4 file is shorter than it says that it is."""
    size = os.fstat(file.fileno()).st_size
    head = os.pread(file.fileno(), 128, 0)
    if head.startswith(b"RIFF"):
        return 8 + int.from_bytes(head[4:8], "little") > size
    if segment := re.search(b"\x18\x53\x80\x67\x01(.{7})", head, re.DOTALL):
        is_open_ended = segment[1] == b"\xff" * 7
        return not is_open_ended and segment.end() + int.from_bytes(segment[1], "big") > size
    end = 0
    while head[4:8] == b"ftyp" and end < size:
        box = os.pread(file.fileno(), 16, end)
        length = int.from_bytes(box[:4], "big")
        end += (int.from_bytes(box[8:], "big") if length == 1 else length) or size - end
    return end > size
