"""The event store's file format, and reading it. Readers never hold up the service."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from edge_fer.errors import EdgeFerError
from edge_fer.events.record import rfc3339

FILE_NAME = "events.sqlite"
FORMAT_VERSION = 1

# An event's `delivery`, in the order in which the size cap drops them.
SENT, LOCAL, WAITING = 0, 1, 2

TABLES = f"""
BEGIN;
CREATE TABLE events (
    position INTEGER PRIMARY KEY,  -- the order in which they happened, whatever the clock did
    time TEXT NOT NULL,
    type TEXT NOT NULL,
    delivery INTEGER NOT NULL,     -- 0 sent, 1 logged with no broker set, 2 waiting
    record TEXT NOT NULL           -- JSON
);
CREATE INDEX events_by_delivery ON events (delivery);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- values are JSON
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_PAGE_ROWS = 5000


class StoreError(EdgeFerError):
    """The event store cannot be used."""


def format_version(db: sqlite3.Connection, path: Path) -> int:
    """0 for a file that has no tables yet."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format {version}, newer than the {FORMAT_VERSION} that this edge-fer "
            "reads; upgrade edge-fer"
        )
    return version


def check_whole(db: sqlite3.Connection) -> None:
    """Opening a damaged file succeeds, so it must be read through."""
    if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))


def note(db: sqlite3.Connection, name: str) -> Any:
    row = db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
    return None if row is None else msgspec.json.decode(row[0])


@contextmanager
def reading(state_dir: Path) -> Iterator[sqlite3.Connection | None]:
    """The store, read-only, or None if nothing has been stored there yet."""
    path = state_dir.absolute() / FILE_NAME
    try:
        if not path.exists():
            yield None
            return
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            yield db if format_version(db, path) else None
    except (sqlite3.OperationalError, PermissionError) as error:
        raise StoreError(
            f"cannot read {path} ({error}); join the group that owns it, or use sudo"
        ) from error
    except sqlite3.DatabaseError as error:
        raise StoreError(
            f"{path} is damaged ({error}); the next `edge-fer run` sets it aside and starts anew"
        ) from error


def read_records(
    state_dir: Path,
    since: datetime | None = None,
    until: datetime | None = None,
    types: Sequence[str] = (),
) -> Iterator[list[str]]:
    """Pages of JSON records, oldest first. No lock is held between pages."""
    conditions, values = ["position > ?"], list(types)
    if types:
        conditions.append(f"type IN ({', '.join('?' * len(types))})")
    for condition, moment in (("time >= ?", since), ("time < ?", until)):
        if moment is not None:
            conditions.append(condition)
            values.append(rfc3339(moment))
    query = (
        f"SELECT position, record FROM events WHERE {' AND '.join(conditions)} "
        f"ORDER BY position LIMIT {_PAGE_ROWS}"
    )
    with reading(state_dir) as db:
        after = 0
        while db and (rows := db.execute(query, (after, *values)).fetchall()):
            after = rows[-1][0]
            yield [record for _, record in rows]
