"""An event's record: one JSON object, the same on standard output, in the store and on MQTT.

Records outlive the release that wrote them. So a field that was added later has a default, and
names such as `alert` are plain strings, which can hold a value that this release does not know.
"""

from datetime import datetime, timezone
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

SCHEMA = 1

# Limits far beyond any real trip, so that a damaged number cannot overflow a date or a column.
Seconds = Annotated[float, Meta(ge=-1e9, le=1e9)]
Seq = Annotated[int, Meta(ge=1, le=2**53)]
Moment = Annotated[datetime, Meta(tz=True)]
YEARS = range(1900, 9000)

# What decoding raises for text that is not a record.
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class Record(Struct, frozen=True, kw_only=True):
    """An event as it is stored and sent, with its ids and time.

    See docs/events.md for each field.
    """

    schema: int = SCHEMA
    id: str
    device: str
    trip: str
    seq: Seq
    time: str
    clock_synced: bool
    replay: bool
    models: str
    type: str
    offset_s: Seconds
    began_s: Seconds
    speed_kmh: float | None = None
    driver_id: str | None = None
    tags: dict[str, str] = {}


class EmotionRecord(Record, frozen=True, kw_only=True):
    """The record of an `EmotionEvent`."""

    emotion: str
    previous: str | None
    confidence: float
    scores: dict[str, float]


class StatusRecord(Record, frozen=True, kw_only=True):
    """The record of a `StatusEvent`."""

    status: str
    reason: str | None
    pose_ready: bool
    limits: tuple[str, ...] = ()


class AlertRecord(Record, frozen=True, kw_only=True):
    """The record of an `AlertEvent`."""

    alert: str
    state: str
    alert_id: str
    reason: str | None
    cause: str | None = None
    duration_s: Seconds | None = None


RECORD_TYPES: dict[str, type[Record]] = {
    "emotion": EmotionRecord,
    "status": StatusRecord,
    "alert": AlertRecord,
}


class _Head(Struct):
    type: str
    time: Moment


def decode_record(text: str | bytes) -> Record:
    """Decodes JSON. Unknown fields are ignored, and an unknown type gives a plain `Record`."""
    if isinstance(text, bytes):
        text = text.decode()  # msgspec does not check the fields that it skips.
    head = msgspec.json.decode(text, type=_Head)
    if head.time.year not in YEARS:
        raise msgspec.ValidationError(f"the year {head.time.year} is out of range")
    return msgspec.json.decode(text, type=RECORD_TYPES.get(head.type, Record))


def readable_record(text: str | bytes) -> Record | None:
    try:
        return decode_record(text)
    except UNREADABLE:
        return None


def moment_of(time: str) -> datetime:
    return msgspec.convert(time, Moment)


def rfc3339(moment: datetime) -> str:
    """Formats a time. The result always has the same length, so that times sort as text."""
    in_utc = moment.astimezone(timezone.utc)
    return in_utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")
