"""Reads stored events, while the service may be writing more."""

import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from edge_fer.events.record import AlertRecord, Record, decode_record, rfc3339
from edge_fer.store.database import StoreError, reading

log = logging.getLogger(__name__)

Page = list[str]  # records as JSON, exactly as they were stored

_PAGE_ROWS = 5000
_FOLLOW_S = 0.2


@dataclass(frozen=True)
class Selection:
    """Which events to read. The default is all of them."""

    since: datetime | None = None
    until: datetime | None = None
    types: tuple[str, ...] = ()
    alerts: tuple[str, ...] = ()  # only these alerts, beside any other `types`

    def as_sql(self) -> tuple[str, list[str]]:
        conditions = ["1"]
        values: list[str] = []
        if types := (*self.types, *(["alert"] if self.alerts else [])):
            conditions.append(f"type IN ({', '.join('?' * len(types))})")
            values += types
        if self.alerts:
            alert = "CASE WHEN json_valid(record) THEN json_extract(record, '$.alert') END"
            conditions.append(
                f"(type != 'alert' OR {alert} IN ({', '.join('?' * len(self.alerts))}))"
            )
            values += self.alerts
        for condition, moment in (("time >= ?", self.since), ("time < ?", self.until)):
            if moment is not None:
                conditions.append(condition)
                values.append(rfc3339(moment))
        return " AND ".join(conditions), values


EVERYTHING = Selection()


def _last_position(db: sqlite3.Connection) -> int:
    return db.execute("SELECT max(position) FROM events").fetchone()[0] or 0


def _pages(
    db: sqlite3.Connection, selection: Selection, after: int, through: int
) -> Iterator[tuple[int, Page]]:
    """Each page with its last position. No lock is held between pages."""
    conditions, values = selection.as_sql()
    query = (
        "SELECT position, record FROM events WHERE position > ? AND position <= ? "
        f"AND {conditions} ORDER BY position LIMIT {_PAGE_ROWS}"
    )
    while rows := db.execute(query, (after, through, *values)).fetchall():
        after = rows[-1][0]
        yield after, [record for _, record in rows]


def read_pages(state_dir: Path, selection: Selection = EVERYTHING) -> Iterator[Page]:
    """The events that are stored now, oldest first."""
    with reading(state_dir) as db:
        if db is not None:
            yield from (page for _, page in _pages(db, selection, 0, _last_position(db)))


def follow_pages(state_dir: Path, selection: Selection = EVERYTHING) -> Iterator[Page]:
    """The stored events, and then each new one, through restarts of the service. It never ends."""
    after, known_first = 0, None

    def new_pages() -> Iterator[Page]:
        nonlocal after, known_first
        # Opened anew each time, because a damaged store is replaced by another file.
        with reading(state_dir) as db:
            if db is None:
                return
            first = db.execute("SELECT record FROM events WHERE position = 1").fetchone()
            if first not in (None, known_first):  # Positions have started again.
                after, known_first = 0, first
            through = _last_position(db)
            for position, page in _pages(db, selection, after, through):
                after = position
                yield page
            after = max(after, through)

    yield from new_pages()
    while True:
        time.sleep(_FOLLOW_S)
        with suppress(StoreError):  # It cannot be read for a moment as the service starts.
            yield from new_pages()


def decode_pages(pages: Iterable[Page]) -> Iterator[Record]:
    """Their records. An end that was stored without `duration_s` gets it from its start."""
    began_s: dict[str, float] = {}
    for page in pages:
        for text in page:
            try:
                record = decode_record(text)
            except msgspec.DecodeError as error:
                log.warning("a stored event is damaged (%s); it is left out", error)
                continue
            if isinstance(record, AlertRecord) and record.state == "start":
                began_s[record.alert_id] = record.began_s
            elif isinstance(record, AlertRecord) and record.alert_id in began_s:
                duration_s = round(record.began_s - began_s.pop(record.alert_id), 3)
                if record.duration_s is None:
                    record = msgspec.structs.replace(record, duration_s=duration_s)
            yield record
