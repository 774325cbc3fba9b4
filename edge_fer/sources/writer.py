"""Writes frames as a video: WebM for a browser, or Motion JPEG in AVI, which suits a board."""

import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from edge_fer.errors import InputError
from edge_fer.sources.frame import Frame


class _Format(NamedTuple):
    container: str
    codec: str
    pixels: str
    options: dict[str, str]
    has_timestamps: bool


# VP8's real-time mode is many times faster than its default. The quantizer's limits, and not the
# bit rate, then set the quality, so that small text stays sharp at any size.
_VP8 = {"deadline": "realtime", "cpu-used": "-12", "b": "8M", "qmin": "10", "qmax": "24"}
_FORMATS = {
    ".webm": _Format("webm", "libvpx", "yuv420p", _VP8 | {"static-thresh": "100"}, True),
    ".avi": _Format("avi", "mjpeg", "yuvj420p", {"qmin": "3", "qmax": "3"}, False),
}
_MILLISECOND = Fraction(1, 1000)
_BT601 = 6  # FFmpeg's number for the colour matrix that OpenCV converts with


def write_video(path: Path, frames: Iterable[Frame], fps: float) -> int:
    """Returns the number of frames written. If `frames` raises, what came before is kept."""
    import av  # Here, so that a service on a camera never loads it.

    if (kind := _FORMATS.get(path.suffix.lower())) is None:
        raise InputError(f"cannot write {path.name}; give a name that ends in .webm or .avi")
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        return 0
    try:
        file = path.open("wb")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; check its folder") from error
    size = tuple(max(length - length % 2, 2) for length in first.image.shape[1::-1])
    rate, count = Fraction(fps).limit_denominator(1001), 0
    tick_s = _MILLISECOND if kind.has_timestamps else 1 / rate
    with file, av.open(file, "w", format=kind.container) as container:
        stream: Any = container.add_stream(kind.codec, rate, options=kind.options)
        codec = stream.codec_context
        codec.width, codec.height = size
        codec.pix_fmt, codec.time_base, codec.colorspace = kind.pixels, tick_s, _BT601
        codec.thread_count = 1
        try:
            for ticks, image in _on_ticks(itertools.chain([first], frames), float(tick_s)):
                if image.shape[1::-1] != size:
                    image = cv2.resize(image, size)
                if image.ndim == 2:
                    image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
                planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
                frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
                # Without timestamps, a frame is repeated until its own time has come.
                for frame.pts in ticks[-1:] if kind.has_timestamps else ticks:
                    container.mux(stream.encode(frame))
                    count += 1
        finally:
            container.mux(stream.encode(None))
    return count


def _on_ticks(frames: Iterable[Frame], tick_s: float) -> Iterator[tuple[range, Any]]:
    """Each frame, with the ticks since the last one up to its own. One with no tick is dropped."""
    first_s, next_tick = None, 0
    for time_s, image in frames:
        first_s = time_s if first_s is None else first_s
        if ticks := range(next_tick, round((time_s - first_s) / tick_s) + 1):
            next_tick = ticks.stop
            yield ticks, image
