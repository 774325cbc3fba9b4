"""A video file as PyAV (FFmpeg) sees it: its tracks, its frames, and every sign of damage.

Import this module only to read a file, so that a service on a camera never loads PyAV.
"""

import io
import itertools
import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.format import Flags
from av.video.reformatter import VideoReformatter

from edge_fer.arrays import Image
from edge_fer.errors import InputError
from edge_fer.sources.pictures import MAX_PIXELS

# FFmpeg reports a cut or a hole in a Matroska or TS file only in its log.
av.logging.set_level(av.logging.WARNING)
av.logging.set_skip_repeated(False)

_OPTIONS = {
    # With no protocol allowed, a playlist cannot open another file or a socket.
    "protocol_whitelist": "none",
    # This makes an AVI be read by its index, so that frames keep their times after a hole.
    "fflags": "+sortdts",
}
_PLAYLISTS = {".m3u", ".m3u8", ".ffconcat", ".mpd", ".sdp"}
# These suffixes tell FFmpeg the format of a stream whose first bytes are missing or damaged.
_HINTS = {".ts", ".mts", ".m2ts", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
# Each decoding thread holds frames of its own, so only video above 720p gets more than one.
_SMALL_PIXELS, _MAX_THREADS = 1280 * 720, 4
# Older releases of PyAV always convert colours on one thread, and do not take this argument.
_ONE_THREAD: dict[str, Any] = {"threads": 1} if int(av.__version__.split(".")[0]) >= 17 else {}
# FFmpeg reads ahead, most of all on opening, so it complains this many packets before a hole.
_LOOKAHEAD, _OPENING_LOOKAHEAD = 30, 300
_TS_PACKET_BYTES = (188, 192, 204)
# Some dashcams append a GPS log to a TS file. That is longer than what a cut leaves behind.
_TS_TRAILER_BYTES = 1000
_DURATION_SLACK_S = 0.5
# A failing card returns whole sectors of zeros, which H.264 and HEVC often decode without an error.
# Neither codec writes such a run, except as padding before a start code (a 1) or a packet's end.
_BLANK_SECTOR = bytes(512)


class Decoder:
    """One open file. Call `select` before reading it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._file = io.FileIO(path)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
        # FFmpeg never sees the real name, which it might take for a URL or a pattern.
        self._file.name = "video" + (path.suffix.lower() if path.suffix.lower() in _HINTS else "")
        self.can_seek = self._file.seekable()
        try:
            with av.logging.Capture() as logs:
                self._container = av.open(self._file, "r", container_options=_OPTIONS)
        except (av.FFmpegError, OSError, UnicodeError) as error:
            self._file.close()
            raise self.unreadable() from error
        self._format = self._container.format.name
        self._doubted_packets, self._ended_prematurely = 0, False
        self._heed(logs, _OPENING_LOOKAHEAD)
        self._reformatter = VideoReformatter()
        self._matrix: np.ndarray | None = None
        self._stream: Any = None
        self._first_keyframe: Any = None
        self._hevc_stamps_s: deque[float] = deque(maxlen=_LOOKAHEAD)  # of the latest packets
        self._avi_delay: int | None = None
        self._read_to_s, self._read_to_byte, self._packet_start = 0.0, 0.0, 0
        self._last_packet_is_short = False
        cover_art = av.stream.Disposition.attached_pic
        self._tracks = [s for s in self._container.streams.video if not s.disposition & cover_art]
        self.track_count = len(self._tracks)
        if not self._tracks:
            has_sound = bool(self._container.streams.audio)
            self.close()
            if has_sound:
                raise InputError(f"{path} holds sound but no video; give a video file")
            raise self.unreadable()
        flags = self._container.format.flags
        # A raw stream has no container, and so no timestamps.
        self.is_raw = bool(flags & Flags.no_timestamps.value) or self._format == "jpeg_pipe"
        self.clock_may_jump = bool(flags & Flags.ts_discont.value)
        self.seeks_by_time = self.can_seek and not (self.is_raw or self.clock_may_jump)

    def select(self, track: int) -> None:
        """Video tracks are numbered from 1."""
        if track > self.track_count:
            raise InputError(
                f"{self._path} has no video track {track}, only {self.track_count}; "
                "change --track or camera.track"
            )
        stream = self._tracks[track - 1]
        if (codec := stream.codec_context) is None:
            raise InputError(f"{self._path} is in a codec that FFmpeg cannot read; save it as MP4")
        self._pixel_shape = float(stream.sample_aspect_ratio or 1)
        self._display_size(codec.width, codec.height)
        is_small = codec.width * codec.height <= _SMALL_PIXELS
        codec.thread_count = 1 if is_small else min(os.cpu_count() or 1, _MAX_THREADS)
        codec.thread_type = "FRAME"  # With slice threads, H.264 does not report damage.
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
        return float((self._stream.start_time or 0) * self._stream.time_base)

    @property
    def stated_length_s(self) -> float | None:
        stream, container = self._stream, self._container
        if self.is_raw:
            return None
        if (
            self._format == "avi"
        ):  # An AVI that was written to a pipe has 2**30 in place of a count.
            return float(stream.frames * stream.time_base) if 0 < stream.frames < 2**30 else None
        if stream.duration:
            return float(stream.duration * stream.time_base)
        # Matroska and FLV state only the time at which their longest track ends.
        return (
            max(container.duration / av.time_base - self.start_s, 0) if container.duration else None
        )

    def lost_frames_between(self, from_s: float, to_s: float) -> bool:
        """Whether a gap between two timestamps comes from damage, and not from a variable rate."""
        # The HEVC decoder drops a frame whose reference is missing, and raises no error.
        return self._doubted_packets > 0 or any(from_s < s < to_s for s in self._hevc_stamps_s)

    def frames(self) -> Iterator[av.VideoFrame | None]:
        """The frames in the order shown, with None for each that could not be decoded."""
        self._first_keyframe = None
        for packet in itertools.chain(self._packets(), [None]):  # None drains the decoder.
            if self._first_keyframe is None and packet is not None and packet.is_keyframe:
                self._first_keyframe = packet
            is_blank = self._has_blank_sector(packet)
            frames = None if is_blank else self._decode(packet)
            # A healthy stream may have been trimmed between two keyframes, and so start badly.
            if frames is None and (is_blank or self._first_keyframe is not None):
                self._doubted_packets = max(self._doubted_packets, _LOOKAHEAD)
                yield None
            yield from frames or ()

    def _decode(self, packet: Any) -> Any:
        """The frames that are ready, or None if the packet is damaged."""
        codec = self._stream.codec_context
        if codec.name == "hevc" and packet is not None and packet.pts is not None:
            self._hevc_stamps_s.append(float(packet.pts * packet.time_base))
        with av.logging.Capture() as logs:
            try:
                frames = codec.decode(packet)
            except av.FFmpegError as error:
                if isinstance(error, MemoryError):
                    raise
                return None
        return None if any("Could not find ref" in text for _, _, text in logs) else frames

    def _packets(self) -> Iterator[Any]:
        """The selected track's packets. The other tracks' also show how far the file reaches."""
        packets, errors = self._container.demux(), 0
        while errors < _LOOKAHEAD:
            with av.logging.Capture() as logs:
                try:
                    packet = next(packets, None)
                except av.FFmpegError:  # Most formats find the next packet when asked again.
                    packets, errors = self._container.demux(), errors + 1
                    self._doubted_packets = _LOOKAHEAD
                    continue
                except IndexError:  # PyAV's, at the end, if damage looked like a new track.
                    return
            self._heed(logs, _LOOKAHEAD)
            if packet is None:
                return
            if packet.size:
                errors = 0
                self._note_reach(packet)
                if packet.stream_index == self._stream.index:
                    self._doubted_packets = max(self._doubted_packets - 1, 0)
                    yield packet

    def _heed(self, logs: list[tuple[int, str, str]], packets: int) -> None:
        """The codecs' complaints are left out: healthy files from cameras cause many."""
        for level, name, message in logs:
            if name == self._format and (level <= av.logging.ERROR or "corrupt" in message):
                self._doubted_packets = max(self._doubted_packets, packets)
                self._ended_prematurely |= "ended prematurely" in message

    def _has_blank_sector(self, packet: Any) -> bool:
        if packet is None or self._stream.codec_context.name not in ("h264", "hevc"):
            return False
        data = bytes(packet)
        start = data.find(_BLANK_SECTOR)
        return start >= 0 and data[start:].lstrip(b"\0")[:1] > b"\1"

    def _note_reach(self, packet: Any) -> None:
        self._last_packet_is_short = packet.is_corrupt
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None:
            end_s = (stamp + (packet.duration or 0)) * float(packet.time_base)
            self._read_to_s = max(self._read_to_s, end_s)
        if packet.pos is not None:
            self._packet_start = max(self._packet_start, packet.pos)
        start = self._read_to_byte if packet.pos is None else packet.pos
        self._read_to_byte = max(self._read_to_byte, start + packet.size * 188 / 184)

    def is_cut_off(self) -> bool:
        """Call it after the last frame. A file that was trimmed by an editor is not cut off."""
        if self._format == "mpegts":
            size = os.fstat(self._file.fileno()).st_size if self.can_seek else self._packet_start
            is_ragged = all((size - self._packet_start) % n for n in _TS_PACKET_BYTES)
            return is_ragged and size - self._read_to_byte < _TS_TRAILER_BYTES
        if self.is_raw:
            return False
        if (length_s := self.stated_length_s) is None or self._last_packet_is_short:
            return self._last_packet_is_short or self._ended_prematurely
        ends_early = self._read_to_s < self.start_s + length_s - _DURATION_SLACK_S
        # AVI and FLV end without complaint. In the others, a healthy file's length can be wrong.
        return ends_early and (self._doubted_packets > 0 or self._format in ("avi", "flv"))

    def stamp_s(self, frame: av.VideoFrame) -> float | None:
        stamp = frame.dts if frame.pts is None else frame.pts
        if self._format == "avi":
            # An AVI holds only the times of decoding, which run ahead by the decoder's delay.
            if self._avi_delay is None and frame.dts is not None and self._first_keyframe:
                self._avi_delay = frame.dts - self._first_keyframe.dts
            stamp = None if frame.dts is None else frame.dts - (self._avi_delay or 0)
        return None if self.is_raw or stamp is None else float(stamp * self._stream.time_base)

    def seek(self, stamp_s: float) -> bool:
        """Goes to about the last keyframe before a timestamp. Returns whether it could."""
        try:
            with av.logging.Capture():
                self._container.seek(
                    int(stamp_s / float(self._stream.time_base)), stream=self._stream
                )
        except av.FFmpegError:
            return False
        return True

    def to_image(self, frame: av.VideoFrame) -> Image:
        """BGR with square pixels, turned and mirrored as the file says."""
        width, height = self._display_size(frame.width, frame.height)
        with av.logging.Capture():
            bgr = self._reformatter.reformat(frame, width, height, "bgr24", **_ONE_THREAD)
        image: Image = bgr.to_ndarray()  # type: ignore[assignment]
        if self._matrix is None:
            stored = frame.side_data.get("DISPLAYMATRIX")
            self._matrix = np.eye(3) if stored is None else np.frombuffer(bytes(stored), np.int32)
        # The matrix shows the pixel (x, y) at (a x + c y, b x + d y).
        a, b, _, c, d = map(int, self._matrix.flat[:5])
        if abs(b) > abs(a):
            image, a, d = cv2.transpose(image), c, b
        if a < 0 or d < 0:
            return cv2.flip(image, -1 if a < 0 and d < 0 else int(a < 0))
        return image if bgr is not frame else image.copy()  # The decoder may reuse its own.

    def _display_size(self, width: int, height: int) -> tuple[int, int]:
        """Stretches the short side of the pixels, so that no detail is lost."""
        shape = self._pixel_shape
        width, height = round(width * max(shape, 1)), round(height / min(shape, 1))
        if width * height > MAX_PIXELS:
            raise InputError(
                f"{self._path} is over {MAX_PIXELS // 10**6} megapixels; scale it down"
            )
        return width, height

    def unreadable(self) -> InputError:
        if self._path.suffix.lower() in _PLAYLISTS:
            return InputError(f"{self._path} is a playlist; give one of the videos that it lists")
        return InputError(
            f"{self._path} is empty, cut off or not a video; copy it again, or save it as MP4"
        )

    def close(self) -> None:
        if self._stream is not None:
            # A decoding thread that is still logging would deadlock with the decoder's release.
            self._stream.codec_context.flush_buffers()
        self._stream, self._tracks = None, []
        self._container.close()
        self._file.close()
