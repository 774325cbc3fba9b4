"""The store's file, as opened by its one writer: locked, checked, and replaced if damaged."""

import fcntl
import logging
import os
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from edge_fer.store import database
from edge_fer.store.database import FILE_NAME, SQLITE_ERRORS, StoreError
from edge_fer.store.salvage import salvage

log = logging.getLogger(__name__)

Result = TypeVar("Result")

DAMAGED_PREFIX = "damaged-"
_LOCK_NAME = "service.lock"
_UNFINISHED_NAME, _REPLACEMENT_NAME = "unfinished.sqlite", "replacement.sqlite"
_MARK_BYTES = 256
# With less than FULL, a power cut can undo a commit. secure_delete zeroes what is deleted.
_PRAGMAS = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
PRAGMA journal_size_limit = 4194304; PRAGMA cell_size_check = ON;
"""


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


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


class StoreFile:
    """The writer's connection to the SQLite file."""

    def __init__(
        self, state_dir: Path, on_open: Callable[[sqlite3.Connection], None], fleet: bool = False
    ) -> None:
        """`on_open` is called with each new connection, including the one after a salvage."""
        self.path = state_dir / FILE_NAME
        self.db: sqlite3.Connection | None = None
        self.set_aside: str | None = None  # the folder of the last damaged file
        self._on_open = on_open
        self._fleet = fleet
        self._checked = fleet  # A fleet's store is too large to read through at every start.
        self._lock: int | None = None
        self._inodes: list[int | None] = []

    def use(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        """Calls `work` with the connection, opening the file first if needed.

        If the file proves damaged, it is salvaged and `work` is called again. While the disk fails,
        this raises OSError or an SQLite error, and may be called again later.
        """
        try:
            if self.db is not None and self._inodes != self._current_inodes():
                log.error("%s was deleted or replaced; it is being written again", self.path)
                self._take_lock()
                self._replace(self.db.backup)
            db = self.db or self._open()
            if not self._checked:
                database.check_whole(db)
                self._checked = True
            return work(db)
        except SQLITE_ERRORS as error:
            if not database.is_damage(error, self.path):
                raise
            self._salvage(error)
        return work(self._open())

    def suspect(self) -> None:
        """Makes the next `use` check the whole file for damage."""
        self._checked = False

    def read_mark(self) -> bytes:
        return b"" if self._lock is None else os.pread(self._lock, _MARK_BYTES, 0)

    def write_mark(self, text: bytes) -> None:
        """Overwrites a few bytes of the lock file, which works even on a full disk."""
        if self._lock is not None:
            with suppress(OSError):
                os.pwrite(self._lock, text.ljust(_MARK_BYTES), 0)
                os.fdatasync(self._lock)

    def close(self) -> None:
        if self.db is not None:
            # Out of WAL mode, a reader who may not write in the folder can still open the file.
            with suppress(*SQLITE_ERRORS):
                self.db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
        self._disconnect()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _current_inodes(self) -> list[int | None]:
        return [_inode(self.path), _inode(Path(f"{self.path}-wal"))]

    def _take_lock(self) -> None:
        folder = self.path.parent
        if self._lock is not None and os.fstat(self._lock).st_nlink:
            return
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        try:
            deleted, self._lock = self._lock, _lock(folder, os.O_RDWR | os.O_CREAT)
        except BlockingIOError as error:
            raise StoreError(
                f"another edge-fer is using {folder}; stop it, or give another --state-dir"
            ) from error
        if deleted is not None:
            os.close(deleted)

    def _open(self) -> sqlite3.Connection:
        self._take_lock()
        self._finish_replacing()
        if not self.path.exists():
            self.path.touch(0o640)  # SQLite gives its other files the same mode.
        self.db = db = database.connect(self.path, "rw")
        try:
            self._prepare(db)
            self._on_open(db)
        except Exception as error:
            # Closing would fold the log into a damaged file, so that waits until it is moved.
            if isinstance(error, StoreError) or not database.is_damage(error, self.path):
                self._disconnect()
            raise
        self._inodes = self._current_inodes()
        return db

    def _prepare(self, db: sqlite3.Connection) -> None:
        exists = database.format_version(db, self.path)
        if database.is_fleet_store(db):
            if not self._fleet:  # A vehicle's size cap would empty it.
                raise StoreError(f"{self.path} is a collector's store; give another --state-dir")
        elif exists and self._fleet and database.HEALTH.read(db):
            raise StoreError(f"{self.path} is a vehicle's store; give another --state-dir")
        if exists and not self._checked:
            database.check_whole(db)
        self._checked = True
        db.executescript(_PRAGMAS)
        if not exists:
            db.executescript(database.TABLES)
        db.execute("SELECT 1 FROM events LIMIT 1").fetchall()  # The first read makes the log.
        if not self.read_mark():
            self.write_mark(b"")

    def _disconnect(self) -> None:
        if self.db is not None:
            self.db.close()
            self.db = None

    def _salvage(self, error: Exception) -> None:
        def fill(new: sqlite3.Connection) -> tuple[int, int]:
            new.executescript(database.TABLES)
            return salvage(self.path, new) if self.path.exists() else (0, 0)

        try:
            saved, lost = self._replace(fill)
        except Exception:  # There may be no room for the copy. The next use tries again.
            self._disconnect()
            self._checked = self._fleet
            raise
        log.error(
            "%s was damaged (%s); %d events were saved and %d unsent ones lost; the old file is "
            "in %s", self.path, error, saved, lost, self.set_aside,
        )  # fmt: skip

    def _replace(self, fill: Callable[[sqlite3.Connection], Result]) -> Result:
        """A power cut at any point leaves either the old file or a whole replacement."""
        unfinished = self.path.with_name(_UNFINISHED_NAME)
        try:
            self._remove_unfinished()
            unfinished.touch(0o640)
            with closing(database.connect(unfinished, "rw")) as new:
                result = fill(new)
            unfinished.rename(self.path.with_name(_REPLACEMENT_NAME))
        finally:
            self._remove_unfinished()
        self._finish_replacing()
        self._checked = True
        return result

    def _remove_unfinished(self) -> None:
        for path in self.path.parent.glob(f"{_UNFINISHED_NAME}*"):
            path.unlink()

    def _finish_replacing(self) -> None:
        replacement = self.path.with_name(_REPLACEMENT_NAME)
        if not replacement.exists():
            return
        folder = None
        if self.path.exists():
            folder = Path(tempfile.mkdtemp(prefix=DAMAGED_PREFIX, dir=self.path.parent))
            self.set_aside = folder.name
        for path in list(self.path.parent.glob(f"{FILE_NAME}*")):
            if path.name.removeprefix(FILE_NAME) in ("", "-wal", "-shm", "-journal"):
                path.rename(folder / path.name) if folder else path.unlink()
        self._disconnect()
        replacement.rename(self.path)
