"""The `edge-fer` command. Each command imports what it needs when it runs, so `--help` is quick."""

import click

from edge_fer import __version__
from edge_fer.cli import (
    bundles,
    data,
    demo,
    doctor,
    fleet,
    history,
    pictures,
    streams,
    timing,
    videos,
)
from edge_fer.cli.shell import run_command


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="edge-fer")
def commands() -> None:
    """Facial-expression recognition and driver monitoring for in-car cameras.

    Start with `edge-fer demo`, which needs no camera. `edge-fer COMMAND --help` explains each
    command.
    """


for command in (
    bundles.convert,
    bundles.models,
    data.evaluate,
    data.record,
    demo.demo,
    doctor.doctor,
    fleet.collect,
    fleet.erase,
    fleet.fleet,
    fleet.resend,
    history.events,
    history.report,
    pictures.predict,
    streams.run,
    timing.bench,
    videos.annotate,
    videos.signals,
):
    commands.add_command(command)


def main() -> None:
    run_command(commands)
