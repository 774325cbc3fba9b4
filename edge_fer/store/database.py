"""The event store's file format, and opening it to read. Readers never hold up the service."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from edge_fer.errors import EdgeFerError

Value = TypeVar("Value")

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


@dataclass(frozen=True)
class Note(Generic[Value]):
    """A row of the `notes` table: its name, and the type of its value."""

    name: str
    type: Any

    def read(self, db: sqlite3.Connection) -> Value | None:
        """None if it is missing or damaged."""
        query = "SELECT CAST(value AS BLOB) FROM notes WHERE name = ?"
        row = db.execute(query, (self.name,)).fetchone()
        try:
            return None if row is None else msgspec.json.decode(row[0], type=self.type)
        except (msgspec.DecodeError, UnicodeError):
            return None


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
