"""`distracted`: many short glances that add up."""

from collections.abc import Iterator

from edge_fer.driver.filters import RecentSpans
from edge_fer.driver.moment import Moment
from edge_fer.driver.rules.base import Condition
from edge_fer.driver.thresholds import DriverSettings


class Distraction:
    """The rule that adds up glances over a sliding window."""

    def __init__(self, settings: DriverSettings) -> None:
        self._settings = settings
        self._glances = RecentSpans(settings.distracted_window_s)
        self._away_since_s: float | None = None  # the last frame's time, if it was a glance

    def conditions(self, now: Moment) -> Iterator[Condition]:
        if now.recalibrated:
            self._glances.clear()
            self._away_since_s = None
            yield Condition("distracted", False, now.time_s, reason="recalibrated")
            return
        # The rest of a long glance has its own alert, and so has a face that is simply gone.
        counts = not (now.parked or "looking_away" in now.alerts or now.away_cause == "no_face")
        if self._away_since_s is not None:
            self._glances.cover(self._away_since_s, now.time_s)
        self._away_since_s = now.time_s if now.away and counts else None
        _, away_s, first_s = self._glances.within(now.time_s)
        # Hysteresis: it ends well below the level at which it starts.
        limit_s = self._settings.distracted_s / (2 if "distracted" in now.alerts else 1)
        if now.away is None:
            yield Condition("distracted", None, now.time_s)
        elif "distracted" in now.alerts:
            is_over = away_s < limit_s and not now.away
            yield Condition("distracted", not is_over, now.time_s)
        elif away_s >= limit_s and now.away and counts:
            yield Condition("distracted", True, first_s, now.away_cause)
