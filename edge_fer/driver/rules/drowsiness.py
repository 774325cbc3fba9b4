"""`drowsy`: slow closures fill much of the time (PERCLOS), or yawns come often."""

from collections.abc import Iterator

from edge_fer.driver import thresholds
from edge_fer.driver.filters import Episode, RecentSpans
from edge_fer.driver.moment import Moment
from edge_fer.driver.rules.base import Condition
from edge_fer.events.kinds import Cause


class Drowsiness:
    """The rule that adds up long eye closures, and counts yawns, over sliding windows."""

    def __init__(self, settings: thresholds.DriverSettings) -> None:
        self._settings = settings
        self._closure = Episode()
        self._closures = RecentSpans(settings.drowsy_window_s)
        self._yawns = RecentSpans(settings.drowsy_yawns_window_s)
        self._was_yawn = False
        self._cause: Cause = "eyes_closed"

    def conditions(self, now: Moment) -> Iterator[Condition]:
        settings, closure, time_s = self._settings, self._closure, now.time_s
        closed = None if now.yawning else now.eyes_closed
        closure.update(time_s, closed, thresholds.REOPEN_S, thresholds.REOPEN_S)
        if closed and closure.has_lasted(thresholds.BLINK_S):
            self._closures.cover(closure.began_s, time_s)
        if "yawn" in now.alerts and not self._was_yawn:
            self._yawns.cover(time_s, time_s)
        self._was_yawn = "yawn" in now.alerts

        _, closed_s, first_closure_s = self._closures.within(time_s)
        yawns, _, first_yawn_s = self._yawns.within(time_s)
        # Hysteresis: it ends well below the share at which it starts.
        share = settings.drowsy_share / (2 if "drowsy" in now.alerts else 1)
        many_closures = closed_s >= share * settings.drowsy_window_s
        many_yawns = yawns >= settings.drowsy_yawns
        if many_closures and now.eyes_closed is not None:
            self._cause = "eyes_closed"
            yield Condition("drowsy", True, first_closure_s, self._cause)
        elif many_yawns and now.yawning is not None:
            self._cause = "yawns"
            yield Condition("drowsy", True, first_yawn_s, self._cause)
        else:
            evidence = now.eyes_closed if self._cause == "eyes_closed" else now.yawning
            is_unknown = many_closures or many_yawns or evidence is None
            yield Condition("drowsy", None if is_unknown else False, time_s)
