"""The one writer of the event store. It keeps going through a full, failed or damaged disk."""

import fcntl
import logging
import os
import sqlite3
import tempfile
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from edge_fer.events.record import Record
from edge_fer.store import database
from edge_fer.store.database import LOCAL, SENT, WAITING, StoreError

log = logging.getLogger(__name__)

MAX_IN_MEMORY = 10_000
_LOCK_NAME = "service.lock"
_COMPANIONS = ("", "-wal", "-shm")


class _Row(NamedTuple):
    position: int
    time: str
    type: str
    delivery: int
    record: str


def _lock(state_dir: Path, mode: int) -> int:
    """Raises BlockingIOError if a service holds it. The kernel frees it however that one ends."""
    descriptor = os.open(state_dir / _LOCK_NAME, mode, 0o640)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def is_in_use(state_dir: Path) -> bool:
    try:
        os.close(_lock(state_dir, os.O_RDONLY))
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class Outbox:
    """For one thread at a time."""

    def __init__(self, state_dir: Path, max_mb: float, may_use_memory: bool) -> None:
        """With `may_use_memory`, a store that will not open is replaced by one in memory."""
        self._path = state_dir / database.FILE_NAME
        self._max_bytes = max_mb * 1e6
        self._unstored: deque[_Row] = deque()
        self._notes: dict[str, Any] = {}
        self._position = self._sent_through = 0
        self._sent: set[int] = set()  # accepted by the broker, and not yet marked so on the disk
        self._lock: int | None = None
        self._unopened: str | None = None
        self.fault: str | None = None  # why the last write failed
        self.set_aside: str | None = None  # the name of a damaged file
        self.dropped = 0  # events that were lost before they were sent
        try:
            state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
            self._lock = _lock(state_dir, os.O_RDWR | os.O_CREAT)
            self._open()
        except BlockingIOError as error:
            raise StoreError(
                f"another edge-fer is using {state_dir}; stop it, or give another --state-dir"
            ) from error
        except (OSError, sqlite3.OperationalError) as error:
            if not may_use_memory:
                raise StoreError(
                    f"cannot write in {state_dir} ({error}); free some space, or give another "
                    "--state-dir"
                ) from error
            self._fail(error)
            self._unopened, self._max_bytes = self.fault, min(self._max_bytes, 8e6)
            self._connect(":memory:")

    def append(self, records: Iterable[Record], publish: bool) -> None:
        """Takes records in. They are on the disk after the next `commit`."""
        for record in records:
            self._position += 1
            text = msgspec.json.encode(record).decode()
            delivery = WAITING if publish else LOCAL
            self._unstored.append(
                _Row(self._position, record["time"], record["type"], delivery, text)
            )

    def note(self, name: str) -> Any:
        return database.note(self._db, name)

    def set_note(self, name: str, value: Any) -> None:
        self._notes[name] = value

    def waiting(self, after: int, limit: int) -> list[tuple[int, str]]:
        """The positions and records of the next events to publish."""
        after = max(after, self._sent_through)
        rows = self._query(
            "SELECT position, record FROM events WHERE delivery = ? AND position > ? "
            "ORDER BY position LIMIT ?",
            (WAITING, after, limit),
        )
        in_memory = (
            (row.position, row.record)
            for row in self._unstored
            if row.delivery == WAITING and row.position > after
        )
        return rows + list(islice(in_memory, limit - len(rows)))

    def mark_sent(self, position: int) -> None:
        """One by one: events that a failing disk hid from `waiting` must stay waiting."""
        self._sent.add(position)
        self._sent_through = position

    def backlog(self) -> int:
        counts = self._query("SELECT count(*) FROM events WHERE delivery = ?", (WAITING,))
        in_memory = sum(row.delivery == WAITING for row in self._unstored)
        return max(sum(count for (count,) in counts) + in_memory - len(self._sent), 0)

    def commit(self) -> None:
        """Writes all that is new in one transaction. On a fault it stays in memory."""
        if not (self._unstored or self._notes or self._sent):
            return
        try:
            try:
                self._write()
            except sqlite3.OperationalError:  # A full disk is a DatabaseError too.
                raise
            except sqlite3.DatabaseError as error:
                self._start_anew(error)
                self._write()
        except (OSError, sqlite3.Error) as error:
            self._fail(error)
            while len(self._unstored) > MAX_IN_MEMORY:
                position = self._unstored.popleft().position
                self.dropped += position not in self._sent
                self._sent.discard(position)

    def close(self) -> None:
        # Out of WAL mode, a reader who may not write in the folder can still open the file.
        with suppress(sqlite3.Error):
            self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
        self._db.close()
        if self._lock is not None:
            os.close(self._lock)

    def _open(self) -> None:
        try:
            self._connect(self._path)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            self._start_anew(error)

    def _connect(self, path: Path | str) -> None:
        if isinstance(path, Path) and not path.exists():
            path.touch(0o640)  # SQLite gives its other files the same mode.
        self._db = db = sqlite3.connect(path, timeout=1, check_same_thread=False)
        is_new = not database.format_version(db, self._path)
        database.check_whole(db)
        # With less than FULL, a power cut can undo a commit.
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        if is_new:
            db.executescript(database.TABLES)
        (last,) = db.execute("SELECT max(position) FROM events").fetchone()
        self._position = max(self._position, last or 0)
        self.dropped = max(self.dropped, self.note("dropped") or 0)

    def _start_anew(self, error: Exception) -> None:
        folder = Path(tempfile.mkdtemp(prefix="damaged-", dir=self._path.parent))
        for ending in _COMPANIONS:  # Before closing, which would delete the log.
            with suppress(FileNotFoundError):
                Path(f"{self._path}{ending}").rename(folder / f"{database.FILE_NAME}{ending}")
        self._db.close()
        self.set_aside = folder.name
        log.error("%s is damaged (%s); it is now in %s, and a new one is started",
                  self._path, error, folder)  # fmt: skip
        self._connect(self._path)

    def _write(self) -> None:
        with self._db as db:
            db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", self._unstored)
            db.executemany(
                "UPDATE events SET delivery = ? WHERE position = ?",
                [(SENT, position) for position in self._sent],
            )
            if dropped := self._trim():
                self._notes["dropped"] = self.dropped + dropped
            db.executemany(
                "INSERT OR REPLACE INTO notes VALUES (?, ?)",
                [
                    (name, msgspec.json.encode(value).decode())
                    for name, value in self._notes.items()
                ],
            )
        if dropped:
            log.warning("the store is full: %d unsent events dropped; raise store.max_mb", dropped)
        self.dropped += dropped
        self._unstored.clear()
        self._notes.clear()
        self._sent.clear()
        self.fault = self._unopened

    def _trim(self) -> int:
        """Drops the oldest events down to the cap, and returns how many had not been sent."""
        size = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        oldest = "SELECT position FROM events WHERE delivery = ? ORDER BY position LIMIT 50"
        unsent = 0
        for delivery in (SENT, LOCAL, WAITING):
            while self._db.execute(size).fetchone()[0] > self._max_bytes:
                delete = f"DELETE FROM events WHERE position IN ({oldest})"
                if not (count := self._db.execute(delete, (delivery,)).rowcount):
                    break
                unsent += count * (delivery != SENT)
        return unsent

    def _query(self, query: str, values: tuple[int, ...]) -> list[Any]:
        try:
            return self._db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            self._fail(error)
            return []

    def _fail(self, error: Exception) -> None:
        if self.fault is None:
            log.error(
                "cannot use %s (%s); events stay in memory; check the disk", self._path, error
            )
        self.fault = str(error)
