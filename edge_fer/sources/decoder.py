"""A video file as PyAV (FFmpeg) sees it: its tracks, its frames and their timestamps.

Import this module only to read a file, so that a service on a camera never loads PyAV.
"""

import io
import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.format import Flags
from av.video.reformatter import VideoReformatter

from edge_fer.arrays import Image
from edge_fer.errors import InputError
from edge_fer.sources.damage import DamageSigns, Log, has_blank_sector
from edge_fer.sources.pictures import MAX_PIXELS
from edge_fer.sources.y16 import Y16Scale

# FFmpeg reports a cut or a hole in a Matroska or TS file only in its log.
av.logging.set_level(av.logging.WARNING)
av.logging.set_skip_repeated(False)

_PYAV = int(av.__version__.split(".")[0])
# Before release 19, PyAV refuses a file with a tag that is not UTF-8, as dashcams write.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if _PYAV < 19 else {}
# From release 17, PyAV converts colours on every core unless it is told otherwise.
_ONE_THREAD: dict[str, Any] = {"threads": 1} if _PYAV >= 17 else {}
_OPTIONS = {
    # With no protocol allowed, a playlist cannot open another file or a socket.
    "protocol_whitelist": "none",
    # This makes an AVI be read by its index, so that frames keep their times after a hole.
    "fflags": "+sortdts",
}
_PLAYLISTS = {".m3u", ".m3u8", ".ffconcat", ".mpd", ".sdp"}
# These suffixes tell FFmpeg the format of a stream whose first bytes are missing or damaged.
_HINTS = {".ts", ".mts", ".m2ts", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
_MAX_ERRORS_IN_A_ROW = 30
_UNKNOWN_AVI_FRAMES = 2**30  # the count in an AVI that was written to a pipe


@contextmanager
def _ffmpeg_log() -> Iterator[Log]:
    """Collects what FFmpeg logs on this thread."""
    with av.logging.Capture() as log:
        try:
            yield log
        finally:
            if log and os.environ.get("EDGE_FER_DEBUG"):
                sys.stderr.writelines(f"[{source}] {text}" for _, source, text in log)


class Decoder:
    """One open video file. Call `select` before reading it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._file = io.FileIO(path)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
        # FFmpeg never sees the real name, which it might take for a URL or a pattern.
        self._file.name = "video" + (path.suffix.lower() if path.suffix.lower() in _HINTS else "")
        try:
            with _ffmpeg_log() as log:
                self._container = av.open(self._file, "r", container_options=_OPTIONS, **_ANY_TAGS)
        except (av.FFmpegError, OSError) as error:
            self._file.close()
            raise self.unreadable() from error
        self._format, flags = self._container.format.name, self._container.format.flags
        self.signs = DamageSigns(self._format, log)
        # A raw stream has no container, and so no timestamps.
        self.is_raw = bool(flags & Flags.no_timestamps.value) or self._format == "jpeg_pipe"
        self.clock_may_jump = bool(flags & Flags.ts_discont.value)
        self.is_pipe = not self._file.seekable()
        self.seeks_by_time = not (self.is_pipe or self.is_raw or self.clock_may_jump)
        self._reformatter = VideoReformatter()
        self._y16_scale = Y16Scale()
        self._matrix: np.ndarray | None = None
        self._stream: Any = None
        self._decoding_stamps: deque[int | None] = deque(maxlen=32)  # of the latest packets
        cover_art = av.stream.Disposition.attached_pic
        self._tracks = [s for s in self._container.streams.video if not s.disposition & cover_art]
        self.track_count = len(self._tracks)
        if not self._tracks:
            has_sound = bool(self._container.streams.audio)
            self.close()
            if has_sound:
                raise InputError(f"{path} holds sound but no video; give a video file")
            raise self.unreadable()

    def select(self, track: int) -> None:
        """Chooses the video track to read, counting from 1."""
        if track > self.track_count:
            raise InputError(
                f"{self._path} has no video track {track}, only {self.track_count}; "
                "change --track or camera.track"
            )
        stream = self._tracks[track - 1]
        if (codec := stream.codec_context) is None:
            raise InputError(f"{self._path} is in a codec that FFmpeg cannot read; save it as MP4")
        self._pixel_shape = float(stream.sample_aspect_ratio or 1)
        self._display_size(codec.width, codec.height)  # Refuses a huge video before decoding it.
        # On several threads, FFmpeg's report of a damaged frame depends on timing, or never comes.
        codec.thread_count = 1
        self._stream = stream

    @property
    def stated_fps(self) -> float | None:
        stream = self._stream
        if self.is_raw:  # Here FFmpeg invents the stream's rates, but not the codec's.
            rates = [stream.codec_context.framerate]
        else:
            rates = [stream.average_rate, stream.guessed_rate]
        return next((float(rate) for rate in rates if rate and 0 < rate < 1000), None)

    @property
    def start_s(self) -> float:
        """The timestamp at which the track starts."""
        return float((self._stream.start_time or 0) * self._stream.time_base)

    @property
    def stated_length_s(self) -> float | None:
        stream = self._stream
        if self.is_raw or stream.frames == _UNKNOWN_AVI_FRAMES:
            return None
        # For an AVI, FFmpeg shortens the duration to fit the file's size, but not the count.
        if ticks := stream.frames if self._format == "avi" else stream.duration:
            return float(ticks * stream.time_base)
        # Matroska and FLV state only the timestamp at which their longest track ends.
        end_s = (self._container.duration or 0) / av.time_base
        return end_s - self.start_s if end_s > self.start_s else None

    def frames(self) -> Iterator[av.VideoFrame | None]:
        """The frames in the order shown, with None for each packet that is damaged."""
        codec = self._stream.codec_context.name
        # A healthy stream that was trimmed between two keyframes gives errors until the next one.
        errors_count = has_keyframe = False
        for index, packet in enumerate(self._packets()):
            errors_count = errors_count or (index == 0 and packet.is_keyframe)
            has_keyframe = has_keyframe or packet.is_keyframe
            is_blank = has_blank_sector(packet, codec)
            if codec == "hevc" and not (has_keyframe or is_blank):
                continue  # Older decoders would make grey frames of these.
            self.signs.note_decoding(packet, codec)
            self._decoding_stamps.append(packet.dts)
            frames = None if is_blank else self._decode(packet)
            if frames is None and (is_blank or errors_count):
                self.signs.note_error()
                yield None
            elif frames:
                errors_count = errors_count or any(frame.key_frame for frame in frames)
                yield from frames
        last_frames = self._decode(None)
        yield from [None] if last_frames is None else last_frames

    def _decode(self, packet: Any) -> list[av.VideoFrame] | None:
        """The frames that are ready, or None after an error. No packet drains the decoder."""
        with _ffmpeg_log() as log:
            try:
                frames = self._stream.codec_context.decode(packet)
            except MemoryError:
                raise
            except av.FFmpegError:
                return None
        return None if any("Could not find ref" in text for _, _, text in log) else frames

    def _packets(self) -> Iterator[Any]:
        packets, errors = self._container.demux(), 0
        while errors < _MAX_ERRORS_IN_A_ROW:
            with _ffmpeg_log() as log:
                try:
                    packet = next(packets, None)
                except av.FFmpegError:  # Most formats find the next packet when asked again.
                    packets, errors = self._container.demux(), errors + 1
                    self.signs.note_error()
                    continue
                except IndexError:  # PyAV raises it at the end, if damage looked like a new track.
                    return
            self.signs.note_log(log)
            if packet is None:
                return
            if packet.size:
                errors = 0
                self.signs.note_packet(packet)
                if packet.stream_index == self._stream.index:
                    yield packet

    def is_cut_off(self) -> bool:
        length_s = self.stated_length_s
        end_s = None if length_s is None else self.start_s + length_s
        file_bytes = os.fstat(self._file.fileno()).st_size
        return not self.is_raw and self.signs.is_cut_off(file_bytes, end_s)

    def stamp_s(self, frame: av.VideoFrame) -> float | None:
        stamp = frame.dts if frame.pts is None else frame.pts
        if self._format == "avi":
            # An AVI holds only the times of decoding, which run ahead by the decoder's delay.
            # Older releases of PyAV do not give that, and it is usually two frames or none.
            codec = self._stream.codec_context
            delay = getattr(codec, "reorder_depth", 2 * codec.has_b_frames)
            stamps = self._decoding_stamps
            stamp = stamps[max(stamps.index(frame.dts) - delay, 0)] if frame.dts in stamps else None
        return None if self.is_raw or stamp is None else float(stamp * self._stream.time_base)

    def seek(self, stamp_s: float) -> bool:
        """Goes to about the last keyframe before a timestamp. Returns whether it could."""
        ticks = int(stamp_s / float(self._stream.time_base))
        try:
            with _ffmpeg_log():
                self._container.seek(ticks, stream=self._stream)
        except av.FFmpegError:
            return False
        return True

    def to_image(self, frame: av.VideoFrame) -> Image:
        """BGR with square pixels, turned and mirrored as the file says."""
        width, height = self._display_size(frame.width, frame.height)
        pixels = "gray16le" if frame.format.name.startswith("gray16") else "bgr24"
        with _ffmpeg_log():
            converted = self._reformatter.reformat(frame, width, height, pixels, **_ONE_THREAD)
        image: Any = converted.to_ndarray()
        if pixels == "gray16le":
            image = cv2.cvtColor(self._y16_scale.to_8_bits(image), cv2.COLOR_GRAY2BGR)
        if self._matrix is None:
            stored = frame.side_data.get("DISPLAYMATRIX")
            self._matrix = np.eye(3) if stored is None else np.frombuffer(bytes(stored), np.int32)
        # The matrix shows the pixel (x, y) at (a x + c y, b x + d y).
        a, b, _, c, d = map(int, self._matrix.flat[:5])
        if abs(b) > abs(a):
            image, a, d = cv2.transpose(image), c, b
        if a < 0 or d < 0:
            return cv2.flip(image, -1 if a < 0 and d < 0 else int(a < 0))
        return image.copy() if converted is frame else image  # The decoder may still need its own.

    def _display_size(self, width: int, height: int) -> tuple[int, int]:
        """Stretches the long side of the pixels, so that no detail is lost."""
        shape = self._pixel_shape
        width, height = round(width * max(shape, 1)), round(height / min(shape, 1))
        if width * height > MAX_PIXELS:
            limit = MAX_PIXELS // 10**6
            raise InputError(f"{self._path} is over {limit} megapixels; scale it down")
        return width, height

    def unreadable(self) -> InputError:
        if self._path.suffix.lower() in _PLAYLISTS:
            return InputError(f"{self._path} is a playlist; give one of the videos that it lists")
        return InputError(
            f"{self._path} is empty, cut off or not a video; copy it again, or save it as MP4"
        )

    def close(self) -> None:
        self._stream, self._tracks = None, []
        self._container.close()
        self._file.close()
