"""Trains one method on labelled data, and leaves a run for `edge-fer convert`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_fer.arrays import Floats
from edge_fer.cli import options
from edge_fer.cli.data import examples_from, print_problems
from edge_fer.cli.shell import run_command
from edge_fer.errors import InputError
from training import choices

if TYPE_CHECKING:
    from training.fit import Trainer


def _report_kept_labels(trainer: "Trainer", before: Floats, after: Floats) -> dict[str, Any]:
    """Prints and returns what training did to the labels that had no pictures to train on."""
    print(
        f"Your data has no pictures of {', '.join(trainer.protected_labels)}. The model keeps "
        "these labels: only its dense layers were trained, and it was never corrected for giving "
        "one of them. To measure or improve one, add pictures of it. On the pictures left out:"
    )
    changes = {}
    for label in trainer.protected_labels:
        index = trainer.labels.index(label)
        given = [int((scores.argmax(axis=1) == index).sum()) for scores in (before, after)]
        mean = [float(scores[:, index].mean()) for scores in (before, after)]
        print(
            f"  {label}: given to {given[0]} of {len(before)} pictures before training and to "
            f"{given[1]} after; mean score {mean[0]:.1%} before and {mean[1]:.1%} after"
        )
        changes[label] = {"answers": given, "mean_score": mean}
    return changes


@click.command()
@options.data
@click.option(
    "--out",
    required=True,
    type=options.PATH,
    metavar="RUN",
    help="A new folder for the trained networks and their results.",
)
@options.together(choices.method, choices.seed)
def train(out: Path, **flags: Any) -> None:
    """Train expression models on the labelled pictures in DATA (docs/data.md has the layouts).

    About a fifth of the people are left out of training, to measure accuracy on. To resume a
    training that was interrupted, repeat the command.
    """
    names = [path.resolve().name for path in flags["data"]]
    examples = examples_from(flags)
    chosen = choices.Choices(**flags)

    from edge_fer.evaluation.metrics import describe, summarise
    from edge_fer.perception.expression.labels import in_usual_order
    from training.fit import Trainer
    from training.plots import write_results
    from training.prepare import hold_out, prepare
    from training.run import finish_run, start_run

    checkpoint = start_run(out)
    training, validation, held_out = hold_out(examples, chosen.seed)
    method = chosen.make_method()
    prepared = prepare([*training, *validation], method, chosen.cropped)
    print_problems(prepared.problems)
    in_data = {example.label for example in prepared.kept}
    labels = in_usual_order({*in_data, *method.inherited_labels})
    samples, checks = prepared.samples(training, labels), prepared.samples(validation, labels)
    if len(in_data) < 2 or not checks:
        raise InputError(
            "too few pictures are usable; give at least two labels, with several pictures of each"
        )
    if unseen := in_data - {e.label for e in training if e in prepared.kept}:
        raise InputError(
            f"every picture of {min(unseen)} is among those left out for validation, so it cannot "
            "be learned; add more people who show it"
        )
    print(f"Training on {len(samples)} pictures of {', '.join(in_usual_order(in_data))}")

    trainer = Trainer(method, labels, samples, chosen.seed)
    results: dict[str, Any] = {"held_out": held_out, "problems": prepared.problems}
    if chosen.start:
        results["accuracy_before"] = trainer.accuracy(checks)
        print(f"Before, on {held_out}: accuracy {results['accuracy_before']:.1%}")
    before = trainer.scores(checks)
    trainer.fit(checks, checkpoint)
    trainer.calibrate(checks)
    truths = [example.label for example in validation if example in prepared.kept]
    results |= summarise(truths, trainer.answers(checks))
    print(f"After, on {held_out}: {describe(results)}")
    if trainer.protected_labels:
        results["kept_labels"] = _report_kept_labels(trainer, before, trainer.scores(checks))

    write_results(out, results, [trainer.history])
    origin = asdict(chosen) | {"data": names, "pictures": len(samples), "epochs": trainer.epochs}
    origin["start"] = chosen.start and Path(chosen.start).name
    if method.inherited_terms:
        origin["terms"] = method.inherited_terms
    finish_run(out, trainer, trainer.manifest(out.resolve().name, origin), samples, chosen.seed)
    print(f"Wrote {out}. Next: edge-fer convert {out} --out BUNDLE")


if __name__ == "__main__":
    run_command(train)
