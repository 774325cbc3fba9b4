"""Tells a yawn from talking and laughing, by how wide and how long the mouth opens."""

import math

from edge_fer.driver.alerts import Alerts
from edge_fer.driver.settings import DriverSettings
from edge_fer.driver.timeline import ROUNDING_S, RecentSpans, Settled
from edge_fer.perception.recognizer import Reading

# The mouth counts as open from this share of a yawn's gap. Talking keeps closing it.
_OPEN_SHARE = 0.45
_WIDE_SHARE = 0.7
# Width in eye distances. Three quarters of posed smiles are wider, and nine yawns in ten narrower.
_LAUGH_WIDTH = 1.0
_LAUGH_GAP = 0.12
_GAPE_S = 0.6
# A face takes about this long to relax after a yawn.
_AFTERMATH_S = 1.5


def is_laughing(reading: Reading) -> bool:
    return reading.mouth_width > _LAUGH_WIDTH and reading.lip_gap > _LAUGH_GAP


class Mouth:
    def __init__(self, settings: DriverSettings, alerts: Alerts) -> None:
        self._settings = settings
        self._alerts = alerts
        self._open = Settled(False)
        self._gaped = Settled(False)  # has this opening been as wide as a yawn, and no laugh?
        self._yawned_s = -math.inf
        self.is_open = self._is_wide = False
        self.yawns = RecentSpans(settings.drowsy_yawns_window_s)

    def update(self, time_s: float, reading: Reading) -> None:
        gap = 0.0 if "mouth" in reading.hidden else reading.lip_gap
        self.is_open = gap > _OPEN_SHARE * self._settings.yawn_gap
        self._is_wide = gap > _WIDE_SHARE * self._settings.yawn_gap
        yawning = "yawn" in self._alerts.open
        # Any closing ends an opening, except that a yawn under way may waver.
        if self._open.update(time_s, self.is_open, 0.4 if yawning else 0.0):
            self._gaped.reset(False)
            self._alerts.end("yawn", time_s, self._open.began_s)
        if not self.is_open:
            return
        gaping = gap >= self._settings.yawn_gap and not is_laughing(reading)
        self._gaped.update(time_s, gaping or self._gaped.value, _GAPE_S)
        if self._gaped.value and self.open_for_s(time_s) + ROUNDING_S >= self._settings.yawn_s:
            self._alerts.start("yawn", time_s, self._open.began_s)
            self.yawns.extend(self._open.began_s, time_s)
            self._yawned_s = time_s

    def open_for_s(self, time_s: float) -> float:
        return time_s - self._open.began_s if self._open.value else 0.0

    def in_yawn(self, time_s: float) -> bool:
        return time_s - self._yawned_s < _AFTERMATH_S

    def may_become_yawn(self, time_s: float) -> bool:
        """While it is too soon to tell, or wide enough that it soon will be one."""
        waiting_s = self._settings.yawn_s * (2 if self._is_wide else 0.75)
        return self.is_open and self.open_for_s(time_s) < waiting_s

    def interrupt(self) -> None:
        self._open.reset(False)
        self._gaped.reset(False)
