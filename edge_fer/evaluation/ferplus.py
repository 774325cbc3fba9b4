"""FER+: FER2013's pictures with ten votes each."""

import bz2
import csv
from pathlib import Path

import numpy as np

from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example, Split
from edge_fer.perception.expression.labels import LABELS

VOTES_FILE = "fer2013new.csv"
PICTURE_FILES = ("fer2013.csv", "fer2013.csv.bz2")
_SPLITS: dict[str, Split] = {"Training": "train", "PublicTest": "validation", "PrivateTest": "test"}


def load_ferplus(folder: Path, contempt: bool) -> list[Example]:
    """Lists the pictures whose most-voted column is one of our labels.

    A training picture is left out if it also appears in the validation or test part.
    """
    path = next((folder / name for name in PICTURE_FILES if (folder / name).is_file()), None)
    if path is None or not (folder / VOTES_FILE).is_file():
        raise InputError(f"FER+ needs fer2013.csv and {VOTES_FILE}; put both in {folder}")
    labels = (*LABELS, "contempt") if contempt else LABELS
    examples, held_out = [], set()
    opener = bz2.open if path.suffix == ".bz2" else open
    with opener(path, "rt") as pictures, (folder / VOTES_FILE).open() as votes:
        rows = zip(csv.DictReader(pictures), csv.DictReader(votes), strict=True)
        try:
            for number, (picture, row) in enumerate(rows):
                pixels = np.fromstring(picture["pixels"], np.uint8, sep=" ").reshape(48, 48)
                counts = {column: int(count) for column, count in list(row.items())[2:]}
                label, split = max(counts, key=counts.__getitem__), _SPLITS[picture["Usage"]]
                if split != "train":
                    held_out.add(pixels.tobytes())
                if label in labels:
                    given = {name: counts[name] for name in labels if counts[name]}
                    subject = f"row {number}"
                    examples.append(
                        Example(path, label, subject, None, pixels, given, split, cropped=True)
                    )
        except (ValueError, KeyError, TypeError, EOFError, OSError) as error:
            raise InputError(
                f"the FER+ files in {folder} are cut off or changed ({error}); download them again"
            ) from error
    return [
        example
        for example in examples
        if example.split != "train" or np.asarray(example.pixels).tobytes() not in held_out
    ]
