"""The open alerts. Each gets exactly one start and one end."""

from edge_fer.events.kinds import Alert, AlertEvent, Cause


class Alerts:
    """The set of open alerts. It creates their start and end events."""

    def __init__(self) -> None:
        self.open: dict[Alert, AlertEvent] = {}  # each one's start
        self._count = 0
        self._ended_s: dict[Alert, float] = {}

    def start(self, alert: Alert, time_s: float, began_s: float, cause: Cause | None) -> AlertEvent:
        self._count += 1
        began_s = max(began_s, self._ended_s.get(alert, began_s))  # Two of a kind never overlap.
        self.open[alert] = AlertEvent(
            time_s, began_s, alert, "start", str(self._count), None, cause
        )
        return self.open[alert]

    def end(self, alert: Alert, time_s: float, ended_s: float, reason: str | None) -> AlertEvent:
        """Closes an alert. `ended_s`, when the danger stopped, becomes the event's `began_s`."""
        start = self.open.pop(alert)
        self._ended_s[alert] = ended_s = max(ended_s, start.began_s)
        duration_s = ended_s - start.began_s
        return AlertEvent(
            time_s, ended_s, alert, "end", start.alert_id, reason, start.cause, duration_s
        )
