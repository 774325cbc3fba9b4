"""Puts stored events back in the outbox, even while the service runs."""

from pathlib import Path

from edge_fer.events.record import readable_record
from edge_fer.store import database
from edge_fer.store.database import LOCAL, WAITING, StoreError
from edge_fer.store.history import Selection, rows_of


def resend(state_dir: Path, selection: Selection, only_unsent: bool) -> int:
    """Marks the selected events as waiting for the broker, and returns how many there are."""
    with database.opened(state_dir, "rw") as db:
        if db is None:
            return 0
        if database.is_fleet_store(db):
            raise StoreError(f"{state_dir} holds a collector's store; run `resend` on the vehicle")
        positions = [
            row.position
            for row in rows_of(db, selection)
            if (row.delivery == LOCAL or not only_unsent) and readable_record(row.text)
        ]
        with db:
            update = f"UPDATE events SET delivery = {WAITING} WHERE position = ?"
            db.executemany(update, zip(positions))
    return len(positions)
