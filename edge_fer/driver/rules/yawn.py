"""`yawn`: the mouth has stayed open, and for part of that time had a yawn's shape."""

from collections.abc import Iterator

from edge_fer.driver import thresholds
from edge_fer.driver.filters import Episode
from edge_fer.driver.moment import Moment
from edge_fer.driver.rules.base import Condition, memory_s


class Yawn:
    """The rule that times each opening of the mouth, and checks its shape."""

    def __init__(self, settings: thresholds.DriverSettings) -> None:
        self._settings = settings
        self._opening = Episode()
        self._peak = Episode()

    def conditions(self, now: Moment) -> Iterator[Condition]:
        opening, peak, mouth = self._opening, self._peak, now.observation.mouth
        is_alerted = "yawn" in now.alerts
        least_gap = thresholds.YAWN_OPEN_SHARE * self._settings.yawn_gap
        is_open = None if mouth is None else mouth.opening > least_gap
        # Talking keeps closing the mouth, so until the alert any closing starts the count again.
        release_s = thresholds.YAWN_WAVER_S if is_alerted else 0.0
        opening.update(now.time_s, is_open, release_s, memory_s(is_alerted))
        # The peak adds up over one opening: the rest of that opening is unknown time for it.
        peak.update(now.time_s, opening.is_on and (now.yawning or None), 0.0, float("inf"))
        is_long = opening.has_lasted(self._settings.yawn_s)
        if is_open and is_long and peak.has_lasted(thresholds.YAWN_PEAK_S):
            yield Condition("yawn", True, opening.began_s, "yawns")
        else:
            yield Condition("yawn", None if opening.is_on else False, opening.ended_s)
