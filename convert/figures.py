"""Measures a bundle on every set of pictures that the model card reports."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import click
import cv2
import numpy as np

from convert import sources
from convert.skin_tone import skin_tone
from edge_fer.arrays import Image
from edge_fer.cli import options
from edge_fer.cli.shell import print_json, run_command
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.faces import find_faces
from edge_fer.evaluation.metrics import MISSED, Answer, summarise
from edge_fer.perception.expression.labels import NEUTRAL
from edge_fer.perception.expression.reader import Expression, ExpressionReader, ExpressionStream
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.tracker import Tracker
from edge_fer.perception.state.reader import StateReader
from edge_fer.sources.pictures import read_picture

_YAW_BANDS_DEG = (0, 15, 30, 90)
_RESTING_S = 10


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


_DEGRADATIONS = {"dimmed": _dimmed, "side lit": _side_lit, "blurred": _blurred}


class Result(NamedTuple):
    example: Example
    face: Face | None = None
    hidden: tuple[str, ...] = ()
    expression: Expression | None = None

    @property
    def answer(self) -> Answer:
        if self.expression is None:
            return MISSED
        return Answer(self.expression.emotion, max(self.expression.scores.values()), {})


Groups = Iterator[tuple[str, Sequence[Result]]]


class _Reader:
    def __init__(self, models: Path | None) -> None:
        self._expression = ExpressionReader(models)
        self._state = StateReader()
        self._tracker = Tracker(Seat())

    def read(self, examples: Sequence[Example]) -> list[Result]:
        faces = find_faces(examples, lambda face: face)
        return [self._result(*pair) for pair in zip(examples, faces, strict=True)]

    def degraded(self, example: Example, degrade: Callable[[Image], Image]) -> Result:
        return self._result(example, self._tracker.find(degrade(read_picture(example.path))))

    def after_rest(self, results: Sequence[Result]) -> list[Result]:
        """Reads each picture in a stream that has first shown its subject's neutral pictures.

        Those are from the same camera position, and never include the picture itself.
        """

        def scene(result: Result) -> tuple[str, str]:
            return result.example.subject, sources.kdef_view(result.example)

        neutrals = defaultdict(list)
        for result in results:
            if result.example.label == NEUTRAL and result.face:
                neutrals[scene(result)].append(result)
        return [self._after(result, neutrals[scene(result)]) for result in results]

    def _after(self, result: Result, neutrals: Sequence[Result]) -> Result:
        if result.face is None:
            return result
        stream = ExpressionStream(self._expression)
        shown = [(n.face, n.hidden) for n in neutrals if n.face and n is not result]
        for time_s, (face, hidden) in zip(range(_RESTING_S), cycle(shown)):
            stream.read(face, hidden, time_s)
        expression = stream.read(result.face, result.hidden, _RESTING_S, at_rest=False)
        return result._replace(expression=expression)

    def _result(self, example: Example, face: Any) -> Result:
        if not isinstance(face, Face):
            return Result(example)
        hidden = self._state.read(face).hidden
        return Result(example, face, hidden, self._expression.read(face, hidden))


def _by(results: Sequence[Result], group_of: Callable[[Result], str]) -> Groups:
    groups = defaultdict(list)
    for result in results:
        groups[group_of(result)].append(result)
    return iter(sorted(groups.items()))


def _yaw_band(result: Result) -> str:
    yaw_deg = abs(result.face.shape.yaw_deg) if result.face else 0
    return next(f"yaw {a} to {b}" for a, b in pairwise(_YAW_BANDS_DEG) if yaw_deg <= b)


def _view(result: Result) -> str:
    return "frontal" if sources.kdef_view(result.example) == "S" else "half profile"


def _groups(folder: str, results: Sequence[Result], reader: _Reader) -> Groups:
    """The whole of a set, and then the parts and variations of it that the model card gives."""
    yield "all", results
    if folder == "rafdb":
        yield from _by(results, _yaw_band)
    elif folder == "kdef":
        yield from _by(results, _view)
        yield from _by(reader.after_rest(results), lambda r: f"{_view(r)}, resting face known")
    elif folder == "taiwanese":
        yield "resting face known", reader.after_rest(results)
        for name, degrade in _DEGRADATIONS.items():
            yield name, [reader.degraded(result.example, degrade) for result in results]
    elif folder == "head-pose":
        yield from _by(results, lambda r: f"tilt {sources.tilt_and_pan_deg(r.example)[0]}")
        yield from _by(results, lambda r: f"pan {abs(sources.tilt_and_pan_deg(r.example)[1])}")
    elif folder == "london":
        at_rest = (r for r in results if r.example.label == NEUTRAL)
        tones = {r.example.subject: skin_tone(r.face) for r in at_rest if r.face}
        yield from _by(results, lambda r: f"{tones.get(r.example.subject, 'unknown')} skin")


@click.command()
@click.argument("data", type=options.PATH)
@click.option(
    "--tuning",
    is_flag=True,
    help="Measure on the validation parts instead of the test parts. Use this to choose settings.",
)
@options.models
def figures(data: Path, tuning: bool, models: Path | None) -> None:
    """Measure the expression models on the data sets in DATA, as the model card does.

    DATA has a folder for each set, as convert/sources.py lists. Each result is one line of JSON.
    """
    reader, split = _Reader(models), "validation" if tuning else "test"
    for source in sources.SOURCES:
        examples = [example for example in source.examples(data) if example.split == split]
        if not examples:
            continue
        for name, results in _groups(source.folder, reader.read(examples), reader):
            summary = summarise([r.example.label for r in results], [r.answer for r in results])
            if source.assumed_neutral:  # Some of these people smile.
                given = summary["confusion"][NEUTRAL]
                calm = (given[NEUTRAL] + given.get("happiness", 0)) / len(results)
                summary = {"pictures": len(results), "calm": calm, "answers": given}
            print_json({"set": source.folder, "part": name, **summary})


if __name__ == "__main__":
    run_command(figures)
