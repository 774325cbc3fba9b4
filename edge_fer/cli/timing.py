"""`bench`."""

from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import print_json


@click.command()
@options.together(
    options.source, options.recording, options.config, options.models, options.as_json
)
def bench(as_json: bool, **flags: Any) -> None:
    """Measure whether this machine is fast enough.

    It runs on the video or camera that --source names, or else on two built-in portraits. The frame
    rate is --fps, or camera.fps in the settings. Stop the service and other programs first.
    """
    from edge_fer.bench.benchmark import benchmark
    from edge_fer.bench.describe import describe

    result = benchmark(options.settings_from(**flags))
    if as_json:
        print_json(result)
    else:
        print(describe(result))
