"""What a rule takes and gives."""

import math
from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct

from edge_fer.driver.moment import Moment
from edge_fer.driver.thresholds import FORGET_S, DriverSettings
from edge_fer.events.kinds import Alert, Cause


class Condition(Struct, frozen=True):
    """Whether an alert's reason is present now. The policy opens and ends the alert."""

    alert: Alert
    holds: bool | None  # None if this moment cannot tell
    since_s: float  # when it began to hold, or stopped
    cause: Cause | None = None
    reason: str | None = None  # why it stopped, if the driver did not recover
    unresponsive: bool = False  # it has gone on so long that the driver may be unable to drive
    replaces: Cause | None = None  # an open alert with this milder cause starts again


class Rule(Protocol):
    """One is made for each person."""

    def __init__(self, settings: DriverSettings) -> None: ...

    def conditions(self, now: Moment) -> Iterable[Condition]:
        """Called for every frame, with or without a face."""


def memory_s(is_alerted: bool) -> float:
    """How long an episode lasts through unknown time. With an alert open, the policy decides."""
    return math.inf if is_alerted else FORGET_S
