"""Measures a bundle on every set that the model card reports."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np

from convert import sources
from edge_fer.arrays import Image
from edge_fer.cli import options
from edge_fer.cli.shell import print_json, run_command
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.metrics import MISSED, Answer, summarise
from edge_fer.perception.recognizer import Reading, Recognizer
from edge_fer.sources.pictures import read_picture


def _dimmed(image: Image) -> Image:
    """A quarter of the light, with noise of four grey levels."""
    noise = np.random.default_rng(0).normal(0, 4, (*image.shape[:2], 1))
    return np.rint(np.atleast_3d(image) / 4 + noise).clip(0, 255).astype(np.uint8)


def _side_lit(image: Image) -> Image:
    """From a fifth of the light at one edge to 1.3 times at the other."""
    light = np.linspace(0.2, 1.3, image.shape[1])[:, None]
    return (np.atleast_3d(image) * light).clip(0, 255).astype(np.uint8)


def _blurred(image: Image) -> Image:
    return cv2.GaussianBlur(image, (0, 0), 2.0)


_SPOILERS: dict[str, Callable[[Image], Image]] = {
    "clean": np.asarray,
    "dimmed": _dimmed,
    "side_lit": _side_lit,
    "blurred": _blurred,
}


class _Reader:
    def __init__(self, models: Path | None) -> None:
        self._recognizer = Recognizer(models)

    def read(
        self, examples: Sequence[Example], spoil: Callable[[Image], Image] = np.asarray
    ) -> list[Reading | None]:
        return [self._recognizer.recognize(spoil(read_picture(e.path))) for e in examples]

    def share(self, examples: Sequence[Example], test: Callable[[Reading], bool]) -> dict[str, Any]:
        """A missed face never passes."""
        passed = [reading is not None and test(reading) for reading in self.read(examples)]
        return {"pictures": len(passed), "share": round(float(np.mean(passed)), 4)}


def _is_closed(reading: Reading) -> bool:
    return reading.eyes_look_closed


@click.command()
@click.argument("data", type=options.PATH)
@click.option("--tuning", is_flag=True, help="Use the parts that choices may be made on.")
@options.models
def figures(data: Path, tuning: bool, models: Path | None) -> None:
    """Print one line of JSON for each figure. `edge-fer evaluate` gives those of FER+."""
    reader, reported = _Reader(models), not tuning
    posed = sources.taiwanese(data, reported)
    for name, spoil in _SPOILERS.items():
        answers = [
            Answer(reading.emotion, reading.scores[reading.emotion], {}) if reading else MISSED
            for reading in reader.read(posed, spoil)
        ]
        summary = summarise([example.label for example in posed], answers)
        keys = ("pictures", "accuracy", "mean_recall", "recall")
        print_json({"figure": f"taiwanese_{name}", **{key: summary[key] for key in keys}})

    calm = [example for example in sources.cabin(data, reported) if example.label == "no-yawn"]
    bare = [example for example in calm if not sources.wears_sunglasses(example)]
    shaded = list(filter(sources.wears_sunglasses, calm))
    eyes = sources.eyes(data, reported)
    shares: dict[str, tuple[list[Example], Callable[[Reading], bool]]] = {
        "cabin_calm": (calm, lambda reading: reading.emotion in ("neutral", "happiness")),
        "closed_found": ([e for e in eyes if e.label == "closed"], _is_closed),
        "open_called_closed": ([e for e in eyes if e.label == "open"], _is_closed),
        "cabin_called_closed": (bare, _is_closed),
        "sunglasses_found": (shaded, lambda reading: reading.eyes_hidden),
        "sunglasses_called_closed": (shaded, _is_closed),
        "cabin_called_sunglasses": (bare, lambda reading: reading.eyes_hidden),
    }
    for name, (examples, test) in shares.items():
        print_json({"figure": name, **reader.share(examples, test)})

    poses = sources.poses(data, reported)
    readings = reader.read([pose.example for pose in poses])
    errors = [
        (abs(reading.yaw_deg - pose.yaw_deg), abs(reading.pitch_deg - pose.pitch_deg))
        for pose, reading in zip(poses, readings, strict=True)
        if reading
    ]
    yaw_deg, pitch_deg = np.mean(errors, axis=0).round(1).tolist()
    counts = {"pictures": len(poses), "found": len(errors)}
    print_json({"figure": "pose_error", **counts, "yaw_deg": yaw_deg, "pitch_deg": pitch_deg})


if __name__ == "__main__":
    run_command(figures)
