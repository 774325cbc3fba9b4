"""AffectNet's manually annotated faces, in either of its makers' two releases."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example, Split
from edge_fer.tables import Row, read_table

# Higher numbers mean no expression, an uncertain one, or no face.
_LABELS = ("neutral", "happiness", "sadness", "surprise", "fear", "disgust", "anger", "contempt")
_LISTS: dict[str, Split] = {"training.csv": "train", "validation.csv": "validation"}
_PICTURES_FOLDER = "Manually_Annotated_Images"
_LABEL_SUFFIX = "_exp.npy"


def load_affectnet(files: Sequence[Path], contempt: bool) -> list[Example]:
    """Lists AffectNet's pictures, each as its own subject. Empty for any other data set."""
    labels = _LABELS if contempt else _LABELS[:-1]
    return [
        Example(picture, labels[number], picture.stem, split=split, cropped=True)
        for picture, number, split in (*_small_release(files), *_full_release(files))
        if 0 <= number < len(labels)
    ]


def _small_release(files: Sequence[Path]) -> Iterator[tuple[Path, int, Split]]:
    """`train_set/` and `val_set/`, each with `images/7.jpg` and `annotations/7_exp.npy`."""
    for file in files:
        if file.name.endswith(_LABEL_SUFFIX):
            try:
                number = int(np.load(file).item())
            except (ValueError, OSError, EOFError) as error:
                raise InputError(f"{file} holds no label; unpack the set again") from error
            part = file.parent.parent
            picture = part / "images" / f"{file.name.removesuffix(_LABEL_SUFFIX)}.jpg"
            yield picture, number, "validation" if part.name == "val_set" else "train"


def _full_release(files: Sequence[Path]) -> Iterator[tuple[Path, int, Split]]:
    """`training.csv` and `validation.csv`, which name pictures in numbered folders."""
    folders = (file.parent.parent for file in files)
    folder = next((folder for folder in folders if folder.name == _PICTURES_FOLDER), None)
    if folder is None:
        return

    def parse(row: Row) -> tuple[Path, int]:
        return folder / row.text("path"), int(row.number("expression"))

    columns = {"path": "subdirectoryfilepath", "expression": "expression"}
    lists = [file for file in files if file.name in _LISTS]
    if not lists:
        raise InputError(f"AffectNet's training.csv is missing; put it beside {folder}")
    for file in lists:
        rows = read_table(file, columns, columns, "subDirectory_filePath,expression", parse)
        yield from ((picture, number, _LISTS[file.name]) for picture, number in rows)
