"""RAF-DB's basic emotions, as its makers lay them out."""

import re
from collections.abc import Sequence
from pathlib import Path

from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example

LABELS_FILE = "list_patition_label.txt"  # The makers' own spelling.
PICTURE_NAME = re.compile(r"(?P<name>(train|test)_\d+)_aligned")
_LABELS = dict(
    zip(
        "1234567",
        ("surprise", "fear", "disgust", "happiness", "sadness", "anger", "neutral"),
        strict=True,
    )
)


def rafdb_example(picture: Path, label: str) -> Example:
    """Makes one example. RAF-DB does not name people, so each picture is its own subject."""
    is_test = picture.name.startswith("test")
    return Example(picture, label, picture.stem, split="test" if is_test else "train", cropped=True)


def load_rafdb(labels_file: Path, files: Sequence[Path]) -> list[Example]:
    """Lists the pictures that `labels_file` names.

    Only `files` in its own set's folder count: the compound-emotion set reuses the same names.
    """
    set_folder = labels_file.parent
    if set_folder.name == "EmoLabel":
        set_folder = set_folder.parent
    pictures = {
        name["name"]: file
        for file in files
        if (name := PICTURE_NAME.fullmatch(file.stem)) and file.is_relative_to(set_folder)
    }
    if not pictures:
        raise InputError(f"{set_folder} has no aligned pictures; unpack Image/aligned.zip there")
    folder = next(iter(pictures.values())).parent
    examples = []
    lines = labels_file.read_text("utf-8-sig", "replace").splitlines()
    for number, cells in enumerate(map(str.split, lines), 1):
        if not cells:
            continue
        if len(cells) != 2 or cells[1] not in _LABELS:
            raise InputError(
                f"{labels_file}, line {number}, is not a picture and a label from 1 to 7; "
                "give the set of basic emotions, not the compound one"
            )
        stem = Path(cells[0]).stem
        # A picture that is missing is listed as unreadable with the rest, when it is read.
        picture = pictures.get(stem, folder / f"{stem}_aligned.jpg")
        examples.append(rafdb_example(picture, _LABELS[cells[1]]))
    return examples
