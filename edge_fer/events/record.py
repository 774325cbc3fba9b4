"""An event's record: one JSON object, the same on standard output, in the store and on MQTT.

Records outlive the release that wrote them. So a field that was added later has a default, and
names such as `alert` are plain strings, which can hold a value that this release does not know.
"""

from datetime import datetime, timezone

import msgspec
from msgspec import Struct

SCHEMA = 1


class Record(Struct, frozen=True, kw_only=True):
    """The fields of every event. docs/events.md describes each."""

    schema: int = SCHEMA
    id: str
    device: str
    trip: str
    seq: int
    time: str
    clock_synced: bool
    replay: bool
    models: str
    type: str
    offset_s: float
    began_s: float
    speed_kmh: float | None = None
    driver_id: str | None = None
    tags: dict[str, str] = {}


class EmotionRecord(Record, frozen=True, kw_only=True):
    emotion: str
    previous: str | None
    confidence: float
    scores: dict[str, float]


class StatusRecord(Record, frozen=True, kw_only=True):
    status: str
    reason: str | None
    pose_ready: bool
    limits: tuple[str, ...] = ()


class AlertRecord(Record, frozen=True, kw_only=True):
    alert: str
    state: str
    alert_id: str
    reason: str | None
    cause: str | None = None
    duration_s: float | None = None


RECORD_TYPES: dict[str, type[Record]] = {
    "emotion": EmotionRecord,
    "status": StatusRecord,
    "alert": AlertRecord,
}


class _TypeOnly(Struct):
    type: str


def decode_record(text: str | bytes | msgspec.Raw) -> Record:
    """Unknown fields are ignored, and an unknown type gives a plain `Record`."""
    name = msgspec.json.decode(text, type=_TypeOnly).type
    return msgspec.json.decode(text, type=RECORD_TYPES.get(name, Record))


def rfc3339(moment: datetime) -> str:
    """Always the same length, so that times sort as text."""
    in_utc = moment.astimezone(timezone.utc)
    return in_utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")
