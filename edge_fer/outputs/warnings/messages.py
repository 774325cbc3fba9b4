"""The kinds of warning, and the two messages that a warning output is given."""

from typing import NamedTuple

from msgspec import Struct

from edge_fer.events.record import Record


class Beep(NamedTuple):
    """One tone of a warning, and the silence after it."""

    pitch_hz: float  # A buzzer has its own pitch, and follows only the rhythm.
    on_s: float
    off_s: float


class Level(NamedTuple):
    """One kind of warning."""

    name: str
    urgency: int
    beeps: tuple[Beep, ...]
    loudness: float  # as a share of full scale
    period_s: float  # until it repeats, or a less urgent warning may follow


# More urgent is higher, faster and louder. The patterns are untested on drivers; the pitches are
# within the 200 to 8,000 Hz that summaries of EU 2023/2590 give.
NOTICE = Level("notice", 0, (Beep(520, 0.12, 0),), 0.2, 1.0)
ADVICE = Level("advice", 1, (Beep(880, 0.2, 0.05), Beep(660, 0.3, 0)), 0.45, 1.0)
GLANCE = Level("glance", 2, (Beep(1000, 0.12, 0.12),) * 2, 0.55, 1.5)
MICROSLEEP = Level("microsleep", 3, (Beep(1400, 0.12, 0.08),) * 3, 0.7, 1.25)
SLEEP = Level("sleep", 4, (Beep(1800, 0.11, 0.06),) * 4, 0.85, 1.0)
UNRESPONSIVE = Level("unresponsive", 5, (Beep(2200, 0.09, 0.02), Beep(2900, 0.09, 0.02)) * 4, 1, 1)


class WarningStart(Struct, frozen=True):
    """Give this warning once, now."""

    level: Level
    record: Record  # the alert's start or, for a notice, the status


class WarningStop(Struct, frozen=True):
    """Cut short any warning that is being given."""


WarningMessage = WarningStart | WarningStop
