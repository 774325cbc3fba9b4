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
    """Measure the speed of this machine, and say whether it is enough.

    It runs on a video, a camera or, with no source, the demo's pictures, at --fps or the settings'
    camera.fps. Stop the service and other programs first.
    """
    from edge_fer.bench.benchmark import benchmark
    from edge_fer.bench.describe import describe

    result = benchmark(options.settings_from(**flags))
    if as_json:
        print_json(result)
    else:
        print(describe(result))
