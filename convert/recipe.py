"""Remakes the shipped bundle, and the float weights that fine-tuning starts from."""

import shutil
from pathlib import Path

import click
import numpy as np

from convert import sources
from edge_fer.cli import options
from edge_fer.cli.data import print_problems
from edge_fer.cli.shell import run_command
from edge_fer.evaluation.datasets import load_examples
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.faces import find_faces
from edge_fer.perception.expression.bundle import SHIPPED_BUNDLE
from edge_fer.perception.expression.labels import LABELS, NEUTRAL
from edge_fer.perception.expression.manifest import FILE_NAME, Calibration
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.networks import Mesh, mesh_square
from edge_fer.perception.face.shape import measure
from edge_fer.perception.face.square import Square
from edge_fer.quantize.convert import convert
from training.batches import Sample
from training.choices import SHIPPED_WEIGHTS
from training.fit import Trainer
from training.methods.compact import Compact
from training.prepare import hold_out, prepare
from training.run import finish_run, start_run

EPOCHS = 110
SEED = 0
# Added to each label's logit. Long training learns FER+'s few faces of disgust and fear by heart,
# and then needs this push to name them on new people. Chosen on a grid, on PublicTest and the
# even-numbered subjects of taiwanese/.
BIAS = (0.4, 2.0, 1.0, 0.0, -0.3, 0.3, -0.3)
_CLOSURE_WEIGHT = 3.0
# FER+'s neutral faces nearly all have open eyes. They keep closure from learning the source.
_NEUTRAL_OPEN_WEIGHT = 0.1
_WIDEST_GAP = 0.85
_SMILE_WIDTH = 0.92


def _mouth(face: Face) -> tuple[float, float]:
    """Model-labelled, by the mesh. A face that it did not find has a gap of exactly 0."""
    return (face.shape.lip_gap, face.shape.mouth_width) if face.shape.lip_gap else (0.0, 0.0)


def _yawn_gap(face: Face, mesh: Mesh) -> float:
    """The mesh loses the lower lip of a wide yawn, and finds part of it again when it is aimed
    lower. The more that aiming lower changes its answer, the wider the mouth really is."""
    image, gap = face.image, face.shape.lip_gap
    centre, edge = mesh_square(face.points_xyz)
    lower = (Square(centre + drop * 1j * edge, edge) for drop in (0.04, 0.08, 0.12))
    best = max(gap, *(measure(mesh.fit(image, s, smooth=True).points_xyz).lip_gap for s in lower))
    return min(best + 1.5 * max(best - gap - 0.03, 0), _WIDEST_GAP)


def _other_sample(example: Example, face: Face, mesh: Mesh) -> Sample:
    """A face from outside FER+. Mostly these teach the outputs for driver state."""
    shares, (gap, width) = np.zeros(len(LABELS), np.float32), _mouth(face)
    if example.label == "yawn":
        return Sample(face, shares, mouth=(_yawn_gap(face, mesh), width), showings=3)
    # Model-labelled. Without them a turned or lowered head reads as sadness.
    shares[LABELS.index(NEUTRAL)] = example.label in ("no-yawn", "pose") and width < _SMILE_WIDTH
    sunglasses = sources.wears_sunglasses(example)
    # Lowered eyes look closed, so they teach nothing either way.
    lowered = example.label == "pose" and face.shape.pitch_deg < -15
    return Sample(
        face,
        shares * (not sunglasses),
        closed=example.label == "closed",
        closed_weight=0.0 if lowered else _CLOSURE_WEIGHT,
        sunglasses=sunglasses,
        mouth=(gap, width),
        showings=5 if sunglasses else 1,
    )


def _other_samples(data: Path, method: Compact) -> list[Sample]:
    poses = [pose.example for pose in sources.poses(data, reported=False)]
    examples = [*sources.eyes(data, reported=False), *sources.cabin(data, reported=False), *poses]
    mesh, samples, problems = Mesh(), [], []
    for example, face in zip(examples, find_faces(examples, lambda face: face), strict=True):
        if isinstance(face, Face):
            samples.append(_other_sample(example, face, mesh)._replace(kept=method.keep(face)))
        else:
            problems.append(str(face))
    print_problems(problems)
    return samples


@click.command()
@click.argument("data", type=options.PATH)
@click.option("--out", required=True, type=options.PATH, metavar="RUN", help="A new folder.")
@click.option("--epochs", type=click.IntRange(1), default=EPOCHS, show_default=True)
def recipe(data: Path, out: Path, epochs: int) -> None:
    """Train on DATA (convert/sources.py has its layout), and replace the shipped models."""
    checkpoint = start_run(out)
    method = Compact(extras=True)
    method.epochs = epochs
    training, validation, _ = hold_out(load_examples([data / "ferplus"]), SEED)
    prepared = prepare([*training, *validation], method, cropped=True)
    samples = [
        sample._replace(
            closed_weight=_NEUTRAL_OPEN_WEIGHT * (example.label == NEUTRAL),
            mouth=_mouth(sample.kept),
        )
        for example, sample in zip(training, prepared.samples(training, LABELS), strict=True)
    ] + _other_samples(data, method)
    checks = prepared.samples(validation, LABELS)

    trainer = Trainer(method, LABELS, samples, SEED)
    trainer.fit(checks, checkpoint)
    trainer.calibration = Calibration(BIAS, 1.0)
    trainer.calibrate(checks)

    origin = {
        "method": "compact",
        "recipe": "python -m convert.recipe",
        "data": ["FER+ Training", "eyes", "cabin-frames", "Pointing'04"],
        "pictures": len(samples),
        "epochs": epochs,
        "seed": SEED,
    }
    finish_run(out, trainer, trainer.manifest("shipped", origin), samples, SEED)
    convert(out, SHIPPED_BUNDLE, print)
    SHIPPED_WEIGHTS.mkdir(exist_ok=True)
    for name in (FILE_NAME, *trainer.ensemble.networks):
        shutil.copyfile(out / name, SHIPPED_WEIGHTS / name)


if __name__ == "__main__":
    run_command(recipe)
