"""The event store's file format, and opening it to read. Readers never hold up the service."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from edge_fer.errors import EdgeFerError
from edge_fer.events.health import Health
from edge_fer.events.record import UNREADABLE

Value = TypeVar("Value")

FILE_NAME = "events.sqlite"
FORMAT_VERSION = 1

# An event's `delivery`, in the order in which the size cap drops them.
SENT, LOCAL, WAITING = 0, 1, 2  # An event that was set aside becomes LOCAL.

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


# SQLite's message may quote a damaged schema, and a damaged length may ask for gigabytes.
SQLITE_ERRORS = (sqlite3.Error, UnicodeError, MemoryError)
# Python 3.10 gives no error codes, so the faults that are not the file's are told by their words.
_NOT_DAMAGE = ("is full", "disk I/O error", "locked", "locking", "unable to open", "interrupted")


class StoreError(EdgeFerError):
    """The event store cannot be used."""


def is_damage(error: Exception, path: Path) -> bool:
    """Whether the file's content is at fault, and not the disk, a lock or a permission."""
    if isinstance(error, OSError):
        return False
    if "readonly" in str(error):  # A damaged header can say that the file is read-only.
        files = (path.parent, *path.parent.glob(f"{path.name}*"))
        return all(os.access(file, os.W_OK) for file in files)
    return not any(words in str(error) for words in _NOT_DAMAGE)


def field(name: str) -> str:
    """SQL for one field of an event's record. It is NULL where the record is damaged."""
    return f"(CASE WHEN json_valid(record) THEN json_extract(record, '$.{name}') END)"


def connect(path: Path, mode: str, timeout_s: float = 1) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    db = sqlite3.connect(uri, uri=True, timeout=timeout_s, check_same_thread=False)
    db.text_factory = bytes  # Damaged text must fail in its own row, not in the whole query.
    return db


def has_table(db: sqlite3.Connection, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchall())


def is_fleet_store(db: sqlite3.Connection) -> bool:
    """Whether this is a collector's store, which adds the tables of fleet/store.py."""
    return has_table(db, "vehicles")


def format_version(db: sqlite3.Connection, path: Path) -> int:
    """Returns the store's format number, or 0 for a file that has no tables yet."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version == 0:
        if not has_table(db, "events"):
            return 0
        (version,) = db.execute("PRAGMA user_version").fetchone()  # It may have just been made.
    if version == FORMAT_VERSION:
        return version
    # A later format repeats its number in a note, so that a flipped bit is not taken for one.
    one_bit_off = ((version ^ FORMAT_VERSION) & 0xFFFFFFFF).bit_count() == 1
    if version < FORMAT_VERSION or (one_bit_off and _FORMAT.read(db) != version):
        raise sqlite3.DatabaseError("its format number is wrong")
    raise StoreError(
        f"{path} has format {version}, newer than the {FORMAT_VERSION} that this edge-fer "
        "reads; upgrade edge-fer"
    )


def _layout(db: sqlite3.Connection) -> list[Any]:
    pragmas = ("table_info(events)", "table_info(notes)", "index_info(events_by_delivery)")
    return [db.execute(f"PRAGMA {pragma}").fetchall() for pragma in pragmas]


def check_whole(db: sqlite3.Connection) -> None:
    """Reads the whole file and its index to find damage, which merely opening it does not show."""
    if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != b"ok":
        raise sqlite3.DatabaseError(" ".join(verdict.decode(errors="replace").split()))
    with closing(sqlite3.connect(":memory:")) as model:
        model.text_factory = bytes
        model.executescript(TABLES)
        if _layout(db) != _layout(model):
            raise sqlite3.DatabaseError("its tables are not an event store's")


@dataclass(frozen=True)
class Note(Generic[Value]):
    """A row of the `notes` table: its name, and the type of its value."""

    name: str
    type: Any

    def read(self, db: sqlite3.Connection) -> Value | None:
        """Returns the note's value, or None if it is missing or damaged."""
        query = "SELECT CAST(value AS BLOB) FROM notes WHERE name = ?"
        row = db.execute(query, (self.name,)).fetchone()
        try:
            return None if row is None else msgspec.json.decode(row[0] or b"", type=self.type)
        except UNREADABLE:
            return None

    def write(self, db: sqlite3.Connection, value: Value) -> None:
        text = msgspec.json.encode(value).decode()
        db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (self.name, text))

    def delete(self, db: sqlite3.Connection) -> None:
        db.execute("DELETE FROM notes WHERE name = ?", (self.name,))


_FORMAT: Note[int] = Note("format", int)
HEALTH: Note[Health] = Note("health", Health)  # for `doctor`, and a report on a running trip
DROPPED: Note[int] = Note("dropped", int)  # events that were lost before they were sent
UNSENT: Note[int] = Note("unsent", int)  # how many there are, to count those that damage takes


@contextmanager
def opened(state_dir: Path, mode: str) -> Iterator[sqlite3.Connection | None]:
    """Opens the store, even while it is being written. Gives None if there is no store yet."""
    path = state_dir.absolute() / FILE_NAME
    try:
        if not path.exists():
            yield None
            return
        with closing(connect(path, mode, timeout_s=10)) as db:
            yield db if format_version(db, path) else None
    except UnicodeEncodeError:  # of the caller's own text
        raise
    except (*SQLITE_ERRORS, PermissionError) as error:
        if is_damage(error, path):
            raise StoreError(
                f"{path} is damaged ({error}); the next `edge-fer run` or `collect` salvages it"
            ) from error
        denied = isinstance(error, PermissionError) or "open" in str(error) or "only" in str(error)
        fix = "join the group that owns it, or use sudo" if denied else "check the disk, and retry"
        verb = "read" if mode == "ro" else "change"
        raise StoreError(f"cannot {verb} {path} ({error}); {fix}") from error


def reading(state_dir: Path) -> AbstractContextManager[sqlite3.Connection | None]:
    return opened(state_dir, "ro")
