"""A vehicle's writer of the event store. It keeps going through a full, failed or damaged disk."""

import logging
import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from edge_fer.events.record import Record
from edge_fer.store import ending, retention
from edge_fer.store.database import (
    DROPPED,
    LOCAL,
    SENT,
    SQLITE_ERRORS,
    UNSENT,
    WAITING,
    Note,
    StoreError,
    Value,
    field,
)
from edge_fer.store.file import Result, StoreFile

log = logging.getLogger(__name__)

MAX_IN_MEMORY = 10_000
_SET_ASIDE: Note[int] = Note("set_aside", int)
_FAULTS = (OSError, StoreError, *SQLITE_ERRORS)
_BUSY_S = 0.5
_REOPEN_COST = 10  # A file that will not open is tried again after this many times what a try took.


@dataclass(eq=False)
class Entry:
    """One event in the outbox."""

    text: bytes
    delivery: int = WAITING
    position: int | None = None  # None while it is only in memory
    record: Record | None = None  # likewise only while it is in memory


def _new_entry(record: Record, publish: bool) -> Entry:
    return Entry(msgspec.json.encode(record), WAITING if publish else LOCAL, record=record)


class Outbox:
    """A vehicle's event store, and the queue of its events that wait for the broker.

    The store's thread appends and commits. The publisher's thread reads events and marks them as
    sent. A live camera and a replay each see only their own waiting events.
    """

    def __init__(
        self, state_dir: Path, max_mb: float, may_use_memory: bool, replay: bool = False
    ) -> None:
        """With `may_use_memory`, events wait in memory while the store will not open."""
        self.replay = replay
        self._file = StoreFile(state_dir, self._on_open)
        self._max_bytes = max_mb * 1e6
        self._is_ours = f"{field('replay')} IS NOT {int(not replay)}"  # SQL
        self._mutex = threading.RLock()
        # What the next commit writes.
        self._appended: list[Entry] = []
        self._unstored: deque[Entry] = deque()  # those whose commit failed
        self._settled: deque[Entry] = deque()  # The publisher adds to it without the mutex.
        self._deliveries: dict[int, Entry] = {}  # the settled ones that are on the disk
        self._notes: dict[Note[Any], Any] = {}
        self._new_notes: dict[Note[Any], Any] = {}  # likewise set without the mutex
        self._new_counts: Counter[Note[int]] = Counter()
        # What is known of the file.
        self._counts: Counter[Note[int]] = Counter()
        self._last_position = 0
        self._none_waits_through = 0  # a position
        self._waiting_on_disk = 0
        self._others_waiting: int | None = None  # None until it is counted
        self._data_version: int | None = None
        self._was_opened = self._needs_write = False
        self._reopen_s = 0.0
        self.fault: str | None = None  # why the last write failed
        try:
            self._file.use(self._write)
        except StoreError:
            self._file.close()
            raise
        except _FAULTS as error:
            if not may_use_memory:
                self._file.close()
                raise StoreError(
                    f"cannot write in {state_dir} ({error}); check its free space and "
                    "permissions, or give another --state-dir"
                ) from error
            self._fail(error)

    @property
    def dropped(self) -> int:
        """The number of events that were lost before they were sent."""
        return self._counts[DROPPED] + self._new_counts[DROPPED]

    @property
    def events_set_aside(self) -> int:
        return self._counts[_SET_ASIDE] + self._new_counts[_SET_ASIDE]

    @property
    def set_aside(self) -> str | None:
        """The folder that a damaged store was moved to, if there is one."""
        return self._file.set_aside

    def append(self, records: Iterable[Record], publish: bool) -> None:
        """Adds records in memory.

        They are stored, and may be published, after the next `commit`.
        """
        with self._mutex:
            self._appended += (_new_entry(record, publish) for record in records)

    def note(self, note: Note[Value]) -> Value | None:
        with self._mutex:
            return self._read(note.read)

    def set_note(self, note: Note[Value], value: Value) -> None:
        """Sets a note, to be stored by the next `commit`. It never waits for the disk."""
        self._new_notes[note] = value

    def waiting(self, skip: int = 0) -> Entry | None:
        """The oldest event to publish, or the one `skip` places after it, or else the newest.

        It raises TimeoutError rather than wait for a commit that hangs.
        """
        return self._for_publisher(lambda: self._pick(skip))

    def sent_between(self, first: int, last: int) -> Entry | None:
        """The first event in this range of positions that has been sent."""

        def find(db: sqlite3.Connection) -> Entry | None:
            query = (
                "SELECT CAST(record AS BLOB), delivery, position FROM events "
                f"WHERE position BETWEEN ? AND ? AND {self._is_ours} ORDER BY position"
            )
            with closing(db.execute(query, (first, last))) as rows:
                entries = (self._deliveries.get(row[2]) or Entry(*row) for row in rows)
                return next((entry for entry in entries if entry.delivery == SENT), None)

        return self._for_publisher(lambda: self._read(find))

    def mark_sent(self, entry: Entry) -> None:
        entry.delivery = SENT
        self._settled.append(entry)

    def mark_set_aside(self, entry: Entry) -> None:
        """Stops trying to send an event. It stays in the store, where `resend` can find it."""
        entry.delivery = LOCAL
        self._settled.append(entry)

    def backlog(self) -> int:
        with self._mutex:
            self._take_settled()
            in_memory = sum(map(self._waits, chain(self._unstored, self._appended)))
            return max(self._waiting_on_disk - len(self._deliveries), 0) + in_memory

    def commit(self) -> None:
        """Writes everything new in one transaction. If the disk fails, it all stays in memory."""
        with self._mutex:
            newest = self._appended[-1].record if self._appended else None
            self._unstored += self._appended
            self._appended = []
            self._take_settled()
            # After the settled events, so that a note about one is never stored later than it.
            while self._new_notes:
                self._notes.update([self._new_notes.popitem()])
            if self._file.db is not None or time.monotonic() >= self._reopen_s:
                self._attempt(self._write)
            if self._unstored and newest is not None and self._was_opened:
                self._file.write_mark(ending.mark_of(newest))
            while len(self._unstored) > MAX_IN_MEMORY:
                self._new_counts[DROPPED] += self._unstored.popleft().delivery != SENT

    def expire(self, before: datetime) -> None:
        with self._mutex:
            if self.fault is None:
                self._attempt(lambda db: retention.expire(db, self._file.path.parent, before))
                self._needs_write = True

    def close(self) -> None:
        with self._mutex:
            self.commit()
            self._reopen_s = float("inf")
            self._file.close()

    def _on_open(self, db: sqlite3.Connection) -> None:
        for note in (DROPPED, _SET_ASIDE):
            self._counts[note] = max(self._counts[note], note.read(db) or 0)
        self._data_version, self._needs_write = None, True
        if not self._was_opened:
            records, publish = ending.interrupted_ending(db, self._file.read_mark())
            self._unstored.extendleft(_new_entry(record, publish) for record in reversed(records))
            self._notes.setdefault(ending.ENDING, ending.NO_ENDING)
            self._was_opened = True

    def _attempt(self, work: Callable[[sqlite3.Connection], None]) -> None:
        began_s = time.monotonic()
        try:
            self._file.use(work)
        except _FAULTS as error:
            self._fail(error)
            self._reopen_s = began_s + _REOPEN_COST * (time.monotonic() - began_s)

    def _write(self, db: sqlite3.Connection) -> None:
        (data_version,) = db.execute("PRAGMA data_version").fetchone()
        is_new_file = self._data_version is None
        if data_version != self._data_version:  # `erase` or `resend` has changed it.
            self._none_waits_through, self._others_waiting, self._needs_write = 0, None, True
        pending = (self._unstored, self._deliveries, self._notes, +self._new_counts)
        if not (self._needs_write or any(pending)):
            return
        self._needs_write = True
        entries = list(self._unstored)
        with db:
            db.execute("BEGIN IMMEDIATE")
            first = self._insert(db, entries)
            marked = db.executemany(
                "UPDATE events SET delivery = ? "
                "WHERE position = ? AND coalesce(CAST(record AS BLOB), x'') = ?",
                [(e.delivery, e.position, e.text) for e in self._deliveries.values()],
            ).rowcount
            if marked < len(self._deliveries):  # A salvage gave their positions to other events.
                self._none_waits_through = 0
            trimmed, dropped = retention.trim(
                db, self._max_bytes, self._is_ours if self.replay else "1"
            )
            counts = self._counts + self._new_counts + Counter({DROPPED: dropped})
            waiting = self._count_waiting(db, recount=bool(trimmed))
            unsent = _count(db, f"delivery > {SENT}")
            for note, value in (*self._notes.items(), *counts.items(), (UNSENT, unsent)):
                note.write(db, value)
        if dropped:
            log.warning(
                "the store is full: %d unsent events were dropped; raise store.max_mb", dropped
            )
        for position, entry in enumerate(entries, first):
            self._last_position, entry.position, entry.record = position, position, None
        self._notes.clear()
        self._unstored.clear()
        self._deliveries.clear()
        self._counts, self._new_counts, self._waiting_on_disk = counts, Counter(), waiting
        self._data_version, self._needs_write, self.fault = data_version, False, None
        if is_new_file:
            retention.shrink(db, self._max_bytes)

    def _insert(self, db: sqlite3.Connection, entries: list[Entry]) -> int:
        """Returns the first one's position."""
        (last,) = db.execute("SELECT max(position) FROM events").fetchone()
        first = max(last or 0, self._last_position, self._none_waits_through) + 1
        rows = [
            (position, entry.record.time, entry.record.type, entry.delivery, entry.text.decode())
            for position, entry in enumerate(entries, first)
            if entry.record is not None
        ]
        db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
        if any(entry.record and entry.record.replay != self.replay for entry in entries):
            self._others_waiting = None
        return first

    def _count_waiting(self, db: sqlite3.Connection, recount: bool) -> int:
        """Telling the two kinds apart means reading each record, so that is seldom done."""
        if self._others_waiting is None or (recount and self._others_waiting):
            self._others_waiting = _count(db, f"delivery = {WAITING} AND NOT {self._is_ours}")
        return _count(db, f"delivery = {WAITING}") - self._others_waiting

    def _take_settled(self) -> None:
        while self._settled:
            entry = self._settled.popleft()
            self._new_counts[_SET_ASIDE] += entry.delivery == LOCAL
            if entry.position is not None:
                self._deliveries[entry.position] = entry

    def _waits(self, entry: Entry) -> bool:
        is_ours = entry.record is not None and entry.record.replay == self.replay
        return is_ours and entry.delivery == WAITING

    def _for_publisher(self, find: Callable[[], Entry | None]) -> Entry | None:
        if not self._mutex.acquire(timeout=_BUSY_S):
            raise TimeoutError
        try:
            self._take_settled()
            return find()
        finally:
            self._mutex.release()

    def _pick(self, skip: int) -> Entry | None:
        def pick(on_disk: Iterable[Entry]) -> Entry | None:
            entries = chain(on_disk, filter(self._waits, self._unstored))
            return next(iter(deque(islice(entries, skip + 1), maxlen=1)), None)

        return self._read(lambda db: pick(self._waiting_entries(db))) or pick(())

    def _waiting_entries(self, db: sqlite3.Connection) -> Iterator[Entry]:
        query = (
            f"SELECT position, CAST(record AS BLOB), {self._is_ours} FROM events "
            f"WHERE delivery = {WAITING} AND position > ? ORDER BY position"
        )
        found_one = False
        with closing(db.execute(query, (self._none_waits_through,))) as rows:
            for position, text, is_ours in rows:
                if is_ours and position not in self._deliveries:
                    found_one = True
                    yield Entry(text or b"", WAITING, position)
                elif not found_one:
                    self._none_waits_through = position

    def _read(self, read: Callable[[sqlite3.Connection], Result]) -> Result | None:
        """None if the file cannot be read. Damage that turns up here is mended by `commit`."""
        try:
            return None if self._file.db is None else read(self._file.db)
        except SQLITE_ERRORS as error:
            self._file.suspect()
            self._needs_write = True
            self._fail(error)
            return None

    def _fail(self, error: Exception) -> None:
        if self.fault is None:
            path = self._file.path
            log.error("cannot use %s (%s); events stay in memory; check the disk", path, error)
        self.fault = str(error)


def _count(db: sqlite3.Connection, condition: str) -> int:
    return db.execute(f"SELECT count(*) FROM events WHERE {condition}").fetchone()[0]
