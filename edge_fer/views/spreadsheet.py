"""Events as CSV, in which text stays text when a spreadsheet opens it."""

import csv
from collections.abc import Iterable
from typing import TextIO

import msgspec

from edge_fer.events.record import Record

COLUMNS = (
    *("time", "type", "emotion", "previous", "confidence", "status", "alert", "state", "reason"),
    *("offset_s", "began_s", "device", "trip", "seq", "id", "alert_id", "pose_ready"),
    *("clock_synced", "replay", "models", "schema", "scores"),
)
_FROM_USERS = ("emotion", "previous", "device", "models")
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_csv(records: Iterable[Record], out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(COLUMNS)
    for record in records:
        for column in _FROM_USERS:
            text = record.get(column)
            if text and text.lstrip().startswith(_FORMULA_STARTS):
                record[column] = f"'{text}"
        if "scores" in record:
            record["scores"] = msgspec.json.encode(record["scores"]).decode()
        writer.writerow(map(record.get, COLUMNS))
