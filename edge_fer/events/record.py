"""An event's record: one JSON object, the same on standard output, in the store and on MQTT."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from typing import Any, TypeAlias

import msgspec

SCHEMA = 1

Record: TypeAlias = dict[str, Any]


def rfc3339(moment: datetime) -> str:
    """Always the same length, so that times sort as text."""
    in_utc = moment.astimezone(timezone.utc)
    return in_utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def decoded(pages: Iterable[list[str]]) -> Iterator[Record]:
    for page in pages:
        yield from map(msgspec.json.decode, page)


def describe(record: Record) -> str:
    """The event in words."""
    if record["type"] == "emotion":
        return f"{record['emotion']} ({record['confidence']:.0%})"
    if record["type"] == "alert":
        words = f"{record['alert']} {record['state']}s"
    elif record["status"] == "watching" and not record["pose_ready"]:
        words = "watching (learning the resting pose)"
    else:
        words = record["status"]
    return f"{words} ({record['reason']})" if record["reason"] else words


def readable_line(record: Record) -> str:
    return (
        f"{record['time'][:19]}Z {record['offset_s']:8.1f} s  {record['type']:7}  "
        f"{describe(record)}"
    )
