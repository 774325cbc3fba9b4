"""Cross-validates one method."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.data import examples_from
from edge_fer.cli.shell import print_json, run_command
from training import choices

FOLD_OPTIONS = options.together(
    click.option(
        "--protocol",
        type=click.Choice(["subjects", "leaky-pictures", "leaky-copies"]),
        default="subjects",
        show_default=True,
        help="subjects keeps each person in one fold. leaky-pictures splits by picture, so the "
        "same people are trained and tested on, which overstates accuracy on new people. "
        "leaky-copies (active-regions only) splits after augmentation, so even copies of a test "
        "picture are trained on.",
    ),
    click.option(
        "--folds",
        type=click.IntRange(2),
        default=10,
        show_default=True,
        help="How many parts to divide the pictures into.",
    ),
    click.option("--max-folds", type=click.IntRange(1), help="Stop after this many folds."),
    click.option(
        "--neutral-label/--no-neutral-label",
        default=True,
        help="With --no-neutral-label, neutral is not a label to learn or test. Neutral pictures "
        "then serve only as the geometry method's neutral channel.",
    ),
    click.option(
        "--out",
        type=options.PATH,
        help="The folder for metrics and plots.  [default: a new one in runs/]",
    ),
    choices.seed,
    options.as_json,
)


def results_folder(out: Path | None, name: str) -> Path:
    return out or Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}")


@click.command()
@options.together(options.data, choices.method, FOLD_OPTIONS)
def cross_validate(out: Path | None, as_json: bool, **flags: Any) -> None:
    """Measure a method's accuracy on DATA by cross-validation.

    The pictures are divided into folds. Each fold is tested by a model trained on the others.
    To resume a run that was stopped, repeat the command with the same --out.
    """
    examples = examples_from(flags)

    from edge_fer.evaluation.metrics import describe
    from training.folds import Splitting, cross_validate, describe_spread

    splitting = Splitting.taken_from(flags)
    chosen = choices.Choices(**flags)
    out = results_folder(out, chosen.method)
    results = cross_validate(examples, chosen, splitting, out)
    if as_json:
        print_json(results)
        return
    print(describe(results))
    print(f"Spread: {describe_spread(results)}")
    for name, accuracy in results["accuracy_by_set"].items():
        print(f"{name}: {accuracy:.1%}")
    print(f"Wrote {out}")


if __name__ == "__main__":
    run_command(cross_validate)
