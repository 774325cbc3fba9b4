"""The alert policy, which turns observations into events. Only it opens and ends alerts."""

import math

from msgspec.structs import replace

from edge_fer.driver import thresholds
from edge_fer.driver.alerts import Alerts
from edge_fer.driver.filters import ROUNDING_S
from edge_fer.driver.interpreter import Interpreter
from edge_fer.driver.moment import Moment
from edge_fer.driver.rules import RULES
from edge_fer.driver.rules.base import Condition
from edge_fer.driver.rules.emotion import Emotion
from edge_fer.driver.status import StatusFilter
from edge_fer.events.kinds import Alert, EmotionEvent, Event
from edge_fer.perception.observation import Observation
from edge_fer.perception.state.reader import Direction
from edge_fer.perception.visibility import CAMERA_LOST, NO_DRIVER, WATCHING, Visibility


class Policy:
    """Runs every alert rule on each observation, and keeps the status and the open alerts."""

    def __init__(
        self,
        settings: thresholds.DriverSettings,
        min_speed_kmh: float = thresholds.MIN_SPEED_KMH,
        remembered_pose: Direction | None = None,
    ) -> None:
        self._settings = settings
        self._min_speed_kmh = min_speed_kmh
        self._remembered_pose = remembered_pose
        self._alerts = Alerts()
        self._confirmed_s: dict[Alert, float] = {}  # when each open alert's condition last held
        self._escalated: set[Alert] = set()  # the alerts that `unresponsive` stands beside
        self._last: Observation | None = None
        self._wait_s = 0.0  # between the last two frames
        self._long_wait_at_s = -math.inf
        self._person: int | None = None
        self._start_person()
        self.status = StatusFilter(settings)
        self.expects_driver = False  # they may be in danger, or are presumed to be in the seat

    @property
    def open_alerts(self) -> tuple[Alert, ...]:
        return tuple(self._alerts.open)

    @property
    def emotion(self) -> str | None:
        return self._emotion.label

    def update(self, now: Observation) -> list[Event]:
        events: list[Event] = []
        self._note_gap(now.time_s)
        self._last = now
        if now.person not in (None, self._person):
            if self._person is not None:
                events += self._end_all(now.time_s, now.time_s, "no_driver")
                self._start_person()
                self.status.forget_limits()
            self._person = now.person
        moment = self._interpreter.interpret(now, self.open_alerts)
        is_presumed = now.head is None and bool(moment.away)
        self.expects_driver = is_presumed or moment.asleep or "looking_away" in moment.alerts
        status = self.status.update(now, moment.visibility, self.resting.ready)
        for rule in self._rules:
            for condition in rule.conditions(moment):
                if condition.holds or condition.alert in self._alerts.open:
                    events += self._apply(condition, moment)
        if status:
            events.append(status)
        if self.status.visibility != WATCHING:
            self._emotion.forget()
        elif change := self._emotion.change(moment):
            events.append(EmotionEvent(now.time_s, *change))
        return events and self._with_speed(events)

    def interrupt(self, time_s: float, began_s: float, visibility: Visibility) -> list[Event]:
        """Ends the open alerts and reports the new status, as no frame has come since `began_s`."""
        events = self._end_all(time_s, began_s, visibility.status)
        self._emotion.forget()
        status = self.status.interrupt(time_s, began_s, visibility, self.resting.ready)
        return self._with_speed([*events, status] if status else events)

    def _start_person(self) -> None:
        self._interpreter = Interpreter(self._settings, self._min_speed_kmh, self._remembered_pose)
        self.resting = self._interpreter.resting
        self._rules = [rule(self._settings) for rule in RULES]
        self._emotion = Emotion(self._settings)

    def _note_gap(self, time_s: float) -> None:
        """If frames are missing, the rules are told that the time after the last one is unseen."""
        if (last := self._last) is None:
            return
        wait_s, usual_s = time_s - last.time_s, self._wait_s
        self._wait_s = wait_s
        if wait_s <= thresholds.MIN_GAP_S:
            return
        # A slow camera, or one that delivers in bursts, has long waits all the time.
        is_usual = last.time_s - self._long_wait_at_s < thresholds.MIN_GAP_S
        self._long_wait_at_s = time_s
        if is_usual and wait_s <= thresholds.MAX_GAP_S:
            return
        from_s = last.time_s + min(usual_s, thresholds.MIN_GAP_S)
        unseen = Observation(time_s=from_s, visibility=CAMERA_LOST, speed_kmh=last.speed_kmh)
        moment = self._interpreter.interpret(unseen, self.open_alerts)
        self._emotion.change(moment)
        for rule in self._rules:
            list(rule.conditions(moment))  # Only a real frame can start or end an alert.

    def _apply(self, condition: Condition, now: Moment) -> list[Event]:
        """Starts, escalates or ends the alert of a condition that holds or is already alerted."""
        alert, time_s = condition.alert, now.time_s
        if condition.holds:
            start, events = self._alerts.open.get(alert), []
            if start and condition.replaces and start.cause == condition.replaces:
                events = self._end(alert, time_s, time_s, condition.cause)
            self._confirmed_s[alert] = time_s
            names: tuple[Alert, ...] = (alert,)
            if condition.unresponsive:
                self._escalated.add(alert)
                names = (alert, "unresponsive")
            new = (name for name in names if name not in self._alerts.open)
            since_s, cause = condition.since_s, condition.cause
            return [*events, *(self._alerts.start(name, time_s, since_s, cause) for name in new)]
        if condition.holds is False:
            return self._end(alert, time_s, condition.since_s, condition.reason)
        if reason := self._why_unconfirmed(alert, now):
            return self._end(alert, time_s, self._confirmed_s[alert], reason)
        return []

    def _why_unconfirmed(self, alert: Alert, now: Moment) -> str | None:
        """Returns a reason to end an alert that has gone unconfirmed for too long, or else None."""
        visibility = now.visibility
        if visibility == NO_DRIVER == self.status.visibility:
            return "no_driver"
        limit_s = thresholds.UNCONFIRMED_S.get(alert, thresholds.OTHER_UNCONFIRMED_S)
        if now.time_s - self._confirmed_s[alert] + ROUNDING_S < limit_s:
            return None
        if visibility != WATCHING:
            return visibility.status
        needs_mouth = self._alerts.open[alert].cause == "yawns"
        if (now.yawning if needs_mouth else now.eyes_closed) is not None:
            return None  # It is in view again, and will be settled in a moment.
        return "mouth_hidden" if needs_mouth else "eyes_hidden"

    def _end(self, alert: Alert, time_s: float, ended_s: float, reason: str | None) -> list[Event]:
        was_last = self._escalated == {alert}
        self._escalated.discard(alert)
        names: tuple[Alert, ...] = ("unresponsive", alert) if was_last else (alert,)
        return [self._alerts.end(name, time_s, ended_s, reason) for name in names]

    def _end_all(self, time_s: float, ended_s: float, reason: str) -> list[Event]:
        self._escalated.clear()
        return [self._alerts.end(name, time_s, ended_s, reason) for name in self.open_alerts[::-1]]

    def _with_speed(self, events: list[Event]) -> list[Event]:
        speed_kmh = self._last.speed_kmh if self._last else None
        return [replace(event, speed_kmh=speed_kmh) for event in events]
