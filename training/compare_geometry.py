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
def compare_geometry(out: Path | None, as_json: bool, **flags: Any) -> None:
    """Cross-validate the geometry method on DATA in four ways.

    They are with and without lines drawn on the face, and with and without the person's neutral
    face as a second channel. To resume a stopped run, repeat the command with the same --out.
    """
    examples = examples_from(flags)

    from training.folds import Splitting, cross_validate, describe_spread
    from training.prepare import prepare

    splitting = Splitting.taken_from(flags)
    # All four are tested on the pictures that have a neutral face to pair with.
    pairing = choices.Choices("geometry", neutral_channel=True, **flags)
    paired = prepare(examples, pairing.make_method(), pairing.cropped).kept
    unscored = [example for example in examples if example not in paired]
    out = results_folder(out, "geometry")
    for neutral, lines in product((False, True), repeat=2):
        name = f"{'neutral-and-peak' if neutral else 'peak'}-{'lines' if lines else 'plain'}"
        chosen = choices.Choices("geometry", lines=lines, neutral_channel=neutral, **flags)
        results = cross_validate(examples, chosen, splitting, out / name, unscored)
        if as_json:
            print_json({"lines": lines, "neutral_channel": neutral, **results})
        else:
            print(
                f"{name:24} accuracy {results['accuracy']:.1%}, "
                f"mean recall {results['mean_recall']:.1%}; {describe_spread(results)}"
            )


if __name__ == "__main__":
    run_command(compare_geometry)
