"""The collector's store.

It has a vehicle's tables, so the same commands read it, and three more.
"""

import hashlib
import sqlite3
import time
import uuid
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge_fer.events.health import Health
from edge_fer.events.record import Record, moment_of, readable_record, rfc3339
from edge_fer.fleet.messages import Received
from edge_fer.store import retention
from edge_fer.store.database import SENT, Note, field, is_fleet_store
from edge_fer.store.file import StoreFile

_TABLES = (
    # A hash of each event's id. It outlives `erase`, so that a repeat does not bring an event back.
    "CREATE TABLE received (hash BLOB PRIMARY KEY, day INTEGER NOT NULL) WITHOUT ROWID",
    # The unbroken runs of `seq` that have arrived. An empty one marks how far a trip is said to go.
    "CREATE TABLE runs (device TEXT, trip TEXT, last INTEGER, first INTEGER, "
    "PRIMARY KEY (device, trip, last, first)) WITHOUT ROWID",
    "CREATE TABLE vehicles (device TEXT PRIMARY KEY, time TEXT NOT NULL, health TEXT NOT NULL)",
)
_DAY_S = 86400
_CLIENT_ID: Note[str] = Note("client_id", str)
REFUSED: Note[int] = Note("refused", int)  # malformed messages


class Gap(NamedTuple):
    """A range of a trip's `seq` numbers that have not arrived."""

    device: str
    trip: str
    first: int
    last: int


class Added(NamedTuple):
    """The result of storing a batch: the numbers of new and repeated events, and any new gaps."""

    events: int
    repeats: int
    gaps: list[Gap]  # those that these events have just shown


def _is_new(db: sqlite3.Connection, record: Record) -> bool:
    digest = hashlib.blake2b(f"{record.device}/{record.id}".encode(), digest_size=12).digest()
    row = (digest, time.time() // _DAY_S)
    return bool(db.execute("INSERT OR IGNORE INTO received VALUES (?, ?)", row).rowcount)


def _last_seq(db: sqlite3.Connection, device: str, trip: str) -> int:
    query = "SELECT max(last) FROM runs WHERE device = ? AND trip = ?"
    return db.execute(query, (device, trip)).fetchone()[0] or 0


def _add_run(db: sqlite3.Connection, device: str, trip: str, first: int, last: int) -> Gap | None:
    known = _last_seq(db, device, trip)
    db.execute("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?)", (device, trip, last, first))
    return Gap(device, trip, known + 1, first - 1) if first > known + 1 else None


def _add_seq(db: sqlite3.Connection, record: Record) -> Gap | None:
    extend = "UPDATE OR IGNORE runs SET last = last + 1 WHERE device = ? AND trip = ? AND last = ?"
    if db.execute(extend, (record.device, record.trip, record.seq - 1)).rowcount:
        return None
    return _add_run(db, record.device, record.trip, record.seq, record.seq)


def _add_health(db: sqlite3.Connection, health: Health) -> Gap | None:
    text, moment = msgspec.json.encode(health).decode(), rfc3339(moment_of(health.time))
    # A replay's health does not take the place of a camera's.
    db.execute(
        "INSERT INTO vehicles VALUES (:device, :time, :text) ON CONFLICT DO UPDATE "
        "SET time = :time, health = :text WHERE NOT :replay OR instr(health, '\"replay\":true')",
        {"device": health.device, "time": moment, "text": text, "replay": health.replay},
    )
    # With nothing left to send, its last event should be here. This finds a trip's lost end.
    if health.backlog == 0 and health.seq > _last_seq(db, health.device, health.trip):
        return _add_run(db, health.device, health.trip, health.seq + 1, health.seq)
    return None


def forget_empty_trips(db: sqlite3.Connection, trips: Iterable[tuple[str, str]]) -> None:
    """Forgets trips whose events have all been deleted, except those that are still running."""
    db.executemany(
        "DELETE FROM runs WHERE device = :device AND trip = :trip AND NOT EXISTS "
        "(SELECT 1 FROM vehicles WHERE device = :device AND instr(health, :trip))",
        ({"device": device, "trip": trip} for device, trip in trips),
    )


class FleetStore:
    """The writer of a collector's store. It raises OSError or an SQLite error if the disk fails."""

    def __init__(self, state_dir: Path) -> None:
        self._file = StoreFile(state_dir, self._on_open, fleet=True)
        # The broker keeps our session under this name, so it lasts as long as the store.
        self.client_id = f"collector-{uuid.uuid4().hex[:12]}"
        try:
            self._file.use(lambda db: None)
        except BaseException:
            self._file.close()
            raise

    def add(self, events: list[Received], healths: list[Health], refused: int) -> Added:
        """Stores a batch in one transaction, which is on the disk when this returns."""

        def add(db: sqlite3.Connection) -> Added:
            with db:
                new = [event for event in events if _is_new(db, event.record)]
                rows = (
                    (rfc3339(moment_of(record.time)), record.type, SENT, text)
                    for record, text in new
                )
                db.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", rows)
                gaps = [_add_seq(db, record) for record, _ in new]
                gaps += [_add_health(db, health) for health in healths]
                if refused:
                    REFUSED.write(db, (REFUSED.read(db) or 0) + refused)
            return Added(len(new), len(events) - len(new), [gap for gap in gaps if gap])

        return self._file.use(add)

    def expire(self, before: datetime) -> None:
        def expire(db: sqlite3.Connection) -> None:
            ends = db.execute(
                f"SELECT record FROM events WHERE time < ? AND {field('status')} = 'stopped'",
                (rfc3339(before),),
            )
            records = filter(None, (readable_record(text) for (text,) in ends))
            over = [(record.device, record.trip) for record in records if record.clock_synced]
            with db:
                db.execute("DELETE FROM received WHERE day < ?", (before.timestamp() // _DAY_S,))
                db.execute("DELETE FROM vehicles WHERE time < ?", (rfc3339(before),))
                forget_empty_trips(db, over)
            retention.expire(db, self._file.path.parent, before)

        self._file.use(expire)

    def close(self) -> None:
        self._file.close()

    def _on_open(self, db: sqlite3.Connection) -> None:
        self.client_id = _CLIENT_ID.read(db) or self.client_id
        if is_fleet_store(db):
            return
        with db:
            db.execute("BEGIN")
            for statement in _TABLES:
                db.execute(statement)
            _CLIENT_ID.write(db, self.client_id)
            for (text,) in db.execute("SELECT record FROM events"):  # after a salvage
                if (record := readable_record(text)) and _is_new(db, record):
                    _add_seq(db, record)
