"""`events` and `report`."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.errors import InputError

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
@options.as_json
@click.option("--csv", "as_csv", is_flag=True, help="A table for a spreadsheet.")
def events(
    since: datetime | None,
    until: datetime | None,
    types: tuple[str, ...],
    as_json: bool,
    as_csv: bool,
    **flags: Any,
) -> None:
    """List the stored events, oldest first."""
    from edge_fer.events.record import decoded, readable_line
    from edge_fer.store.database import read_records
    from edge_fer.views.spreadsheet import write_csv

    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    state_dir = _state_dir(flags)
    pages = read_records(state_dir, since, until, types)
    if as_csv:
        write_csv(decoded(pages), sys.stdout)
        return
    page = None
    for page in pages:
        print("\n".join(page if as_json else map(readable_line, decoded([page]))), flush=True)
    if page is None and not as_json:
        print(f"No such events in {state_dir}", file=sys.stderr)


@click.command()
@_STORE
@click.option("--out", required=True, type=options.PATH, help="The page to write: trip.html")
def report(since: datetime | None, until: datetime | None, out: Path, **flags: Any) -> None:
    """Write one self-contained page about the stored trips."""
    from edge_fer.events.record import decoded
    from edge_fer.store.database import read_records
    from edge_fer.views.report import write_report

    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} would not open in a browser; give a name that ends in .html")
    count = write_report(decoded(read_records(_state_dir(flags))), since, until, out)
    print(f"Wrote {count} trip{'s' * (count != 1)} to {out}")
