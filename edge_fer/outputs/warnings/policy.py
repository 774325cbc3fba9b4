"""Decides which warning to give, and when. It is given timestamps, and uses no clock or device."""

import math

from edge_fer.events.record import AlertRecord, StatusRecord
from edge_fer.events.state import TripState
from edge_fer.outputs.warnings import messages
from edge_fer.outputs.warnings.messages import WarningMessage, WarningStart, WarningStop

# Alarms repeat while their alert is open. An alert in neither table, such as a yawn, is silent.
ALARMS = {
    "looking_away": messages.GLANCE,
    "microsleep": messages.MICROSLEEP,
    "sleep": messages.SLEEP,
    "unresponsive": messages.UNRESPONSIVE,
}
SOUNDED_ONCE = {"drowsy": messages.ADVICE, "distracted": messages.ADVICE}

GIVE_UP_S = 120.0
# The notice is given again only after the eyes have been watched for this long. Untuned.
NOTICE_REARM_S = 60.0


def _cannot_detect_sleep(status: StatusRecord) -> bool:
    return (
        "eyes_hidden" in status.limits
        or status.status == "camera_lost"
        or (status.status == "cannot_see" and status.reason != "head_turned")
    )


class WarningPolicy:
    """Turns a trip's state and the speed into warnings, by the rules of docs/warnings.md."""

    def __init__(self, min_speed_kmh: float, has_speed_source: bool) -> None:
        self._min_speed_kmh = min_speed_kmh
        self._has_speed_source = has_speed_source
        # By alert id: when each open alert first warned.
        self._warned_s: dict[str, float] = {}
        self._moving_s = -math.inf  # when the vehicle was last known to be moving
        self._alarm: WarningStart | None = None  # the one that is repeating
        self._next_s = -math.inf  # when the last warning's period is over
        self._notice_given = False
        self._unwatched_s = -math.inf  # when the eyes were last not being watched

    def step(
        self, time_s: float, state: TripState, speed_kmh: float | None
    ) -> list[WarningMessage]:
        """Returns the warnings to start or stop now. Call it for every frame.

        A speed of None is unknown, and silences no warning.
        """
        slow = speed_kmh is not None and speed_kmh < self._min_speed_kmh
        if speed_kmh is not None and not slow:
            self._moving_s = time_s
        self._rearm_notice(time_s, state.status)
        alerts = [alert for alert in state.open_alerts if self._may_sound(alert)]
        if self._warned_s:
            open_ids = {alert.alert_id for alert in alerts}
            self._warned_s = {key: s for key, s in self._warned_s.items() if key in open_ids}

        last_alarm, self._alarm = self._alarm, self._most_urgent_alarm(time_s, alerts, slow)
        warning = self._alarm
        if warning is None and last_alarm is not None:
            return [WarningStop()]
        if time_s < self._next_s and warning == last_alarm:
            return []
        if warning is None and not slow:
            warning = self._advice(time_s, alerts) or self._notice(state.status)
        if warning is None:
            return []
        self._next_s = time_s + warning.level.period_s
        return [warning]

    def _may_sound(self, alert: AlertRecord) -> bool:
        # Without a speed, a look aside cannot be told from waiting at a junction.
        return self._has_speed_source or alert.cause != "head_aside"

    def _most_urgent_alarm(
        self, time_s: float, alerts: list[AlertRecord], slow: bool
    ) -> WarningStart | None:
        # An alarm that began at speed still escalates as the vehicle slows: a driver who has
        # collapsed is no longer pressing the pedal.
        may_begin = not slow or self._alarm is not None
        alarms = []
        for alert in alerts:
            if alert.alert in ALARMS and (may_begin or alert.alert_id in self._warned_s):
                warned_s = self._warned_s.setdefault(alert.alert_id, time_s)
                if time_s - max(warned_s, self._moving_s) < GIVE_UP_S:
                    alarms.append(WarningStart(ALARMS[alert.alert], alert))
        return max(alarms, key=lambda alarm: alarm.level.urgency, default=None)

    def _advice(self, time_s: float, alerts: list[AlertRecord]) -> WarningStart | None:
        for alert in alerts:
            if alert.alert in SOUNDED_ONCE and alert.alert_id not in self._warned_s:
                self._warned_s[alert.alert_id] = time_s
                return WarningStart(SOUNDED_ONCE[alert.alert], alert)
        return None

    def _notice(self, status: StatusRecord | None) -> WarningStart | None:
        if self._notice_given or status is None or not _cannot_detect_sleep(status):
            return None
        self._notice_given = True
        return WarningStart(messages.NOTICE, status)

    def _rearm_notice(self, time_s: float, status: StatusRecord | None) -> None:
        if status is None or status.status == "no_driver" or _cannot_detect_sleep(status):
            self._unwatched_s = time_s
        elif time_s - self._unwatched_s >= NOTICE_REARM_S:
            self._notice_given = False
