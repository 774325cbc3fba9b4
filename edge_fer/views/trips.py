"""Turns stored events into trips: spans of each expression, alert and time unseen."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from edge_fer.events.record import Record

SEEN_WITHOUT_LABEL = "watching"


class Span(NamedTuple):
    from_s: float
    to_s: float
    note: str | None = None


@dataclass
class TripSummary:
    first: Record
    last: Record
    # By kind (expression, unseen, alert), then by name.
    spans: dict[str, dict[str, list[Span]]] = field(
        default_factory=lambda: {"expression": {}, "unseen": {}, "alert": {}}
    )
    _state: tuple[str, str] = ("unseen", "starting")
    _since_s: float = 0.0
    _open_alerts: dict[str, Record] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.first["seq"] > 1:  # The size cap took the trip's start.
            self._state, self._since_s = ("unseen", "not stored"), self.first["began_s"]
        self.from_s = self._since_s

    @property
    def length_s(self) -> float:
        return self.last["offset_s"] - self.from_s

    def total_s(self, kind: str) -> float:
        return sum(
            to_s - from_s for spans in self.spans[kind].values() for from_s, to_s, _ in spans
        )

    def add(self, record: Record) -> None:
        self.last = record
        if record["type"] == "emotion":
            self._enter(("expression", record["emotion"]), record["began_s"])
        elif record["type"] == "alert":
            if record["state"] == "start":
                self._open_alerts[record["alert_id"]] = record
            elif start := self._open_alerts.pop(record["alert_id"], None):
                self._add_alert(start, record["began_s"], record["reason"])
        elif record["status"] == "watching":
            if self._state[0] == "unseen":
                self._enter(("expression", SEEN_WITHOUT_LABEL), record["began_s"])
        else:
            self._enter(("unseen", record["reason"] or record["status"]), record["began_s"])

    def finished(self) -> "TripSummary":
        end_s = self.last["offset_s"]
        self._enter(self._state, end_s)
        for start in self._open_alerts.values():
            self._add_alert(start, end_s, "still open")
        return self

    def _enter(self, state: tuple[str, str], time_s: float) -> None:
        if time_s > self._since_s:
            kind, name = self._state
            self.spans[kind].setdefault(name, []).append(Span(self._since_s, time_s))
            self._since_s = time_s
        self._state = state

    def _add_alert(self, start: Record, to_s: float, note: str | None) -> None:
        span = Span(max(start["began_s"], self.from_s), to_s, note)
        self.spans["alert"].setdefault(start["alert"], []).append(span)


def trips_of(records: Iterable[Record]) -> Iterator[TripSummary]:
    """One at a time: a store has one writer, so a trip's events stand together."""
    trip = None
    for record in records:
        if trip is None or record["trip"] != trip.first["trip"]:
            if trip is not None:
                yield trip.finished()
            trip = TripSummary(record, record)
        trip.add(record)
    if trip is not None:
        yield trip.finished()
