"""`bench`."""

from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import print_json


@click.command()
@options.together(options.source, options.config, options.models, options.as_json)
def bench(as_json: bool, **flags: Any) -> None:
    """Time the pipeline on a file, a camera or the demo's stream. Use an idle machine."""
    from edge_fer.bench.benchmark import benchmark, describe

    result = benchmark(options.settings_from(**flags))
    if as_json:
        print_json(result)
    else:
        print(describe(result))
