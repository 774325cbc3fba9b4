"""The geometry-visualization method's four-way comparison."""

from itertools import product
from pathlib import Path
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.data import examples_from
from edge_fer.cli.shell import print_json, run_command
from training import choices
from training.cross_validate import FOLD_OPTIONS, results_folder


@click.command()
@options.together(options.data, choices.epochs, FOLD_OPTIONS)
def compare_geometry(
    protocol: str, folds: int, max_folds: int | None, out: Path | None, as_json: bool, **flags: Any
) -> None:
    """Cross-validate with and without the lines, with and without the neutral channel."""
    examples = examples_from(flags)

    from training.folds import cross_validate
    from training.prepare import prepare

    # All four are tested on the pictures that have a neutral face to pair with.
    pairing = choices.Choices("geometry", neutral_channel=True, **flags)
    paired = prepare(examples, pairing.method_for(examples), pairing.cropped).kept
    unscored = [example for example in examples if example not in paired]
    out = results_folder(out, "geometry")
    for neutral, lines in product((False, True), repeat=2):
        name = f"{'neutral-and-peak' if neutral else 'peak'}-{'lines' if lines else 'plain'}"
        chosen = choices.Choices("geometry", lines=lines, neutral_channel=neutral, **flags)
        results = cross_validate(examples, chosen, protocol, folds, max_folds, out / name, unscored)
        if as_json:
            print_json({"lines": lines, "neutral_channel": neutral, **results})
        else:
            print(
                "{:24} accuracy {accuracy:.1%}, mean recall {mean_recall:.1%}".format(
                    name, **results
                )
            )


if __name__ == "__main__":
    run_command(compare_geometry)
