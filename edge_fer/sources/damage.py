"""The signs, in what PyAV reports, that a video file has a hole or was cut off."""

from collections import deque
from typing import Any

import av

Log = list[tuple[int, str, str]]  # each line's level, source and text

# FFmpeg reads ahead, most of all on opening, so it complains up to this many packets before a hole.
_LOOKAHEAD, _OPENING_LOOKAHEAD = 30, 300
_TS_PACKET_BYTES = (188, 192, 204)
_TS_BYTES_PER_VIDEO_BYTE = 188 / 184
# Some dashcams append a GPS log to a TS file. That is longer than what a cut leaves behind.
_TS_TRAILER_BYTES = 1000
_DURATION_SLACK_S = 0.5
_ROUNDING_S = 1e-4
_BLANK_SECTOR = bytes(512)


def has_blank_sector(packet: Any, codec: str) -> bool:
    """A failing card returns sectors of zeros, which H.264 and HEVC often decode without an error.

    Neither codec writes such a run, except as padding before a start code (a 1) or a packet's end.
    """
    if codec not in ("h264", "hevc"):
        return False
    data = bytes(packet)
    start = data.find(_BLANK_SECTOR)
    return start >= 0 and data[start:].lstrip(b"\0")[:1] > b"\1"


class DamageSigns:
    """Collects evidence of damage from a file's packets and FFmpeg's log.

    A gap in the timestamps is not evidence by itself, because a healthy file can have a variable
    frame rate.
    """

    def __init__(self, container: str, opening_log: Log) -> None:
        self._container = container
        self._suspect_packets = 0  # how many more may border on a hole
        self._ended_prematurely = self._last_packet_is_short = False
        self._hevc_stamps_s: deque[float] = deque(maxlen=_LOOKAHEAD)
        self._read_to_s = self._read_to_byte = 0.0
        self._last_packet_at_byte = 0
        self.note_log(opening_log, _OPENING_LOOKAHEAD)

    def note_error(self, packets: int = _LOOKAHEAD) -> None:
        self._suspect_packets = max(self._suspect_packets, packets)

    def note_log(self, log: Log, packets: int = _LOOKAHEAD) -> None:
        """Takes FFmpeg's log. Only container errors count, as healthy files cause codec errors."""
        for level, source, text in log:
            if source == self._container and (level <= av.logging.ERROR or "corrupt" in text):
                self.note_error(packets)
                self._ended_prematurely |= "ended prematurely" in text

    def note_packet(self, packet: Any) -> None:
        """Takes a packet of any track, because the sound may last longer than the video."""
        self._last_packet_is_short = packet.is_corrupt
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end_s = (stamp + (packet.duration or 0)) * float(packet.time_base)
            self._read_to_s = max(self._read_to_s, end_s)
        self._last_packet_at_byte = max(self._last_packet_at_byte, packet.pos or 0)
        start = self._read_to_byte if packet.pos is None else packet.pos
        self._read_to_byte = max(self._read_to_byte, start + packet.size * _TS_BYTES_PER_VIDEO_BYTE)

    def note_decoding(self, packet: Any, codec: str) -> None:
        self._suspect_packets = max(self._suspect_packets - 1, 0)
        if codec == "hevc" and packet.pts is not None:
            self._hevc_stamps_s.append(packet.pts * float(packet.time_base))

    def lost_frames_between(self, from_s: float, to_s: float) -> bool:
        """Whether the gap between these two timestamps comes from damage."""
        # The HEVC decoder drops a frame whose reference is missing, and raises no error.
        dropped = (from_s + _ROUNDING_S < s < to_s - _ROUNDING_S for s in self._hevc_stamps_s)
        return self._suspect_packets > 0 or any(dropped)

    def is_cut_off(self, file_bytes: int, stated_end_s: float | None) -> bool:
        """Whether the file ends early. Call it after the last packet. A trimmed file is whole."""
        if self._container == "mpegts":  # It states no length, but its packets have a fixed size.
            is_ragged = all((file_bytes - self._last_packet_at_byte) % n for n in _TS_PACKET_BYTES)
            return is_ragged and 0 < file_bytes < self._read_to_byte + _TS_TRAILER_BYTES
        if stated_end_s is None or self._last_packet_is_short:
            return self._last_packet_is_short or self._ended_prematurely
        ends_early = self._read_to_s < stated_end_s - _DURATION_SLACK_S
        # AVI and FLV end without complaint. In the others, a healthy file's length can be wrong.
        return ends_early and (self._suspect_packets > 0 or self._container in ("avi", "flv"))
