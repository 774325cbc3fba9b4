"""The data behind the eye and mouth networks, and which part of each set may be trained on.

DATA/eyes/           closed/ and open/
DATA/cabin-frames/   no-yawn/ and yawn/
DATA/head-pose/      Pointing'04, as person01140+0-90.jpg
DATA/drives/         spans.csv and its clips
DATA/mrl-eye/        MRL Eye, as s0001_01842_0_0_1_0_0_01.png, in any folders
DATA/masks/          faces with masks
DATA/rafdb/, affectnet/, kdef/   expression sets, in any layout of docs/data.md
"""

import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from edge_fer.evaluation.datasets import load_examples
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.spans import Clip, load_clips
from edge_fer.sources.pictures import pictures_under


class Pose(NamedTuple):
    pitch_deg: int
    yaw_deg: int


def number_in(name: str) -> int:
    return int(re.findall("[0-9]+", name)[0])


def pose_in(name: str) -> Pose:
    """Of a picture of Pointing'04, whose pan is positive to the person's right."""
    tilt, pan = re.findall(r"[+-][0-9]+", name)
    return Pose(int(tilt), -int(pan))


def _labelled(folder: Path) -> list[Example]:
    return load_examples([folder])


def _all_as(label: str) -> Callable[[Path], list[Example]]:
    return lambda folder: [Example(path, label, path.stem) for path in pictures_under(folder)]


def _mrl(folder: Path) -> list[Example]:
    """The fifth field of a name is 1 for an open eye."""
    named = ((path, path.stem.split("_")) for path in pictures_under(folder))
    return [Example(path, ("closed", "open")[int(parts[4])], parts[0]) for path, parts in named]


def _every_fifth(example: Example) -> bool:
    return number_in(example.path.stem) % 5 == 0


# For each set: how to list it, and whether a picture is kept to report on.
PICTURE_SETS: dict[str, tuple[Callable[[Path], list[Example]], Callable[[Example], bool]]] = {
    "eyes": (_labelled, _every_fifth),
    "cabin-frames": (_labelled, lambda example: number_in(example.path.stem) % 10 > 4),
    "head-pose": (_all_as("pose"), lambda example: number_in(example.path.stem[:8]) > 5),
    "masks": (_all_as("mask"), lambda example: zlib.crc32(example.path.name.encode()) % 5 == 0),
    "kdef": (_labelled, _every_fifth),
    "rafdb": (_labelled, lambda example: example.split == "test"),
    "affectnet": (_labelled, lambda example: False),
    "mrl-eye": (_mrl, _every_fifth),
}


def pictures(data: Path, name: str, reported: bool) -> list[Example]:
    load, is_reported = PICTURE_SETS[name]
    return [example for example in load(data / name) if is_reported(example) == reported]


def drives(data: Path, reported: bool) -> list[Clip]:
    """Only odd-numbered people may be trained on."""
    clips = load_clips(data / "drives" / "spans.csv")
    return [clip for clip in clips if (number_in(clip.subject) % 2 == 0) == reported]
