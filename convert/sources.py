"""The data behind the shipped bundle: each set's terms, and what each of its parts is used for.

Every set is a folder of DATA, and any may be missing. docs/data.md has their layouts.

DATA/rafdb/  DATA/affectnet/  DATA/kdef/  DATA/ferplus/
DATA/cabin-frames/   no-yawn/ and yawn/
DATA/head-pose/      Pointing'04, as person01140+0-90.jpg
DATA/taiwanese/      a folder for each label; never trained on
DATA/london/         neutral/ and happiness/; never trained on
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edge_fer.evaluation.datasets import load_examples
from edge_fer.evaluation.example import Example, Split
from edge_fer.perception.expression.labels import LABELS, NEUTRAL
from edge_fer.sources.pictures import pictures_under

# Enough for AffectNet's share of an epoch. All of its 290,000 faces would not fit in memory.
_AFFECTNET_PER_LABEL = 3000
_MAX_POSE_DEG = 60


def _number(text: str) -> int:
    return int(re.findall("[0-9]+", text)[0])


def _part(is_test: bool, otherwise: Split = "train") -> Split:
    return "test" if is_test else otherwise


def _rafdb(folder: Path) -> list[Example]:
    """It has no validation part, so every twelfth training picture is one."""
    return [
        replace(e, split="validation") if e.split == "train" and _number(e.subject) % 12 == 0 else e
        for e in load_examples([folder])
    ]


def _affectnet(folder: Path) -> list[Example]:
    by_label = defaultdict(list)
    for example in load_examples([folder]):
        if example.split in (None, "train"):
            by_label[example.label].append(replace(example, split="train", cropped=True))
    return [example for label in LABELS for example in by_label[label][:_AFFECTNET_PER_LABEL]]


def kdef_view(example: Example) -> str:
    """S is frontal, HL and HR are half profiles, and FL and FR are full ones."""
    return re.findall("S$|[HF][LR]$|$", example.path.stem.upper())[0]


def _kdef(folder: Path) -> list[Example]:
    return [
        replace(example, split=_part(_number(example.subject) % 5 == 0))
        for example in load_examples([folder])
        if kdef_view(example) in ("S", "HL", "HR")
    ]


def _ferplus(folder: Path) -> list[Example]:
    return load_examples([folder])


def _cabin_frames(folder: Path) -> list[Example]:
    """The frames without a yawn, taken as neutral. The same drivers are in both parts."""
    return [
        replace(example, label=NEUTRAL, split=_part(_number(example.path.stem) % 10 > 4))
        for example in load_examples([folder])
        if example.label == "no-yawn"
    ]


def tilt_and_pan_deg(example: Example) -> tuple[int, int]:
    """Of a Pointing'04 picture: positive up, and to the person's right."""
    tilt, pan = re.findall(r"[+-]\d+", example.path.stem)
    return int(tilt), int(pan)


def _head_pose(folder: Path) -> list[Example]:
    """Turned, raised and lowered heads, taken as neutral."""
    examples = []
    for path in pictures_under(folder):
        person = path.stem.removeprefix("person")[:2]
        examples.append(Example(path, NEUTRAL, person, split=_part(int(person) > 5)))
    return [e for e in examples if max(map(abs, tilt_and_pan_deg(e))) <= _MAX_POSE_DEG]


def _taiwanese(folder: Path) -> list[Example]:
    return [
        replace(example, split=_part(_number(example.subject) % 2 == 1, "validation"))
        for example in load_examples([folder])
    ]


def _london(folder: Path) -> list[Example]:
    return [replace(example, split="test") for example in load_examples([folder])]


class Source(NamedTuple):
    """One data set, and how the recipe uses it."""

    folder: str
    load: Callable[[Path], list[Example]]
    per_epoch: int = 0  # how many of its pictures an epoch shows; 0 if it is never trained on
    credit: str = ""  # with its terms
    from_the_web: bool = False  # and so may share pictures with another set
    assumed_neutral: bool = False  # nobody labelled its expressions
    strict_neutral: bool = False  # it gives other labels to faces that are nearly neutral

    def examples(self, data: Path) -> list[Example]:
        folder = data / self.folder
        found = self.load(folder) if folder.exists() else []
        return [replace(example, set_name=self.folder) for example in found]


_RESEARCH = "non-commercial research only"
SOURCES = (
    Source("rafdb", _rafdb, 16_000, f"RAF-DB (Li, Deng and Du 2017): {_RESEARCH}", True),
    Source(
        "affectnet",
        _affectnet,
        11_000,
        f"AffectNet (Mollahosseini et al. 2017): {_RESEARCH}",
        True,
        strict_neutral=True,
    ),
    Source(
        "ferplus",
        _ferplus,
        21_000,
        "FER2013's pictures (Goodfellow et al. 2013): no licence stated; "
        "FER+'s votes (Barsoum et al. 2016): MIT",
        True,
    ),
    Source("kdef", _kdef, 5_500, f"KDEF (Lundqvist, Flykt and Öhman 1998): {_RESEARCH}"),
    Source(
        "cabin-frames",
        _cabin_frames,
        600,
        "Cabin frames (Muneeb-Ahmed-Khan/Yawn-Detection, apparently YawDD): terms not found",
        assumed_neutral=True,
    ),
    Source(
        "head-pose",
        _head_pose,
        400,
        "Pointing'04 (Gourier, Hall and Crowley 2004): any purpose, with citation",
        assumed_neutral=True,
    ),
    Source("taiwanese", _taiwanese),
    Source("london", _london),
)
