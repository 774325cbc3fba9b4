"""Reads stored events, while the service may be writing more."""

import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from edge_fer.events.record import AlertRecord, Record, readable_record, rfc3339
from edge_fer.store.database import StoreError, field, reading

log = logging.getLogger(__name__)

Page = list[bytes]  # records as JSON, exactly as they were stored; any may be damaged

_PAGE_ROWS = 5000
_FOLLOW_S = 0.2


@dataclass(frozen=True)
class Selection:
    """Which events to read. The default is all of them."""

    since: datetime | None = None
    until: datetime | None = None
    types: tuple[str, ...] = ()
    alerts: tuple[str, ...] = ()  # only these alerts, beside any other `types`
    devices: tuple[str, ...] = ()
    drivers: tuple[str, ...] = ()
    trips: tuple[str, ...] = ()
    seq: tuple[int, int] | None = None  # the first and the last

    def as_sql(self) -> tuple[str, list[str]]:
        conditions = ["1"]
        values: list[str] = []
        for template, allowed in (
            ("type IN ({})", (*self.types, *(["alert"] if self.alerts else []))),
            (f"(type != 'alert' OR {field('alert')} IN ({{}}))", self.alerts),
            (f"{field('device')} IN ({{}})", self.devices),
            (f"{field('driver_id')} IN ({{}})", self.drivers),
            (f"{field('trip')} IN ({{}})", self.trips),
        ):
            if allowed:
                conditions.append(template.format(", ".join("?" * len(allowed))))
                values += allowed
        if self.seq is not None:
            conditions.append(f"{field('seq')} BETWEEN {self.seq[0]:d} AND {self.seq[1]:d}")
        for condition, moment in (("time >= ?", self.since), ("time < ?", self.until)):
            if moment is not None:
                conditions.append(condition)
                values.append(rfc3339(moment))
        return " AND ".join(conditions), values


EVERYTHING = Selection()


def _last_position(db: sqlite3.Connection) -> int:
    return db.execute("SELECT max(position) FROM events").fetchone()[0] or 0


def _batches(
    db: sqlite3.Connection, columns: str, selection: Selection, after: int, through: int
) -> Iterator[list[Any]]:
    """Rows that start with their position. No lock is held between batches."""
    conditions, values = selection.as_sql()
    query = (
        f"SELECT position, {columns} FROM events WHERE position > ? AND position <= ? "
        f"AND {conditions} ORDER BY position LIMIT {_PAGE_ROWS}"
    )
    while rows := db.execute(query, (after, through, *values)).fetchall():
        if rows[-1][0] <= after:
            raise sqlite3.DatabaseError("its events are out of order")
        after = rows[-1][0]
        yield rows


def _pages(
    db: sqlite3.Connection, selection: Selection, after: int, through: int
) -> Iterator[tuple[int, Page]]:
    """Each page with its last position."""
    for rows in _batches(db, "CAST(record AS BLOB)", selection, after, through):
        yield rows[-1][0], [record or b"" for _, record in rows]


class Row(NamedTuple):
    """One row of the `events` table, not yet decoded."""

    position: int
    time: str
    delivery: int
    text: bytes


def rows_of(db: sqlite3.Connection, selection: Selection = EVERYTHING) -> Iterator[Row]:
    columns = "CAST(time AS BLOB), delivery, CAST(record AS BLOB)"
    for rows in _batches(db, columns, selection, 0, _last_position(db)):
        for position, stamp, delivery, text in rows:
            yield Row(position, (stamp or b"").decode(errors="replace"), delivery, text or b"")


def read_pages(state_dir: Path, selection: Selection = EVERYTHING) -> Iterator[Page]:
    """The events that are stored now, oldest first."""
    with reading(state_dir) as db:
        if db is not None:
            yield from (page for _, page in _pages(db, selection, 0, _last_position(db)))


def _position_again(db: sqlite3.Connection, last_seen: tuple[bytes, bytes]) -> int:
    """Where to go on from, in a store that was salvaged, erased from or started anew."""
    query = (
        "SELECT coalesce((SELECT position FROM events WHERE CAST(record AS BLOB) = :record), "
        "(SELECT max(position) FROM events WHERE CAST(time AS BLOB) <= :time), 0)"
    )
    return db.execute(query, {"time": last_seen[0], "record": last_seen[1]}).fetchone()[0]


def follow_pages(state_dir: Path, selection: Selection = EVERYTHING) -> Iterator[Page]:
    """The stored events, and then each new one, through restarts of the service. It never ends."""
    after, last_seen = 0, None

    def record_at(db: sqlite3.Connection, position: int) -> tuple[bytes, bytes] | None:
        query = "SELECT time, record FROM events WHERE position = ?"
        return db.execute(query, (position,)).fetchone()

    def new_pages() -> Iterator[Page]:
        nonlocal after, last_seen
        # Opened anew each time, because a damaged store is replaced by another file.
        with reading(state_dir) as db:
            if db is None:
                return
            through = _last_position(db)
            found = record_at(db, after)
            if last_seen and found != last_seen and (found or through < after):
                after = _position_again(db, last_seen)
            for position, page in _pages(db, selection, after, through):
                after, last_seen = position, record_at(db, position)
                yield page
            after, last_seen = through, record_at(db, through)

    yield from new_pages()
    while True:
        time.sleep(_FOLLOW_S)
        with suppress(StoreError):  # It cannot be read for a moment as the service starts.
            yield from new_pages()


def warn_of_damaged(count: int) -> None:
    if count:
        log.warning("%d stored events are damaged; they are left out", count)


def readable(pages: Iterable[Page]) -> Iterator[tuple[bytes, Record]]:
    """Each record that is not damaged, with its text."""
    damaged = 0
    for page in pages:
        for text in page:
            if record := readable_record(text):
                yield text, record
            else:
                damaged += 1
    warn_of_damaged(damaged)


def decode_pages(pages: Iterable[Page]) -> Iterator[Record]:
    """Decodes the stored events. An old alert end without `duration_s` gets it from its start."""
    began_s: dict[str, float] = {}
    for _, record in readable(pages):
        if isinstance(record, AlertRecord) and record.state == "start":
            began_s[record.alert_id] = record.began_s
        elif isinstance(record, AlertRecord) and record.alert_id in began_s:
            duration_s = round(record.began_s - began_s.pop(record.alert_id), 3)
            if record.duration_s is None:
                record = msgspec.structs.replace(record, duration_s=duration_s)
        yield record
