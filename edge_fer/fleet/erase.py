"""Erases events from a vehicle's or a collector's store, even while that is being written."""

import mmap
import shutil
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge_fer.events.record import Record, moment_of, readable_record, rfc3339
from edge_fer.fleet.store import forget_empty_trips
from edge_fer.service.notes import RESTING_POSE
from edge_fer.store import database
from edge_fer.store.database import HEALTH, UNSENT, WAITING, StoreError
from edge_fer.store.ending import ENDING, Ending
from edge_fer.store.file import DAMAGED_PREFIX
from edge_fer.store.history import Selection, rows_of

TripKey = tuple[str, str]  # the device and the trip


class Erased(NamedTuple):
    """What was erased: how many events, how many of them unsent, and which damaged stores."""

    events: int
    unsent: int  # how many of those still waited for the broker
    folders: list[str]  # of damaged files


@dataclass
class _Matcher:
    selection: Selection
    began: dict[TripKey, datetime]  # for the trips whose clock was set at some point

    def in_period(self, time: str) -> bool:
        since, until = self.selection.since, self.selection.until
        return (not since or time >= rfc3339(since)) and (not until or time < rfc3339(until))

    def record(self, record: Record) -> bool:
        devices, drivers = self.selection.devices, self.selection.drivers
        if (devices and record.device not in devices) or (
            drivers and record.driver_id not in drivers
        ):
            return False
        began = None if record.clock_synced else self.began.get((record.device, record.trip))
        moment = began + timedelta(seconds=record.offset_s) if began else moment_of(record.time)
        return self.in_period(rfc3339(moment))

    def names_in(self, damaged: bytes | mmap.mmap) -> bool:
        """Whether damaged data mentions the selected names.

        If so, it is erased without decoding.
        """
        return all(
            any(damaged.find(msgspec.json.encode(name)) >= 0 for name in names)
            for names in (self.selection.devices, self.selection.drivers)
            if names
        )


def _trip_starts(db: sqlite3.Connection) -> dict[TripKey, datetime]:
    records = (readable_record(row.text) for row in rows_of(db))
    return {
        (record.device, record.trip): moment_of(record.time) - timedelta(seconds=record.offset_s)
        for record in records
        if record and record.clock_synced and not record.replay
    }


def _damaged_folders(state_dir: Path, matcher: _Matcher) -> Iterator[Path]:
    """A damaged file cannot be edited, so it goes whole if it may hold any of the events."""
    for folder in sorted(state_dir.glob(f"{DAMAGED_PREFIX}*")):
        for path in folder.iterdir():
            if path.is_file() and path.stat().st_size:
                with (
                    path.open("rb") as file,
                    mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
                ):
                    if matcher.names_in(content):
                        yield folder
                        break


def _erase_notes(db: sqlite3.Connection, matcher: _Matcher, erased_any: bool) -> None:
    if (ending := ENDING.read(db)) is not None:
        records = ((text, readable_record(bytes(text))) for text in ending.records)
        kept = [text for text, record in records if record and not matcher.record(record)]
        ENDING.write(db, Ending(kept, ending.publish))
    else:
        ENDING.delete(db)
    for note in (HEALTH, UNSENT, RESTING_POSE) if erased_any else ():
        note.delete(db)


def _erase_health(db: sqlite3.Connection, matcher: _Matcher) -> None:
    devices = matcher.selection.devices
    for device, time in db.execute("SELECT device, time FROM vehicles").fetchall():
        if (not devices or device.decode() in devices) and matcher.in_period(time.decode()):
            db.execute("DELETE FROM vehicles WHERE device = ?", (device.decode(),))
            if not (matcher.selection.since or matcher.selection.until):
                db.execute("DELETE FROM runs WHERE device = ?", (device.decode(),))


def _overwrite(db: sqlite3.Connection, state_dir: Path) -> None:
    """Deleted rows linger in free pages and in the log until both are written anew."""
    try:
        db.execute("VACUUM")
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise sqlite3.OperationalError("another program is reading it")
    except sqlite3.OperationalError as error:
        raise StoreError(
            f"the events are deleted, but their bytes may remain in {state_dir} ({error}); fix "
            "that, and run this again"
        ) from error


def erase(state_dir: Path, selection: Selection, dry_run: bool = False) -> Erased:
    """Erases each event that matches all of the selection: its devices, drivers and period."""
    matcher = _Matcher(selection, {})
    positions, unsent = [], 0
    touched: set[TripKey] = set()
    remaining: set[TripKey] = set()
    with database.opened(state_dir, "ro" if dry_run else "rw") as db:
        if db is not None:
            if selection.since or selection.until:
                matcher.began = _trip_starts(db)
            for position, time, delivery, text in rows_of(db):
                if record := readable_record(text):
                    matches = matcher.record(record)
                    (touched if matches else remaining).add((record.device, record.trip))
                else:
                    matches = matcher.names_in(text) and matcher.in_period(time)
                if matches:
                    positions.append(position)
                    unsent += delivery == WAITING
        if db is not None and not dry_run:
            db.execute("PRAGMA secure_delete = ON")
            with db:
                db.executemany("DELETE FROM events WHERE position = ?", zip(positions))
                _erase_notes(db, matcher, bool(positions))
                if database.is_fleet_store(db):
                    if not selection.drivers:  # Health names no driver.
                        _erase_health(db, matcher)
                    forget_empty_trips(db, touched - remaining)
            _overwrite(db, state_dir)
    folders = list(_damaged_folders(state_dir, matcher))
    for folder in () if dry_run else folders:
        shutil.rmtree(folder)
    return Erased(len(positions), unsent, [folder.name for folder in folders])
