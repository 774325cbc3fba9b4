"""The driver's state: readings and their times in, events out."""

import math

from edge_fer.driver.alerts import Alerts
from edge_fer.driver.attention import Attention
from edge_fer.driver.expression import Expression
from edge_fer.driver.eyes import Eyes
from edge_fer.driver.mouth import Mouth
from edge_fer.driver.settings import DriverSettings
from edge_fer.driver.timeline import Settled
from edge_fer.events.kinds import Alert, Event, StatusEvent
from edge_fer.perception.recognizer import Reading
from edge_fer.perception.visibility import HEAD_TURNED, NO_DRIVER, WATCHING, Visibility

_WATCHING_S = 0.2
# A face that was lost while turning away is taken to be still there for this long.
_TURNED_AWAY_S = 10.0
# A face that comes back later or farther off than this (in eye distances) is another person.
_SAME_PERSON_S = 60.0
_SAME_PERSON_UNITS = 2.5
_ABOUT_THE_HEAD: tuple[Alert, ...] = ("looking_away", "distracted")


class Person:
    """All that is learned and remembered about one driver."""

    def __init__(self, settings: DriverSettings, labels: tuple[str, ...], alerts: Alerts) -> None:
        self.mouth = Mouth(settings, alerts)
        self.eyes = Eyes(settings, alerts)
        self.attention = Attention(settings, alerts)
        self.expression = Expression(settings, labels)


class DriverState:
    def __init__(self, settings: DriverSettings, labels: tuple[str, ...]) -> None:
        self._settings = settings
        self._labels = labels
        self._alerts = Alerts()
        self._sight: Settled[Visibility | None] = Settled(None)
        self._said_ready = False
        self._track = 0
        self._place = 0j
        self._seen_s = -math.inf
        self.person = Person(settings, labels, self._alerts)

    @property
    def sight(self) -> Visibility | None:
        return self._sight.value

    @property
    def open_alerts(self) -> tuple[str, ...]:
        return tuple(self._alerts.open)

    def update(
        self,
        time_s: float,
        sight: Visibility,
        reading: Reading | None,
        track: int = 0,
        scores_ready: bool = True,
    ) -> list[Event]:
        """`sight` is what this one frame shows; `track` changes when the face was found anew."""
        if reading is not None:
            self._recognise(time_s, reading, track)
        person = self.person
        lost_turning = person.attention.was_turning and time_s - self._seen_s < _TURNED_AWAY_S
        if sight == NO_DRIVER and lost_turning:
            sight = HEAD_TURNED
        events = []
        if self._sight.update(time_s, sight, self._hold_s(sight)):
            events = self._changed(time_s, self._sight.began_s, sight)
        if sight in (WATCHING, HEAD_TURNED) and self.sight in (WATCHING, HEAD_TURNED):
            person.attention.update(time_s, reading)
        if reading is not None and sight == WATCHING == self.sight:
            person.mouth.update(time_s, reading)
            person.eyes.update(time_s, reading, person.mouth)
            if person.attention.resting.ready != self._said_ready:
                events.append(self._status(time_s, time_s, WATCHING))
        events += self._alerts.take_events()
        if reading is not None and sight == WATCHING and self._settings.emotion and scores_ready:
            events += self._expression(time_s, reading)
        return events

    def interrupt(self, time_s: float, began_s: float, sight: Visibility) -> list[Event]:
        """Frames have stopped coming, since `began_s`."""
        if sight == self.sight:
            return []
        self._sight.reset(sight)
        return self._changed(time_s, began_s, sight)

    def _recognise(self, time_s: float, reading: Reading, track: int) -> None:
        shape = reading.shape
        found_anew, self._track = track != self._track, track
        moved = abs(shape.centre - self._place) > _SAME_PERSON_UNITS * abs(shape.unit)
        if (found_anew and moved) or time_s - self._seen_s > _SAME_PERSON_S:
            self._alerts.end_all(time_s, time_s, "no_driver")
            self.person = Person(self._settings, self._labels, self._alerts)
        elif found_anew:
            self.person.expression.forget_recent()
        self._place, self._seen_s = shape.centre, time_s

    def _hold_s(self, sight: Visibility) -> float:
        if sight == WATCHING:
            return _WATCHING_S
        return self._settings.no_driver_s if sight == NO_DRIVER else self._settings.cannot_see_s

    def _changed(self, time_s: float, began_s: float, sight: Visibility) -> list[Event]:
        if sight != WATCHING:
            person = self.person
            still_known = _ABOUT_THE_HEAD if sight == HEAD_TURNED else ()
            self._alerts.end_all(time_s, began_s, sight.status, still_known)
            for part in (person.mouth, person.eyes, person.expression):
                part.interrupt()
            if not still_known:
                person.attention.interrupt()
        return [*self._alerts.take_events(), self._status(time_s, began_s, sight)]

    def _status(self, time_s: float, began_s: float, sight: Visibility) -> StatusEvent:
        self._said_ready = self.person.attention.resting.ready
        return StatusEvent(time_s, began_s, *sight, self._said_ready)

    def _expression(self, time_s: float, reading: Reading) -> list[Event]:
        mouth, eyes, expression = self.person.mouth, self.person.eyes, self.person.expression
        if self.sight != WATCHING or (mouth.in_yawn(time_s) and not eyes.asleep):
            expression.forget_recent()
            return []
        event = expression.update(time_s, reading, eyes.asleep, mouth.may_become_yawn(time_s))
        return [event] if event else []
