"""A trip's lanes: when each alert, expression, limit and reason for not seeing the driver held."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_fer.events.record import AlertRecord, StatusRecord
from edge_fer.views.incidents import STILL_OPEN, incidents_of, rank_of
from edge_fer.views.trips import OTHER_DRIVER, OTHER_TYPE, StoredTrip

SEEN_WITHOUT_LABEL = "watching"
NOT_STORED, ANOTHER_DRIVER = "not_stored", "another_driver"
KINDS = ("alert", "expression", "limit", "unseen")

Times = NDArray[np.float64]


class Lane(NamedTuple):
    """One row of a timeline: the spans of time during which one alert or state held."""

    kind: str
    name: str
    spans_s: Times  # (spans, 2): from and to, in order and not overlapping

    @property
    def seconds(self) -> float:
        return float(np.diff(self.spans_s).sum())

    def seconds_before(self, times_s: Times) -> Times:
        """For each of these times, returns the lane's total seconds before it."""
        lengths_s = np.diff(self.spans_s).ravel()
        totals_s = np.cumsum(lengths_s)
        steps_s = np.column_stack([totals_s - lengths_s, totals_s])
        return np.interp(times_s, self.spans_s.ravel(), steps_s.ravel())


class Timeline:
    """All the lanes of one trip."""

    def __init__(self, trip: StoredTrip) -> None:
        self.trip = trip
        self._order: list[int] = np.argsort(trip.seqs, kind="stable").tolist()
        self.missing = max(trip.last.seq - len(set(trip.seqs)), 0)  # events
        records = [trip.others[place] for place in self._order if place in trip.others]
        self.statuses = [record for record in records if isinstance(record, StatusRecord)]
        alerts = (record for record in records if isinstance(record, AlertRecord))
        self.incidents = incidents_of(alerts, trip.end_s)
        if self.has_stopped:  # Then its end is missing, and it did not last the rest of the trip.
            for incident in self.incidents:
                if incident.ended_by == STILL_OPEN:
                    incident.to_s = max(incident.record.offset_s, incident.from_s)
                    incident.ended_by, incident.length_known = NOT_STORED, False
        self.from_s = 0.0
        if trip.first.seq > 1:
            starts_s = [trip.first.began_s, *(incident.from_s for incident in self.incidents)]
            self.from_s = max(min(starts_s), 0.0)
        self.to_s = max(trip.end_s, self.from_s)
        alert_lanes = list(self._alert_lanes())
        yawns = next((lane for lane in alert_lanes if lane.name == "yawn"), None)
        self.lanes = [*alert_lanes, *self._state_lanes(yawns), *self._limit_lanes()]

    @property
    def length_s(self) -> float:
        return self.to_s - self.from_s

    @property
    def has_stopped(self) -> bool:
        return bool(self.statuses) and self.statuses[-1].status == "stopped"

    def _lane(self, kind: str, name: str, spans_s: list[tuple[float, float]]) -> Lane:
        edges_s = np.maximum.accumulate(np.clip(np.ravel(spans_s), self.from_s, self.to_s))
        return Lane(kind, name, edges_s.reshape(-1, 2))

    def _alert_lanes(self) -> Iterator[Lane]:
        for name in sorted({incident.name for incident in self.incidents}, key=rank_of):
            spans_s = [(i.from_s, i.to_s) for i in self.incidents if i.name == name]
            yield self._lane("alert", name, spans_s)

    def _limit_lanes(self) -> Iterator[Lane]:
        ends_s = [*(status.began_s for status in self.statuses[1:]), self.to_s]
        spans_s: dict[str, list[tuple[float, float]]] = {}
        for status, end_s in zip(self.statuses, ends_s, strict=False):
            for limit in status.limits:
                spans_s.setdefault(limit, []).append((status.began_s, end_s))
        return (self._lane("limit", limit, spans) for limit, spans in spans_s.items())

    def _changes(self) -> tuple[list[float], list[tuple[str, str]]]:
        """At each moment the driver has one expression, or is unseen for one reason."""
        trip = self.trip
        times_s = [self.from_s]
        states = [("unseen", NOT_STORED if trip.first.seq > 1 else "starting")]
        before = self._order[0]
        for place in self._order:
            if trip.seqs[place] > trip.seqs[before] + 1:
                times_s.append(trip.offsets_s[before])
                states.append(("unseen", NOT_STORED))
            before, mark = place, trip.marks[place]
            if mark is OTHER_DRIVER:
                state = ("unseen", ANOTHER_DRIVER)
            elif mark is not OTHER_TYPE:
                state = ("expression", mark)
            elif not isinstance(record := trip.others[place], StatusRecord):
                continue
            elif record.status != "watching":
                state = ("unseen", record.reason or record.status)
            elif states[-1][0] == "unseen":
                state = ("expression", SEEN_WITHOUT_LABEL)
            else:
                continue
            times_s.append(trip.begins_s[place])
            states.append(state)
        return times_s, states

    def _state_lanes(self, yawns: Lane | None) -> list[Lane]:
        times_s, states = self._changes()
        codes = {state: code for code, state in enumerate(dict.fromkeys(states))}
        changes_s = np.maximum.accumulate(np.clip(times_s, self.from_s, self.to_s))
        yawn_edges_s = np.empty(0) if yawns is None else yawns.spans_s.ravel()
        edges_s = np.unique(np.concatenate([changes_s, yawn_edges_s, [self.to_s]]))
        spans_s = np.column_stack([edges_s[:-1], edges_s[1:]])
        change = np.searchsorted(changes_s, edges_s[:-1], "right") - 1
        span_codes = np.array([codes[state] for state in states])[change]
        # The last emotion is held through a yawn, but the face did not show it then.
        yawning = np.searchsorted(yawn_edges_s, edges_s[:-1], "right") % 2 == 1
        lanes = [
            Lane(kind, name, spans_s[(span_codes == code) & ~(yawning & (kind == "expression"))])
            for (kind, name), code in codes.items()
        ]
        return sorted((lane for lane in lanes if len(lane.spans_s)), key=lambda lane: -lane.seconds)
