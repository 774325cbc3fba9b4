"""`events` and `report`."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

import click

from edge_fer.cli import options
from edge_fer.errors import InputError
from edge_fer.events.kinds import Alert

_STORE = options.together(options.state_dir, options.config, options.period)


def _state_dir(flags: dict[str, Any]) -> Path:
    state_dir = options.settings_from(**flags).state_dir
    if flags["state_dir"] is not None and not state_dir.is_dir():
        raise InputError(f"{state_dir} is not a folder; give the --state-dir that `run` was given")
    return state_dir


@click.command()
@_STORE
@click.option(
    "--type",
    "types",
    multiple=True,
    type=click.Choice(["emotion", "status", "alert"]),
    help="Only this type. May be repeated.",
)
@click.option(
    "--alert",
    "alerts",
    multiple=True,
    type=click.Choice(get_args(Alert)),
    help="Only this alert. May be repeated.",
)
@click.option("--follow", "-f", is_flag=True, help="Then wait, and list each new event.")
@options.as_json
@click.option("--csv", "as_csv", is_flag=True, help="A table for a spreadsheet.")
def events(
    since: datetime | None,
    until: datetime | None,
    types: tuple[str, ...],
    alerts: tuple[str, ...],
    follow: bool,
    as_json: bool,
    as_csv: bool,
    **flags: Any,
) -> None:
    """List the stored events, oldest first."""
    from edge_fer.store.history import Selection, follow_pages, read_pages

    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    state_dir = _state_dir(flags)
    selection = Selection(since, until, types, alerts)
    if follow:
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        with suppress(KeyboardInterrupt):
            _print_events(follow_pages(state_dir, selection), as_json, as_csv)
    elif not _print_events(read_pages(state_dir, selection), as_json, as_csv):
        print(f"No such events in {state_dir}", file=sys.stderr)


def _print_events(pages: Iterable[list[str]], as_json: bool, as_csv: bool) -> bool:
    """False if a person is left with nothing to read."""
    from edge_fer.events.words import readable_line
    from edge_fer.store.history import decode_pages
    from edge_fer.views.spreadsheet import write_csv

    line = None
    if as_csv:
        write_csv(decode_pages(pages), sys.stdout)
    else:
        # JSON is printed as it was stored, with any fields that this release does not know.
        for line in map("\n".join, pages) if as_json else map(readable_line, decode_pages(pages)):
            print(line)
    sys.stdout.flush()  # Here, click can still handle a reader that has left.
    return as_csv or as_json or line is not None


@click.command()
@_STORE
@click.option("--out", required=True, type=options.PATH, help="The page to write: trip.html")
def report(since: datetime | None, until: datetime | None, out: Path, **flags: Any) -> None:
    """Write one self-contained page about the stored trips."""
    from edge_fer.store.history import decode_pages, read_pages
    from edge_fer.views.report import write_report

    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} would not open in a browser; give a name that ends in .html")
    count = write_report(decode_pages(read_pages(_state_dir(flags))), since, until, out)
    print(f"Wrote {count} trip{'s' * (count != 1)} to {out}")
