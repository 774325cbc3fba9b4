"""Finds the faces in labelled pictures, and splits the pictures for training and testing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edge_fer.errors import InputError
from edge_fer.evaluation.evaluate import paired_with_neutral
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.faces import find_faces
from edge_fer.perception.expression.inputs import with_neutral
from training.batches import Sample
from training.methods.base import Method


class Prepared(NamedTuple):
    """What a method keeps of each usable picture, and why any other could not be used."""

    kept: dict[Example, Any]  # for each usable example
    problems: list[str]

    def samples(self, examples: Sequence[Example], labels: tuple[str, ...]) -> list[Sample]:
        samples = []
        for example in examples:
            if example in self.kept:
                votes = example.votes or {example.label: 1}
                counts = np.array([votes.get(label, 0) for label in labels], np.float32)
                samples.append(Sample(self.kept[example], counts / counts.sum(), example.set_name))
        return samples


def prepare(examples: Sequence[Example], method: Method, cropped: bool) -> Prepared:
    results = list(find_faces(examples, method.keep, cropped))
    problems = [str(result) for result in results if isinstance(result, InputError)]
    has_face = [not isinstance(result, InputError) for result in results]
    if not any(has_face):
        raise InputError(
            f"no picture is usable ({problems[0]}); if the pictures are cropped tightly to the "
            "face, add --cropped"
        )
    if not method.needs_neutral:
        usable = zip(examples, results, has_face, strict=True)
        return Prepared({example: kept for example, kept, ok in usable if ok}, problems)
    pairs, unpaired = paired_with_neutral(examples, has_face)
    faces: list[Any] = results
    kept = {examples[i]: with_neutral(faces[i], faces[j]) for i, j in pairs.items()}
    return Prepared(kept, problems + unpaired)


def _named_by_label(examples: Sequence[Example]) -> bool:
    """Whether files are named like `happy/happy_1.jpg`, so that each "subject" is a label."""
    return len({(e.label, e.subject) for e in examples}) == len({e.label for e in examples})


def folds_of(examples: Sequence[Example], count: int, by_subject: bool, seed: int) -> list[int]:
    """Each example's fold."""
    if by_subject and _named_by_label(examples):
        raise InputError(
            "each label has only one subject, so the pictures cannot be split by person; start "
            "each file's name with a code for the person, as in happy/d01_1.jpg"
        )
    keys = [e.subject if by_subject else str(index) for index, e in enumerate(examples)]
    groups = sorted(set(keys))
    if len(groups) < count:
        kind = "people" if by_subject else "pictures"
        raise InputError(
            f"{count} folds need at least {count} {kind}, and the data has {len(groups)}; "
            "lower --folds"
        )
    order = np.random.default_rng(seed).permutation(len(groups))
    fold_of = {group: int(place) % count for group, place in zip(groups, order, strict=True)}
    return [fold_of[key] for key in keys]


def hold_out(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example], str]:
    """Returns the training examples, the validation examples, and a description of the split.

    A data set's own test part is in neither.
    """
    usable = [example for example in examples if example.split != "test"]
    if validation := [example for example in usable if example.split == "validation"]:
        return (
            [e for e in usable if e.split != "validation"],
            validation,
            "the data's validation part",
        )
    if len(usable) < 5:
        raise InputError(f"there are only {len(usable)} pictures to train on; add more")
    subjects = len({example.subject for example in usable})
    by_subject = 3 <= subjects < len(usable) and not _named_by_label(usable)
    folds = folds_of(usable, min(subjects, 5) if by_subject else 5, by_subject, seed)
    training = [example for example, fold in zip(usable, folds, strict=True) if fold]
    validation = [example for example, fold in zip(usable, folds, strict=True) if not fold]
    by_picture = (
        "pictures left out (no subject ids, so the same people may be on both sides and accuracy "
        "is overstated)"
    )
    return training, validation, "subjects left out" if by_subject else by_picture
