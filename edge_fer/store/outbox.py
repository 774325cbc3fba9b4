"""The one writer of the event store. It keeps going through a full, failed or damaged disk."""

import fcntl
import logging
import os
import sqlite3
import tempfile
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from edge_fer.events.record import Record
from edge_fer.store import database
from edge_fer.store.database import LOCAL, SENT, WAITING, Note, StoreError, Value

log = logging.getLogger(__name__)

MAX_IN_MEMORY = 10_000
_LOCK_NAME = "service.lock"
_FILE_SUFFIXES = ("", "-wal", "-shm")
_DROPPED: Note[int] = Note("dropped", int)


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
    """The store's thread appends and commits, while the publisher's reads and marks as sent."""

    def __init__(self, state_dir: Path, max_mb: float, may_use_memory: bool) -> None:
        """With `may_use_memory`, a store that will not open is replaced by one in memory."""
        self._path = state_dir / database.FILE_NAME
        self._max_bytes = max_mb * 1e6
        self._unstored: deque[_Row] = deque()
        self._notes: dict[str, Any] = {}
        self._position = self._committed_through = self._sent_through = 0
        self._waiting_on_disk: int | None = None  # a cached count
        self._mutex = threading.RLock()
        self._sent: set[int] = set()  # accepted by the broker, and not yet marked so on the disk
        self._lock: int | None = None
        self._open_fault: str | None = None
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
            self._open_fault, self._max_bytes = self.fault, min(self._max_bytes, 8e6)
            self._connect(":memory:")

    def append(self, records: Iterable[Record], publish: bool) -> None:
        """Takes records in. They are stored, and may be published, after the next `commit`."""
        delivery = WAITING if publish else LOCAL
        with self._mutex:
            for record in records:
                self._position += 1
                text = msgspec.json.encode(record).decode()
                self._unstored.append(
                    _Row(self._position, record.time, record.type, delivery, text)
                )

    def note(self, note: Note[Value]) -> Value | None:
        with self._mutex:
            return note.read(self._db)

    def set_note(self, note: Note[Value], value: Value) -> None:
        """It is stored by the next `commit`."""
        with self._mutex:
            self._notes[note.name] = value

    def waiting(self, after: int, limit: int) -> list[tuple[int, str]]:
        """The positions and records of the next events to publish."""
        with self._mutex:
            after = max(after, self._sent_through)
            rows = self._query(
                "SELECT position, record FROM events WHERE delivery = ? AND position > ? "
                "ORDER BY position LIMIT ?",
                (WAITING, after, limit),
            )
            in_memory = (  # those whose commit failed
                (row.position, row.record)
                for row in self._unstored
                if row.delivery == WAITING and after < row.position <= self._committed_through
            )
            return rows + list(islice(in_memory, limit - len(rows)))

    @property
    def has_waiting(self) -> bool:
        """It does not wait for the disk: while a commit is under way, the answer is yes."""
        if not self._mutex.acquire(blocking=False):
            return True
        try:
            return bool(self.waiting(0, 1))
        finally:
            self._mutex.release()

    def mark_sent(self, position: int) -> None:
        """Marks only this event: earlier ones that a failed read skipped must stay waiting."""
        with self._mutex:
            self._sent.add(position)
            self._sent_through = position

    def backlog(self) -> int:
        with self._mutex:
            if self._waiting_on_disk is None:
                counts = self._query("SELECT count(*) FROM events WHERE delivery = ?", (WAITING,))
                self._waiting_on_disk = counts[0][0] if counts else None
            in_memory = sum(row.delivery == WAITING for row in self._unstored)
            return max((self._waiting_on_disk or 0) + in_memory - len(self._sent), 0)

    def commit(self) -> None:
        """Writes all that is new in one transaction. On a fault it stays in memory."""
        with self._mutex:
            self._committed_through = self._position
            if not (self._unstored or self._notes or self._sent):
                return
            self._waiting_on_disk = None
            try:
                self._write_or_start_anew()
            except (OSError, sqlite3.Error) as error:
                self._fail(error)
                while len(self._unstored) > MAX_IN_MEMORY:
                    position = self._unstored.popleft().position
                    self.dropped += position not in self._sent
                    self._sent.discard(position)

    def close(self) -> None:
        with self._mutex:
            # Out of WAL mode, a reader who may not write in the folder can still open the file.
            with suppress(sqlite3.Error):
                self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
            self._db.close()
            if self._lock is not None:
                os.close(self._lock)

    def _write_or_start_anew(self) -> None:
        try:
            self._write()
        except (
            sqlite3.OperationalError
        ):  # As for a full disk. It is a DatabaseError, but no damage.
            raise
        except sqlite3.DatabaseError as error:
            self._start_anew(error)
            self._write()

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
        self.dropped = max(self.dropped, _DROPPED.read(db) or 0)

    def _start_anew(self, error: Exception) -> None:
        folder = Path(tempfile.mkdtemp(prefix="damaged-", dir=self._path.parent))
        for ending in _FILE_SUFFIXES:  # Before closing, which would delete the write-ahead log.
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
                self._notes[_DROPPED.name] = self.dropped + dropped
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
        self.fault = self._open_fault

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
