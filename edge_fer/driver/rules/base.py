"""The interface of an alert rule."""

import math
from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct

from edge_fer.driver.moment import Moment
from edge_fer.driver.thresholds import FORGET_S, DriverSettings
from edge_fer.events.kinds import Alert, Cause


class Condition(Struct, frozen=True):
    """A rule's answer for one frame: whether an alert's condition holds. The policy acts on it."""

    alert: Alert
    holds: bool | None  # None if this moment cannot tell
    since_s: float  # when it began to hold, or stopped
    cause: Cause | None = None
    reason: str | None = None  # why it stopped, if the driver did not recover
    unresponsive: bool = False  # it has gone on so long that the driver may be unable to drive
    replaces: Cause | None = None  # an open alert with this milder cause starts again


class Rule(Protocol):
    """An alert rule. The policy creates a new instance whenever the driver changes."""

    def __init__(self, settings: DriverSettings) -> None: ...

    def conditions(self, now: Moment) -> Iterable[Condition]:
        """Returns this rule's conditions. It is called for every frame, with or without a face."""


def memory_s(is_alerted: bool) -> float:
    """Returns how long an episode survives while its condition is unknown.

    While its alert is open there is no time limit here, because the policy decides when to end it.
    """
    return math.inf if is_alerted else FORGET_S
