"""Each commit also stores the events that would close the trip, for use after a power cut."""

import logging
import sqlite3

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from edge_fer.events.record import UNREADABLE, Record, Seconds, Seq, decode_record
from edge_fer.store.database import Note

log = logging.getLogger(__name__)


class Ending(Struct, frozen=True):
    """The records that would close the current trip, and whether to publish them."""

    records: list[Raw]
    publish: bool


class LastShown(Struct, frozen=True):
    """The last event that a trip printed while the disk was too full to store it."""

    trip: str
    seq: Seq
    offset_s: Seconds


ENDING: Note[Ending] = Note("ending", Ending)
NO_ENDING = Ending([], False)


def mark_of(record: Record) -> bytes:
    return msgspec.json.encode(LastShown(record.trip, record.seq, record.offset_s))


def interrupted_ending(db: sqlite3.Connection, mark: bytes) -> tuple[list[Record], bool]:
    """The records that close the last trip, if it was cut short, and whether to publish them."""
    ending = ENDING.read(db) or NO_ENDING
    try:
        records = [decode_record(bytes(text)) for text in ending.records]
    except UNREADABLE:
        log.warning("the last trip's closing events are damaged; it stays open in reports")
        return [], False
    if records:
        log.warning("the last trip was interrupted; it is closed at its last checkpoint")
        records = _after_last_shown(records, mark)
    return records, ending.publish


def _after_last_shown(records: list[Record], mark: bytes) -> list[Record]:
    try:
        last = msgspec.json.decode(mark, type=LastShown)
    except UNREADABLE:
        return records
    if last.trip != records[0].trip or last.seq < records[0].seq:
        return records
    return [
        replace(record, seq=seq, offset_s=max(record.offset_s, last.offset_s))
        for seq, record in enumerate(records, last.seq + 1)
    ]
