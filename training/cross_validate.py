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
        type=click.Choice(["subjects", "leaky-pictures"]),
        default="subjects",
        show_default=True,
        help="leaky-pictures is the papers': the same people are on both sides of each split.",
    ),
    click.option("--folds", type=click.IntRange(2), default=10, show_default=True),
    click.option("--max-folds", type=click.IntRange(1), help="Stop after this many."),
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
def cross_validate(
    protocol: str, folds: int, max_folds: int | None, out: Path | None, as_json: bool, **flags: Any
) -> None:
    """Measure a method on DATA, by training once for each fold."""
    examples = examples_from(flags)
    chosen = choices.Choices(**flags)

    from edge_fer.evaluation.metrics import describe
    from training.folds import cross_validate

    out = results_folder(out, chosen.method)
    results = cross_validate(examples, chosen, protocol, folds, max_folds, out)
    if as_json:
        print_json(results)
        return
    print(describe(results))
    for name, accuracy in results["accuracy_by_set"].items():
        print(f"{name}: {accuracy:.1%}")
    print(f"Wrote {out}")


if __name__ == "__main__":
    run_command(cross_validate)
