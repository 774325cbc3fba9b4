"""Writes frames as a video: WebM for a browser, or Motion JPEG in AVI, which suits a board."""

import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2

from edge_fer.arrays import Image
from edge_fer.errors import InputError
from edge_fer.sources.frame import Frame


class _Format(NamedTuple):
    container: str
    codec: str
    pixels: str
    options: dict[str, str]
    has_timestamps: bool


# VP8's real-time mode is many times faster than its default. A fixed quantizer, and not the bit
# rate, sets the quality, so that small text stays sharp at any size.
_VP8_SPEED = {"deadline": "realtime", "cpu-used": "-16", "static-thresh": "1000"}
_VP8_QUALITY = {"qmin": "18", "qmax": "18", "b": "20M"}
_FORMATS = {
    ".webm": _Format("webm", "libvpx", "yuv420p", _VP8_SPEED | _VP8_QUALITY, has_timestamps=True),
    ".avi": _Format("avi", "mjpeg", "yuvj420p", {"qmin": "3", "qmax": "3"}, has_timestamps=False),
}
_MILLISECOND = Fraction(1, 1000)
_BT601 = 6  # FFmpeg's number for the colour matrix that OpenCV converts with


class _Encoder:
    def __init__(self, file: BinaryIO, kind: _Format, first: Image, fps: float) -> None:
        import av  # Here, so that a service on a camera never loads it.

        rate = Fraction(fps).limit_denominator(1001)
        self.tick_s = _MILLISECOND if kind.has_timestamps else 1 / rate
        self.count = 0
        self._kind, self._frame_from = kind, av.VideoFrame.from_ndarray
        self._size = tuple(max(length - length % 2, 2) for length in first.shape[1::-1])
        self._container = av.open(file, "w", format=kind.container)
        self._stream: Any = self._container.add_stream(kind.codec, rate, options=kind.options)
        codec: Any = self._stream.codec_context
        codec.width, codec.height = self._size
        codec.pix_fmt, codec.time_base, codec.colorspace = kind.pixels, self.tick_s, _BT601
        codec.thread_count = 1

    def write(self, ticks: range, image: Image) -> None:
        if image.shape[1::-1] != self._size:
            image = cv2.resize(image, self._size)
        if image.ndim == 2:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        planes: Any = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        frame = self._frame_from(planes, "yuv420p")
        # A format without timestamps keeps its timing only if every tick has a frame.
        for tick in ticks[-1:] if self._kind.has_timestamps else ticks:
            frame.pts, frame.time_base = tick, self.tick_s
            self._container.mux(self._stream.encode(frame))
            self.count += 1

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


def write_video(path: Path, frames: Iterable[Frame], fps: float) -> int:
    """Writes a video, and returns its number of frames. If `frames` raises, the rest is kept."""
    if (kind := _FORMATS.get(path.suffix.lower())) is None:
        raise InputError(f"cannot write {path.name}; give a name that ends in .webm or .avi")
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        return 0
    try:
        file = path.open("wb")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; check its folder") from error
    # One frame is encoded on a second thread while the caller makes the next.
    with (
        file,
        closing(_Encoder(file, kind, first.image, fps)) as encoder,
        ThreadPoolExecutor(1) as thread,
    ):
        written = thread.submit(lambda: None)
        for ticks, image in _on_ticks(itertools.chain([first], frames), float(encoder.tick_s)):
            written.result()
            written = thread.submit(encoder.write, ticks, image)
        written.result()
    return encoder.count


def _on_ticks(frames: Iterable[Frame], tick_s: float) -> Iterator[tuple[range, Image]]:
    """Each frame, with the ticks since the last one up to its own. One with no tick is dropped."""
    first_s, next_tick = None, 0
    for time_s, image in frames:
        first_s = time_s if first_s is None else first_s
        if ticks := range(next_tick, round((time_s - first_s) / tick_s) + 1):
            next_tick = ticks.stop
            yield ticks, image
