"""`looking_away`: one long glance away from the road."""

from collections.abc import Iterator

from edge_fer.driver.filters import Episode
from edge_fer.driver.moment import Moment
from edge_fer.driver.rules.base import Condition, memory_s
from edge_fer.driver.thresholds import DROPPED_S, FORGET_S, LOOK_BACK_S, DriverSettings


class LookingAway:
    """The rule that times each glance."""

    def __init__(self, settings: DriverSettings) -> None:
        self._settings = settings
        self._glance = Episode()
        self._drop = Episode()

    def conditions(self, now: Moment) -> Iterator[Condition]:
        is_alerted = "looking_away" in now.alerts
        if now.recalibrated:
            yield Condition("looking_away", False, now.time_s, reason="recalibrated")
        if now.recalibrated or (now.parked and not is_alerted):
            self._glance = Episode()
            return
        settings, glance = self._settings, self._glance
        glance.update(now.time_s, now.away, LOOK_BACK_S, memory_s(is_alerted))
        is_down = None if now.away is None else now.away_cause == "head_down"
        self._drop.update(now.time_s, is_down, LOOK_BACK_S, FORGET_S)
        if not (now.away and glance.has_lasted(settings.looking_away_s)):
            yield Condition("looking_away", None if glance.is_on else False, glance.ended_s)
            return
        too_long = glance.has_lasted(settings.looking_away_s + settings.look_back_s)
        yield Condition(
            "looking_away",
            True,
            glance.began_s,
            now.away_cause,
            unresponsive=too_long and now.may_escalate,
            replaces="head_aside" if is_down and self._drop.has_lasted(DROPPED_S) else None,
        )
