"""Copies what can still be read of a damaged store into a new one."""

import io
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median_low

from edge_fer.events.record import readable_record
from edge_fer.store.database import DROPPED, LOCAL, SENT, UNSENT, WAITING
from edge_fer.store.pages import Pages

_RECENT_ROWS = 100


def salvage(path: Path, new: sqlite3.Connection) -> tuple[int, int]:
    """Copies the readable events.

    Returns how many were saved, and how many unsent ones were lost.
    """
    log_path = Path(f"{path}-wal")
    with ExitStack() as files:
        log = files.enter_context(log_path.open("rb")) if log_path.exists() else io.BytesIO()
        pages = Pages(files.enter_context(path.open("rb")), log)
        unsent = _unsent_in_index(pages)
        with new:
            _copy_notes(pages, new)
            new.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", _events(pages, unsent))
            saved, saved_unsent = new.execute(
                f"SELECT count(*), total(delivery != {SENT}) FROM events"
            ).fetchone()
            lost = max(max(len(unsent), UNSENT.read(new) or 0) - int(saved_unsent), 0)
            DROPPED.write(new, (DROPPED.read(new) or 0) + lost)
            UNSENT.write(new, int(saved_unsent))
    return saved, lost


def _unsent_in_index(pages: Pages) -> dict[int, int]:
    """The index is a second copy of each event's delivery, by position."""
    unsent = {}
    for number in pages.numbers():
        for entry in pages.index_entries(number):
            match entry:
                case [int(delivery), int(position)] if delivery in (LOCAL, WAITING):
                    unsent[position] = delivery
    return unsent


def _copy_notes(pages: Pages, new: sqlite3.Connection) -> None:
    for number in pages.numbers():
        for _, values in pages.table_rows(number):
            match values:
                case [bytes(name), bytes(value)]:
                    with suppress(UnicodeError):
                        row = (name.decode(), value.decode())
                        new.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", row)


def _events(pages: Pages, unsent: dict[int, int]) -> Iterator[tuple[str, str, int, str]]:
    # Pages are ordered by their middle row, so that one damaged position moves nothing.
    middles = {}
    for number in pages.numbers():
        if positions := [position for position, _ in pages.table_rows(number)]:
            middles[number] = median_low(positions)
    recent: deque[bytes] = deque(maxlen=_RECENT_ROWS)  # A freed page may hold a second copy.
    for number in sorted(middles, key=middles.__getitem__):
        for position, values in pages.table_rows(number):
            match values:
                case [_, _, _, stated, bytes(text)] if text not in recent:
                    if (record := readable_record(text)) is None:
                        continue
                    recent.append(text)
                    # Where the two copies differ, sending twice is better than never.
                    if WAITING in (stated, unsent.get(position)):
                        delivery = WAITING
                    else:
                        delivery = SENT if stated == SENT else LOCAL
                    yield record.time, record.type, delivery, text.decode()
