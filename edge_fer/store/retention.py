"""The limits on what a store keeps: its size, and the age of its events."""

import shutil
import sqlite3
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from edge_fer.events.record import rfc3339
from edge_fer.store.database import LOCAL, SENT, WAITING, field
from edge_fer.store.file import DAMAGED_PREFIX

EXPIRE_EVERY_S = 3600.0
_SLACK = 1.25  # A file is rewritten only when it is this much larger than its cap.


def _bytes(db: sqlite3.Connection, pages: str) -> int:
    query = (
        f"SELECT ({pages}) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    return db.execute(query).fetchone()[0]


def trim(db: sqlite3.Connection, max_bytes: float, may_drop_waiting: str) -> tuple[int, int]:
    """Drops the oldest events down to the cap. Returns how many, and how many were unsent."""
    total = unsent = 0
    for delivery, condition in ((SENT, "1"), (LOCAL, "1"), (WAITING, may_drop_waiting)):
        delete = (
            "DELETE FROM events WHERE position IN (SELECT position FROM events "
            f"WHERE delivery = {delivery} AND {condition} ORDER BY position LIMIT 50)"
        )
        while _bytes(db, "page_count - freelist_count") > max_bytes:
            if not (count := db.execute(delete).rowcount):
                break
            total += count
            unsent += count * (delivery != SENT)
    return total, unsent


def shrink(db: sqlite3.Connection, max_bytes: float) -> None:
    """Gives back the space of a file that grew under a higher cap."""
    if _bytes(db, "page_count") > _SLACK * max_bytes and _bytes(db, "freelist_count"):
        with suppress(sqlite3.OperationalError):  # It needs free space. The next start retries.
            db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


def expire(db: sqlite3.Connection, state_dir: Path, before: datetime) -> None:
    """Deletes the events from before this time, except those that still wait for the broker.

    A time from a clock that had not been set means nothing. Such an event goes once a later event
    of its device, with a true time, is old enough.
    """
    synced, device = f"{field('clock_synced')} IS 1", field("device")
    old = f"time < :before AND {synced}"
    values = {"before": rfc3339(before)}
    with db:
        deleted = db.execute(
            "DELETE FROM events WHERE position IN ("
            f" WITH aged AS (SELECT {device} AS name, max(position) AS last"
            f"  FROM events WHERE {old} GROUP BY 1)"
            " SELECT position FROM events LEFT JOIN aged"
            f" ON name = {device} WHERE position <= (SELECT max(last) FROM aged)"
            f" AND delivery != {WAITING} AND ({old} OR (NOT {synced} AND position < last)))",
            values,
        ).rowcount
    if deleted:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    for folder in state_dir.glob(f"{DAMAGED_PREFIX}*"):
        # Its own date may come from an unset clock, so it goes only beside events that are old.
        if deleted and folder.stat().st_mtime < before.timestamp():
            shutil.rmtree(folder, ignore_errors=True)
