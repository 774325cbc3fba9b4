"""What the frame loop leaves for the store's thread to read."""

from dataclasses import dataclass


@dataclass
class Progress:
    """The frame loop's counters, which the store's thread reads for the health message."""

    frames: int = 0
    offset_s: float = 0.0
    frames_dropped: int = 0
    camera_restarts: int = 0
    events_dropped: int = 0  # because the store's thread had fallen too far behind
    resting_pose: tuple[float, float] | None = None  # to remember for the next trip
