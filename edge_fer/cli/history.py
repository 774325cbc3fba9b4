"""`events` and `report`."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timezone, tzinfo
from pathlib import Path
from typing import Any, get_args

import click

from edge_fer.cli import options
from edge_fer.cli.shell import counted
from edge_fer.errors import InputError
from edge_fer.events.kinds import Alert

_STORE = options.together(options.state_dir, options.config, options.period, options.whose)


@click.command()
@_STORE
@click.option(
    "--type",
    "types",
    multiple=True,
    type=click.Choice(["emotion", "status", "alert"]),
    help="Only events of this type. May be repeated.",
)
@click.option(
    "--alert",
    "alerts",
    multiple=True,
    type=click.Choice(get_args(Alert)),
    help="Only alerts with this name. May be repeated.",
)
@click.option("--follow", "-f", is_flag=True, help="Keep running, and list each new event.")
@options.as_json
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
def events(
    since: datetime | None,
    until: datetime | None,
    types: tuple[str, ...],
    alerts: tuple[str, ...],
    devices: tuple[str, ...],
    drivers: tuple[str, ...],
    follow: bool,
    as_json: bool,
    as_csv: bool,
    **flags: Any,
) -> None:
    """List the stored events, oldest first."""
    from edge_fer.store.database import is_fleet_store, reading
    from edge_fer.store.history import Selection, follow_pages, read_pages

    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    state_dir = options.stored_state_dir(flags, may_be_new=True)
    selection = Selection(since, until, types, alerts, devices, drivers)
    with reading(state_dir) as db:
        of_fleet = db is not None and is_fleet_store(db)
    if follow:
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        with suppress(KeyboardInterrupt):
            _print_events(follow_pages(state_dir, selection), as_json, as_csv, of_fleet)
    elif not _print_events(read_pages(state_dir, selection), as_json, as_csv, of_fleet):
        print(f"No matching events in {state_dir}", file=sys.stderr)


def _print_events(
    pages: Iterable[list[bytes]], as_json: bool, as_csv: bool, of_fleet: bool
) -> bool:
    """Returns False if nothing was printed and the reader is a person, who needs to be told."""
    from edge_fer.events.words import readable_line
    from edge_fer.store.history import decode_pages, readable
    from edge_fer.views.spreadsheet import write_csv

    record = None
    if as_csv:
        write_csv(decode_pages(pages), sys.stdout)
    elif as_json:  # As it was stored, with any fields that this release does not know.
        sys.stdout.writelines(f"{text.decode()}\n" for text, _ in readable(pages))
    else:
        for record in decode_pages(pages):
            print(readable_line(record, with_device=of_fleet))
    sys.stdout.flush()  # Here, click can still handle a reader that has left.
    return as_csv or as_json or record is not None


def _zone(context: click.Context, option: click.Parameter, name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return timezone.utc if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise click.BadParameter("give a name such as Europe/Berlin") from None


@click.command()
@_STORE
@click.option("--out", required=True, type=options.PATH, help="The HTML file to write.")
@click.option(
    "--time-zone",
    default="UTC",
    callback=_zone,
    help="Show times in this zone, such as Europe/Berlin.  [default: UTC]",
)
def report(
    since: datetime | None,
    until: datetime | None,
    devices: tuple[str, ...],
    drivers: tuple[str, ...],
    out: Path,
    time_zone: tzinfo,
    **flags: Any,
) -> None:
    """Write an HTML report on the stored trips.

    The trips with the most serious alerts come first.
    """
    from edge_fer.store.history import Selection
    from edge_fer.views.report import write_report

    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} would not open in a browser; give a name that ends in .html")
    selection = Selection(since, until, devices=devices, drivers=drivers)
    count = write_report(options.stored_state_dir(flags), selection, out, time_zone)
    print(f"Wrote {counted(count, 'trip')} to {out}")
