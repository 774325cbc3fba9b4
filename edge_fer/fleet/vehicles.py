"""What a store knows of each vehicle: its last health, and the events that are missing."""

import shlex
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge_fer.events.health import Health
from edge_fer.events.record import UNREADABLE
from edge_fer.events.words import printable
from edge_fer.fleet.store import Gap
from edge_fer.store.database import HEALTH, is_fleet_store, reading


class Vehicle(NamedTuple):
    """One vehicle, with its last health message and its missing events."""

    device: str
    health: Health | None
    gaps: list[Gap]


def _gaps(db: sqlite3.Connection) -> Iterator[Gap]:
    query = """
        SELECT device, trip, covered + 1, first - 1 FROM (
            SELECT device, trip, first, coalesce(max(last) OVER earlier, 0) AS covered FROM runs
            WINDOW earlier AS (PARTITION BY device, trip ORDER BY first
                               ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        ) WHERE first > covered + 1"""
    for device, trip, first, last in db.execute(query):
        yield Gap(device.decode(), trip.decode(), first, last)


def read_vehicles(state_dir: Path, devices: Sequence[str] = ()) -> list[Vehicle]:
    """Returns the vehicles in order of name. A vehicle's own store holds only that vehicle."""
    with reading(state_dir) as db:
        if db is None:
            return []
        if is_fleet_store(db):
            names = db.execute("SELECT DISTINCT device FROM runs")
            found = {name.decode(): Vehicle(name.decode(), None, []) for (name,) in names}
            for (text,) in db.execute("SELECT CAST(health AS BLOB) FROM vehicles"):
                with suppress(*UNREADABLE):
                    last = msgspec.json.decode(text, type=Health)
                    found[last.device] = Vehicle(last.device, last, [])
            for gap in _gaps(db):
                found[gap.device].gaps.append(gap)
        else:
            health = HEALTH.read(db)
            found = {health.device: Vehicle(health.device, health, [])} if health else {}
    return [found[name] for name in sorted(found) if not devices or name in devices]


def describe_gap(gap: Gap) -> str:
    span = f"{gap.first}-{gap.last}" if gap.last > gap.first else str(gap.first)
    return printable(
        f"{gap.device} has a gap: seq {span} of trip {gap.trip} is missing; on the vehicle, run "
        f"`edge-fer resend --trip {shlex.quote(gap.trip)} --seq {span}`"
    )


def problems(health: Health) -> list[str]:
    counts = {
        "waiting": health.backlog,
        "dropped": health.events_dropped,
        "set aside": health.events_set_aside,
    }
    found = [f"{count} events {name}" for name, count in counts.items() if count]
    return found + [f"{part}: {fault}" for part, fault in health.faults.items()]


def describe_vehicle(vehicle: Vehicle) -> Iterator[str]:
    if (health := vehicle.health) is None:
        yield printable(f"{vehicle.device}  no health message has arrived")
    else:
        parts = [f"{health.status or 'starting'} at {health.time[:19]}Z", health.version]
        parts += [f"settings {health.settings}"] if health.settings else []
        yield printable(f"{vehicle.device}  {', '.join(parts + problems(health))}")
    yield from (f"  {describe_gap(gap)}" for gap in vehicle.gaps)
