"""Remakes the shipped bundle, and the float weights that fine-tuning starts from."""

import copy
import shutil
from pathlib import Path

import click

from convert.sources import SOURCES, Source
from edge_fer.cli import options
from edge_fer.cli.bundles import convert
from edge_fer.cli.data import print_problems
from edge_fer.cli.shell import run_command
from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example
from edge_fer.perception.expression.bundle import SHIPPED_BUNDLE
from edge_fer.perception.expression.labels import LABELS
from edge_fer.perception.expression.manifest import FILE_NAME
from training.batches import Sample
from training.choices import SHIPPED_WEIGHTS
from training.copies import are_copies
from training.fit import Trainer
from training.methods.compact import Compact
from training.prepare import Prepared, prepare
from training.run import finish_run, start_run

EPOCHS = 70
SEED = 0
# The last stage leaves out the sets that call near-neutral faces expressions. The networks keep
# most of what those taught, and take the line between neutral and the rest from the others.
_FINISHING_SHARE = 1 / 14  # of the epochs
_FINISHING_RATE = 0.002
TERMS = "For non-commercial research and evaluation only, because of the data's terms."
_SMILE_WIDTH = 0.92  # in eye distances


def _given_sets(data: Path) -> dict[Source, list[Example]]:
    trained_on = [source for source in SOURCES if source.per_epoch]
    sets = {source: found for source in trained_on if (found := source.examples(data))}
    if all(source.assumed_neutral for source in sets):
        folders = ", ".join(source.folder for source in trained_on if not source.assumed_neutral)
        raise InputError(
            f"{data} has no set of expressions; put at least one of these folders in it: {folders}"
        )
    return sets


def _training_samples(sets: dict[Source, list[Example]], prepared: Prepared) -> list[Sample]:
    faces = {example: kept.face for example, kept in prepared.kept.items()}
    held_out = [face for e, face in faces.items() if e.split != "train"]
    samples = []
    for source, examples in sets.items():
        usable = [e for e in examples if e.split == "train" and e in faces]
        if source.assumed_neutral:
            usable = [e for e in usable if faces[e].shape.mouth_width < _SMILE_WIDTH]
        if source.from_the_web:
            copies = are_copies([faces[example] for example in usable], held_out)
            usable = [e for e, is_copy in zip(usable, copies, strict=True) if not is_copy]
            print(f"{source.folder}: dropped {sum(copies)} copies of held-out pictures")
        print(f"{source.folder}: training on {len(usable)} pictures", flush=True)
        samples += [
            sample._replace(repeats=source.per_epoch / len(usable))
            for sample in prepared.samples(usable, LABELS)
        ]
    return samples


def _finished(trained: Trainer, samples: list[Sample]) -> Trainer:
    """Trains a little further, more gently, on `samples` alone."""
    method = copy.copy(trained.method)
    method.epochs = max(round(method.epochs * _FINISHING_SHARE), 1)
    method.learning_rate = _FINISHING_RATE
    trainer = Trainer(method, LABELS, samples, SEED)
    for file, network in trained.networks.items():
        trainer.ensemble.networks[file].set_weights(network.get_weights())
    trainer.fit()
    return trainer


def _install(run: Path, files: tuple[str, ...]) -> None:
    click.get_current_context().invoke(convert, run=run, out=SHIPPED_BUNDLE)
    SHIPPED_WEIGHTS.mkdir(exist_ok=True)
    for name in (FILE_NAME, *files):
        shutil.copyfile(run / name, SHIPPED_WEIGHTS / name)


@click.command()
@click.argument("data", type=options.PATH)
@click.option(
    "--out",
    required=True,
    type=options.PATH,
    metavar="RUN",
    help="A new folder for the trained networks.",
)
@click.option(
    "--epochs",
    type=click.IntRange(1),
    default=EPOCHS,
    show_default=True,
    help="How many passes to make over the training pictures.",
)
@click.option(
    "--bfloat16",
    is_flag=True,
    help="Train in 16-bit floats. This is faster on a processor with AVX-512 BF16, and slower "
    "on others.",
)
@click.option(
    "--install/--no-install",
    default=True,
    help="Replace the shipped models in this checkout with the result.  [default: install]",
)
def recipe(data: Path, out: Path, epochs: int, bfloat16: bool, install: bool) -> None:
    """Train the shipped expression models again, from random weights.

    DATA has a folder for each data set, as convert/sources.py lists; any may be missing.
    Repeat the command to resume a training that was interrupted.
    """
    sets = _given_sets(data)
    checkpoint = start_run(out)
    method = Compact()
    method.epochs, method.bfloat16 = epochs, bfloat16
    examples = [example for found in sets.values() for example in found]
    prepared = prepare(examples, method, cropped=False)
    print_problems(prepared.problems)
    samples = _training_samples(sets, prepared)
    # The temperature is fitted on the first set that has a validation part. FER+ is the last
    # resort: its small faces get timid answers, so it would make the bundle too sure of others.
    parts = ([e for e in found if e.split == "validation"] for found in sets.values())
    checks = prepared.samples(next(filter(None, parts), []), LABELS)

    trainer = Trainer(method, LABELS, samples, SEED)
    trainer.fit(checkpoint=checkpoint)
    left_out = {source.folder for source in sets if source.strict_neutral}
    if left_out and any(not (s.strict_neutral or s.assumed_neutral) for s in sets):
        trainer = _finished(trainer, [s for s in samples if s.set_name not in left_out])
    if checks:
        trainer.calibrate(checks)

    origin = {
        "method": "compact",
        "recipe": "python -m convert.recipe",
        "terms": TERMS,
        "data": [source.credit for source in sets],
        "pictures": len(samples),
        "epochs": epochs,
        "seed": SEED,
    }
    manifest = trainer.manifest("shipped", origin)
    finish_run(out, trainer, manifest, samples, SEED)
    if install:
        _install(out, manifest.files)


if __name__ == "__main__":
    run_command(recipe)
