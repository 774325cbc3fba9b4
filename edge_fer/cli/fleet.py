"""`collect`, `fleet`, `resend` and `erase`."""

import re
import signal
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import counted, logging_in_background
from edge_fer.errors import InputError, SettingsError


@click.command()
@options.together(options.mqtt, options.state_dir, options.config)
@click.option(
    "--share",
    metavar="GROUP",
    help="Join this MQTT shared subscription, which divides the events among collectors.",
)
def collect(share: str | None, **flags: Any) -> None:
    """Store a fleet's events from an MQTT broker.

    It runs until it is stopped. Read what it stored with `fleet`, `events` and `report`, giving
    them the same --state-dir.
    """
    from edge_fer.fleet.collector import Collector

    settings = options.settings_from(**flags)
    if settings.mqtt.url is None:
        raise SettingsError("no broker is set; give --mqtt mqtt[s]://HOST:PORT, or set mqtt.url")
    with logging_in_background():
        collector = Collector(settings, share)
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: collector.stop())
        collector.run()
    counts = collector.counts
    print(
        f"Stored {counted(counts['stored'], 'event')}, dropped "
        f"{counted(counts['repeats'], 'repeat')} and refused "
        f"{counted(counts['refused'], 'malformed message')}"
    )
    _print_vehicles(settings.state_dir)


def _print_vehicles(state_dir: Path, devices: tuple[str, ...] = ()) -> None:
    from edge_fer.fleet.vehicles import describe_vehicle, read_vehicles

    vehicles = read_vehicles(state_dir, devices)
    for vehicle in vehicles:
        print(*describe_vehicle(vehicle), sep="\n")
    if not vehicles:
        print(f"No matching vehicles in {state_dir}", file=sys.stderr)


@click.command()
@options.together(options.state_dir, options.config, options.devices, options.as_json)
def fleet(devices: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """List each vehicle's health and missing events.

    Give the --state-dir or --config that `collect` uses.
    """
    import msgspec

    from edge_fer.fleet.vehicles import read_vehicles

    state_dir = options.stored_state_dir(flags)
    if not as_json:
        _print_vehicles(state_dir, devices)
        return
    for vehicle in read_vehicles(state_dir, devices):
        fields = vehicle._asdict() | {"gaps": [gap._asdict() for gap in vehicle.gaps]}
        print(msgspec.json.encode(fields).decode())


def _seq_range(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,15})(?:-(\d{1,15}))?", text.strip())
    if found is None or int(found[1]) > int(found[2] or found[1]):
        raise click.BadParameter("write 17, or 17-42 with the lower number first")
    return int(found[1]), int(found[2] or found[1])


@click.command()
@options.together(options.state_dir, options.config, options.period)
@click.option("--trip", "trips", multiple=True, help="Only the trip with this id. May be repeated.")
@click.option(
    "--seq",
    callback=_seq_range,
    metavar="FIRST[-LAST]",
    help="Only these event numbers of the --trip.",
)
@click.option(
    "--unsent",
    is_flag=True,
    help="Only events that the broker refused, or that were logged with no broker set.",
)
@click.option("--all", "everything", is_flag=True, help="Select every stored event.")
def resend(
    since: datetime | None,
    until: datetime | None,
    trips: tuple[str, ...],
    seq: tuple[int, int] | None,
    unsent: bool,
    everything: bool,
    **flags: Any,
) -> None:
    """Send stored events to the broker again.

    Run this on a vehicle, to fill a gap that `edge-fer fleet` reports. The events are queued, and
    `edge-fer run` sends them.
    """
    from edge_fer.store.history import Selection
    from edge_fer.store.resend import resend

    if seq and not trips:
        raise click.UsageError("each trip numbers its events from 1; give --trip with --seq")
    if not (since or until or trips or unsent or everything):
        raise click.UsageError(
            "no events are selected; give --trip, --since, --until, --unsent or --all"
        )
    state_dir = options.stored_state_dir(flags)
    count = resend(state_dir, Selection(since, until, trips=trips, seq=seq), unsent)
    if not count:
        raise InputError(
            f"no matching events are stored in {state_dir}; `edge-fer events` lists them"
        )
    print(f"Queued {counted(count, 'event')}; `run` sends them when it has a broker")


@click.command()
@options.together(options.state_dir, options.config, options.period, options.whose)
@click.option("--all", "everything", is_flag=True, help="Select every stored event.")
@click.option("--dry-run", is_flag=True, help="Say what would be erased, and erase nothing.")
def erase(
    since: datetime | None,
    until: datetime | None,
    devices: tuple[str, ...],
    drivers: tuple[str, ...],
    everything: bool,
    dry_run: bool,
    **flags: Any,
) -> None:
    """Permanently erase stored events.

    An event is erased if it matches every filter that you give. This changes one store, so run it
    on each vehicle and on the collector.
    """
    from edge_fer.fleet.erase import erase
    from edge_fer.store.history import Selection

    if everything == bool(since or until or devices or drivers):
        raise click.UsageError(
            "give either --all, or one or more of --driver-id, --device, --since and --until"
        )
    state_dir = options.stored_state_dir(flags)
    erased = erase(state_dir, Selection(since, until, devices=devices, drivers=drivers), dry_run)
    verb = "Would erase" if dry_run else "Erased"
    unsent = f", {erased.unsent} of them not yet sent" if erased.unsent else ""
    print(f"{verb} {counted(erased.events, 'event')} from {state_dir}{unsent}")
    for folder in erased.folders:
        print(f"{verb} the damaged store in {folder}")
