"""The data behind the shipped bundle, and which part of each set may be trained on.

DATA/ferplus/        fer2013.csv (or .bz2) and fer2013new.csv
DATA/eyes/           closed/ and open/
DATA/cabin-frames/   no-yawn/ and yawn/
DATA/head-pose/      Pointing'04, as person01140+0-90.jpg
DATA/taiwanese/      a folder for each label; never trained on
"""

import re
from pathlib import Path
from typing import NamedTuple

from edge_fer.evaluation.datasets import load_examples
from edge_fer.evaluation.example import Example
from edge_fer.sources.pictures import pictures_under

# The frames of cabin-frames/no-yawn with sunglasses: model-labelled.
_SUNGLASSES = {
    *(24, 26, 28, 312, 314, 316, 318, 332, 336, 436, 446, 448, 450, 510, 522, 526, 528, 788, 792),
    *(988, 992, 994, 998, 1004, 1038, 1042, 1044, 1046, 1050, 1172, 1174, 1176, 1178, 1562, 1566),
    *(1570, 1572, 1574, 1576, 1852, 1856, 1964, 1966, 2196, 2198, 2200, 2202, 2430, 2432, 2434),
    2440,
}


class Pose(NamedTuple):
    example: Example
    pitch_deg: int
    yaw_deg: int


def _number(example: Example) -> int:
    return int(re.findall("[0-9]+", example.path.stem)[0])


def wears_sunglasses(example: Example) -> bool:
    return example.label == "no-yawn" and _number(example) in _SUNGLASSES


def eyes(data: Path, reported: bool) -> list[Example]:
    return [e for e in load_examples([data / "eyes"]) if (_number(e) % 5 == 0) == reported]


def cabin(data: Path, reported: bool) -> list[Example]:
    """The same drivers are in both parts."""
    return [e for e in load_examples([data / "cabin-frames"]) if (_number(e) % 10 > 4) == reported]


def taiwanese(data: Path, reported: bool) -> list[Example]:
    return [e for e in load_examples([data / "taiwanese"]) if _number(e) % 2 == reported]


def poses(data: Path, reported: bool) -> list[Pose]:
    """Within 45° of pan and 30° of tilt. The set's pan is positive to the person's right."""
    found = []
    for path in pictures_under(data / "head-pose"):
        ((person, tilt, pan),) = re.findall(r"person(\d\d)\d+([+-]\d+)([+-]\d+)", path.stem)
        if (int(person) > 5) == reported and abs(int(pan)) <= 45 and abs(int(tilt)) <= 30:
            found.append(Pose(Example(path, "pose", person), int(tilt), -int(pan)))
    return found
