"""Debounces each frame's visibility into status events."""

import math

from edge_fer.driver import thresholds
from edge_fer.driver.filters import Debouncer
from edge_fer.events.kinds import Limit, StatusEvent
from edge_fer.perception.observation import Observation
from edge_fer.perception.visibility import NO_DRIVER, WATCHING, Visibility


class StatusFilter:
    """The debounced status, with its `limits`: the things that cannot be watched at present."""

    def __init__(self, settings: thresholds.DriverSettings) -> None:
        self._settings = settings
        self._visibility: Debouncer[Visibility | None] = Debouncer(None)
        self._limits: dict[Limit, Debouncer[bool]] = {}
        self._watched_s = 0.0  # limits are timed on this clock, which runs only with a face in view
        self._first_s = self._last_s = math.inf
        self._said: tuple[Visibility, bool, tuple[Limit, ...]] | None = None
        self.forget_limits()

    @property
    def visibility(self) -> Visibility | None:
        return self._visibility.value

    def forget_limits(self) -> None:
        names: tuple[Limit, ...] = ("eyes_hidden", "mouth_hidden", "seat_unsure")
        self._limits = {name: Debouncer(False) for name in names}
        self.limits: tuple[Limit, ...] = ()

    def update(self, now: Observation, visibility: Visibility, ready: bool) -> StatusEvent | None:
        """Returns an event if the status, a limit or `pose_ready` has changed, or else None."""
        time_s = began_s = now.time_s
        self._first_s, last_s = min(self._first_s, time_s), min(self._last_s, time_s)
        if self._visibility.update(time_s, visibility, self._hold_s(visibility)):
            began_s = self._visibility.began_s
            if visibility == NO_DRIVER:
                self.forget_limits()
        if visibility == WATCHING:
            self._watched_s += min(time_s - last_s, thresholds.MAX_GAP_S)
            present = (now.eyes is None, now.mouth is None, now.seat_unsure)
            for limit, applies in zip(self._limits.values(), present, strict=True):
                hold_s = thresholds.LIMIT_S if applies else thresholds.LIMIT_OVER_S
                if limit.update(self._watched_s, applies, hold_s):
                    began_s = max(time_s - (self._watched_s - limit.began_s), self._first_s)
                    self.limits = tuple(name for name, one in self._limits.items() if one.value)
        self._last_s = time_s
        return self._event(time_s, began_s, ready)

    def interrupt(
        self, time_s: float, began_s: float, visibility: Visibility, ready: bool
    ) -> StatusEvent | None:
        self._visibility.reset(visibility)
        self.forget_limits()
        return self._event(time_s, began_s, ready)

    def _hold_s(self, visibility: Visibility) -> float:
        if visibility == WATCHING:
            return thresholds.WATCHING_S
        settings = self._settings
        return settings.no_driver_s if visibility == NO_DRIVER else settings.cannot_see_s

    def _event(self, time_s: float, began_s: float, ready: bool) -> StatusEvent | None:
        visibility, said = self.visibility, self._said
        if visibility is None or said == (visibility, ready, self.limits):
            return None
        if said and said[0] == visibility != WATCHING:  # The rest is said with the next status.
            return None
        self._said = (visibility, ready, self.limits)
        return StatusEvent(time_s, began_s, *visibility, ready, self.limits)
