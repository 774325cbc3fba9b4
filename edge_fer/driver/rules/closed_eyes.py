"""`microsleep` and `sleep`: the eyes have been closed for too long."""

import math
from collections.abc import Iterator

from edge_fer.driver.filters import ROUNDING_S, Episode
from edge_fer.driver.moment import Moment
from edge_fer.driver.rules.base import Condition, memory_s
from edge_fer.driver.thresholds import REOPEN_S, DriverSettings


class ClosedEyes:
    """The rule that times each closure of the eyes."""

    def __init__(self, settings: DriverSettings) -> None:
        self._settings = settings
        self._closure = Episode()
        self._yawned_s = -math.inf

    def conditions(self, now: Moment) -> Iterator[Condition]:
        settings, closure = self._settings, self._closure
        closed = now.presumed_asleep or now.eyes_closed
        closure.update(now.time_s, closed, REOPEN_S, memory_s(now.asleep))
        if now.yawning:
            self._yawned_s = now.time_s
        # People close their eyes to yawn, and open them a moment after the mouth has shut.
        in_yawn = now.time_s - self._yawned_s + ROUNDING_S < settings.microsleep_s
        unresponsive = closure.has_lasted(settings.unresponsive_s)
        is_due = bool(closed) and (now.asleep or unresponsive or not in_yawn)
        if is_due and closure.has_lasted(settings.sleep_s):
            yield Condition("microsleep", False, now.time_s, reason="sleep")
            yield Condition(
                "sleep", True, closure.began_s, "eyes_closed", unresponsive=unresponsive
            )
        elif is_due and closure.has_lasted(settings.microsleep_s):
            yield Condition("microsleep", True, closure.began_s, "eyes_closed")
        else:
            holds = None if closure.is_on else False
            yield Condition("microsleep", holds, closure.ended_s)
            yield Condition("sleep", holds, closure.ended_s)
