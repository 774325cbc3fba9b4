"""Turns stored events into trips: spans of each expression, alert, limit and time unseen."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from edge_fer.events.record import AlertRecord, EmotionRecord, Record, StatusRecord
from edge_fer.events.state import TripState

SEEN_WITHOUT_LABEL = "watching"
KINDS = ("alert", "expression", "limit", "unseen")


class Span(NamedTuple):
    from_s: float
    to_s: float


class PastAlert(NamedTuple):
    span: Span
    start: AlertRecord
    ended_by: str | None  # None if the driver recovered


class TripSummary:
    """What a report shows of one trip. Give it the trip's records in order, then call `finish`."""

    def __init__(self, first: Record) -> None:
        self.first = self.last = first
        self.state = TripState()
        self.spans: dict[str, dict[str, list[Span]]] = {kind: {} for kind in KINDS}  # then by name
        self.alerts: list[PastAlert] = []
        self.driver_ids: dict[str, None] = {}  # an ordered set
        start_was_dropped = first.seq > 1  # by the store's size cap
        self.from_s = first.began_s if start_was_dropped else 0.0
        # At each moment the driver has one expression, or is unseen for one reason.
        self._current = ("unseen", "not stored" if start_was_dropped else "starting")
        self._current_since_s = self.from_s
        self._limits_since_s: dict[str, float] = {}

    @property
    def length_s(self) -> float:
        return self.last.offset_s - self.from_s

    def total_s(self, kind: str) -> float:
        return sum(to_s - from_s for spans in self.spans[kind].values() for from_s, to_s in spans)

    def add(self, record: Record) -> None:
        if isinstance(record, EmotionRecord):
            self._enter(("expression", record.emotion), record.began_s)
        elif isinstance(record, AlertRecord):
            for start in self.state.open_alerts:
                if start.alert_id == record.alert_id:
                    self._add_alert(start, record.began_s, record.reason)
        elif isinstance(record, StatusRecord):
            self._set_limits(record.limits, record.began_s)
            if record.status != "watching":
                self._enter(("unseen", record.reason or record.status), record.began_s)
            elif self._current[0] == "unseen":
                self._enter(("expression", SEEN_WITHOUT_LABEL), record.began_s)
        if record.driver_id is not None:
            self.driver_ids[record.driver_id] = None
        self.last, self.state = record, self.state.after(record)

    def finish(self) -> "TripSummary":
        end_s = self.last.offset_s
        self._enter(self._current, end_s)
        self._set_limits((), end_s)
        for start in self.state.open_alerts:
            self._add_alert(start, end_s, "still open")
        self.alerts.sort(key=lambda alert: alert.span.from_s)
        return self

    def _add_span(self, kind: str, name: str, from_s: float, to_s: float) -> Span:
        from_s = max(from_s, self.from_s)
        span = Span(from_s, max(to_s, from_s))
        self.spans[kind].setdefault(name, []).append(span)
        return span

    def _enter(self, kind_and_name: tuple[str, str], time_s: float) -> None:
        if time_s > self._current_since_s:
            self._add_span(*self._current, self._current_since_s, time_s)
            self._current_since_s = time_s
        self._current = kind_and_name

    def _set_limits(self, limits: tuple[str, ...], time_s: float) -> None:
        for limit, since_s in self._limits_since_s.items():
            if limit not in limits:
                self._add_span("limit", limit, since_s, time_s)
        self._limits_since_s = {limit: self._limits_since_s.get(limit, time_s) for limit in limits}

    def _add_alert(self, start: AlertRecord, to_s: float, ended_by: str | None) -> None:
        span = self._add_span("alert", start.alert, start.began_s, to_s)
        self.alerts.append(PastAlert(span, start, ended_by))


def trips_of(records: Iterable[Record]) -> Iterator[TripSummary]:
    """One at a time: a store has one writer, so a trip's events stand together."""
    trip = None
    for record in records:
        if trip is None or record.trip != trip.first.trip:
            if trip is not None:
                yield trip.finish()
            trip = TripSummary(record)
        trip.add(record)
    if trip is not None:
        yield trip.finish()
