"""Sorts stored events into trips, and dates each trip.

A fleet's month is millions of events, nearly all of them emotions. Of those, only what a timeline
needs is decoded, and it is kept in arrays.
"""

from array import array
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct

from edge_fer.events.health import Health
from edge_fer.events.record import (
    UNREADABLE,
    YEARS,
    Moment,
    Record,
    Seconds,
    Seq,
    decode_record,
    moment_of,
)
from edge_fer.store.history import Page, warn_of_damaged

# What a mark is, if it is not an expression's label. No label starts with a space.
OTHER_TYPE, OTHER_DRIVER = " other type", " other driver"
_RUNNING_WITHIN = timedelta(minutes=3)  # A trip with health this fresh is taken to be under way.


class Brief(Struct, gc=False):
    """The few fields that are read of every event."""

    device: str
    trip: str
    seq: Seq
    time: Moment
    clock_synced: bool
    replay: bool
    type: str
    offset_s: Seconds
    began_s: Seconds
    driver_id: str | None = None
    emotion: str | None = None


class StoredTrip:
    """One trip's events, in order of arrival. After a `resend`, that is not the order of `seq`."""

    def __init__(self, record: Record, brief: Brief) -> None:
        self.sample = record  # for the fields that all of its events share
        self.first = self.last = brief
        self.last_synced: Brief | None = None
        self.health: Health | None = None  # if it is later than the last event
        self.driver_ids: dict[str | None, None] = {}  # an ordered set
        self.marks: list[str] = []  # one for each event, as are the three arrays
        self.seqs, self.offsets_s, self.begins_s = array("q"), array("d"), array("d")
        self.others: dict[int, Record] = {}  # all but emotions, by their place in those

    @property
    def end_s(self) -> float:
        health = self.health
        so_far_s = 0.0 if health is None else health.offset_s or health.uptime_s
        return max(self.last.offset_s, min(so_far_s, 1e9))

    @property
    def clock_synced(self) -> bool:
        return self.last_synced is not None or bool(self.health and self.health.clock_synced)

    @property
    def began(self) -> datetime:
        """The trip's start, counted back from its latest reliable time in case the clock jumped."""
        if self.sample.replay:  # Its seconds are the file's, and pass at another rate.
            return self.first.time
        if self.health is not None and (self.health.clock_synced or not self.last_synced):
            return moment_of(self.health.time) - timedelta(seconds=self.end_s)
        anchor = self.last_synced or self.last
        return anchor.time - timedelta(seconds=anchor.offset_s)

    @property
    def ended(self) -> datetime:
        if self.sample.replay:
            return max(self.first.time, self.last.time)
        return self.began + timedelta(seconds=self.end_s)

    def touches(self, since: datetime | None, until: datetime | None, now: datetime) -> bool:
        ended = self.ended
        if self.health is not None and now - ended < _RUNNING_WITHIN:
            ended = max(ended, now)
        return (not since or ended >= since) and (not until or self.began < until)

    def take_health(self, health: Health) -> None:
        """Extends a running trip to its latest health message, as a calm driver makes no events."""
        try:
            dated = moment_of(health.time).year in YEARS
        except UNREADABLE:
            return
        stopped = any(getattr(r, "status", None) == "stopped" for r in self.others.values())
        if dated and not (stopped or health.replay) and health.seq <= self.last.seq:
            self.health = health


def trips_of(
    pages: Iterable[Page], healths: Iterable[Health] = (), drivers: Sequence[str] = ()
) -> list[StoredTrip]:
    """Sorts events into trips. With `drivers`, only those drivers' trips are kept.

    Of other people's events in a shared trip, only the times are kept.
    """
    trips: dict[tuple[str, str], StoredTrip] = {}
    labels: dict[str, str] = {}  # so that each is held once
    decode, damaged = msgspec.json.Decoder(Brief).decode, 0
    for page in pages:
        for text in page:
            try:
                brief = decode(text)
                trip = trips.get((brief.device, brief.trip))
                label = brief.emotion if brief.type == "emotion" else None
                is_odd = trip is None or label is None or brief.time.year not in YEARS
                record = decode_record(text) if is_odd else None
            except UNREADABLE:
                damaged += 1
                continue
            if trip is None:
                assert record is not None
                trip = trips[brief.device, brief.trip] = StoredTrip(record, brief)
            if drivers and brief.driver_id not in drivers:
                trip.marks.append(OTHER_DRIVER)
            else:
                trip.driver_ids[brief.driver_id] = None
                if label is None and record is not None:
                    trip.others[len(trip.marks)] = record
                trip.marks.append(OTHER_TYPE if label is None else labels.setdefault(label, label))
            trip.seqs.append(brief.seq)
            trip.offsets_s.append(brief.offset_s)
            trip.begins_s.append(brief.began_s)
            if brief.seq >= trip.last.seq:
                trip.last = brief
            elif brief.seq < trip.first.seq:
                trip.first = brief
            if brief.clock_synced and (not trip.last_synced or brief.seq > trip.last_synced.seq):
                trip.last_synced = brief
    warn_of_damaged(damaged)
    for health in healths:
        if trip := trips.get((health.device, health.trip)):
            trip.take_health(health)
    return [trip for trip in trips.values() if trip.driver_ids]
