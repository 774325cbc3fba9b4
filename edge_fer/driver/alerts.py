"""Gives every alert one start and one end."""

from collections.abc import Collection

from edge_fer.events.kinds import Alert, AlertEvent, Event


class Alerts:
    def __init__(self) -> None:
        self.open: dict[Alert, AlertEvent] = {}
        self._count = 0
        self._ended_s: dict[Alert, float] = {}
        self._events: list[Event] = []

    def start(self, alert: Alert, time_s: float, began_s: float) -> None:
        if alert not in self.open:
            self._count += 1
            began_s = max(began_s, self._ended_s.get(alert, began_s))  # Two never overlap.
            self.open[alert] = AlertEvent(time_s, began_s, alert, "start", str(self._count))
            self._events.append(self.open[alert])

    def end(self, alert: Alert, time_s: float, ended_s: float, reason: str | None = None) -> None:
        """An end's `began_s` is when the thing stopped."""
        if start := self.open.pop(alert, None):
            self._ended_s[alert] = ended_s = max(ended_s, start.began_s)
            self._events.append(AlertEvent(time_s, ended_s, alert, "end", start.alert_id, reason))

    def end_all(
        self, time_s: float, ended_s: float, reason: str, but: Collection[Alert] = ()
    ) -> None:
        for alert in [alert for alert in self.open if alert not in but]:
            self.end(alert, time_s, ended_s, reason)

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events
