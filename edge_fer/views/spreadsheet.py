"""Events as CSV, in which text stays text when a spreadsheet opens it."""

import csv
from collections.abc import Iterable
from typing import TextIO

import msgspec

from edge_fer.events.record import Record

# New columns go at the end, for programs that count them.
COLUMNS = (
    *("time", "type", "emotion", "previous", "confidence", "status", "alert", "state", "reason"),
    *("offset_s", "began_s", "device", "trip", "seq", "id", "alert_id", "pose_ready"),
    *("clock_synced", "replay", "models", "schema", "scores"),
    *("cause", "duration_s", "limits", "speed_kmh", "driver_id", "tags"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def cell(value: object) -> object:
    if isinstance(value, dict):
        return msgspec.json.encode(value).decode() if value else None
    if isinstance(value, tuple):
        value = " ".join(value)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def write_csv(records: Iterable[Record], out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(COLUMNS)
    for record in records:
        writer.writerow([cell(getattr(record, column, None)) for column in COLUMNS])
