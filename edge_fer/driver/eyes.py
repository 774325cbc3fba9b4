"""Microsleep, sleep and drowsiness, from how long the eyes stay closed."""

import math

from edge_fer.driver.alerts import Alerts
from edge_fer.driver.mouth import Mouth, is_laughing
from edge_fer.driver.settings import DriverSettings
from edge_fer.driver.timeline import ROUNDING_S, RecentSpans, Settled
from edge_fer.perception.recognizer import Reading

# Closures shorter than this are blinks, which the drowsy share leaves out.
_BLINK_S = 0.5
# A misread frame or two does not end a closure.
_REOPEN_S = 0.2
# People close their eyes to yawn and to laugh, but not for longer than this.
_EXCUSED_S = 7.0


class Eyes:
    def __init__(self, settings: DriverSettings, alerts: Alerts) -> None:
        self._settings = settings
        self._alerts = alerts
        self._closed = Settled(False)
        self._open_s = -math.inf  # when the eyes last looked open
        self._closures = RecentSpans(settings.drowsy_window_s)
        self.are_closed = False

    def update(self, time_s: float, reading: Reading, mouth: Mouth) -> None:
        self.are_closed = reading.eyes_look_closed
        if not self.are_closed or self._open_s == -math.inf:
            self._open_s = time_s
        if (mouth.is_open or is_laughing(reading)) and time_s - self._open_s < _EXCUSED_S:
            # A jaw that drops in sleep is no excuse.
            self.are_closed &= self.asleep
        closed = self._closed
        if closed.update(time_s, self.are_closed, 0.0 if self.are_closed else _REOPEN_S):
            reason = "eyes_hidden" if reading.eyes_hidden else None
            self._alerts.end("microsleep", time_s, closed.began_s, reason)
            self._alerts.end("sleep", time_s, closed.began_s, reason)
        if self.are_closed:
            self._while_closed(time_s, closed.began_s)
        self._judge_drowsiness(time_s, mouth)

    @property
    def asleep(self) -> bool:
        return "microsleep" in self._alerts.open or "sleep" in self._alerts.open

    def _while_closed(self, time_s: float, began_s: float) -> None:
        closed_for_s = time_s - began_s + ROUNDING_S
        if closed_for_s >= _BLINK_S:
            self._closures.extend(began_s, time_s)
        if closed_for_s >= self._settings.sleep_s:
            self._alerts.end("microsleep", time_s, time_s, "sleep")
            self._alerts.start("sleep", time_s, began_s)
        elif closed_for_s >= self._settings.microsleep_s:
            self._alerts.start("microsleep", time_s, began_s)

    def _judge_drowsiness(self, time_s: float, mouth: Mouth) -> None:
        settings = self._settings
        _, closed_s, first_closure_s = self._closures.within(time_s)
        yawns, _, first_yawn_s = mouth.yawns.within(time_s)
        limit_s = settings.drowsy_share * settings.drowsy_window_s
        if closed_s >= limit_s:
            self._alerts.start("drowsy", time_s, first_closure_s)
        elif yawns >= settings.drowsy_yawns:
            self._alerts.start("drowsy", time_s, first_yawn_s)
        elif closed_s < limit_s / 2:  # Well below the trigger, so that it does not waver.
            self._alerts.end("drowsy", time_s, time_s)

    def interrupt(self) -> None:
        self._closed.reset(False)
        self._open_s = -math.inf
