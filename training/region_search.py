"""The active-regions method's search for the size of each region (its equations 2 to 4)."""

import random
from collections.abc import Sequence
from typing import NamedTuple, get_args

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.faces import find_faces
from edge_fer.perception.expression.inputs import Region
from edge_fer.perception.face.aligned import SIDE_PX, AlignedFace, align

REGIONS = get_args(Region)
# A limit on time and memory. The paper used ten subjects.
MAX_SUBJECTS = 100
# With few expressions to a subject, the hashes of squares of a pixel or two match by chance.
_MIN_HALF_PX = 24
# An eye's square may reach the far side of the nose's bridge.
_FAR_SIDE_OF_NOSE = {"left_eye": 193, "right_eye": 417}
# A standard deviation, in the aligned face: about 1% of the distance between the eyes.
_JITTER_PX = 2.0


class Search(NamedTuple):
    """The result of a size search."""

    similarity: dict[str, Floats]  # for each region, at half-sizes from 1 to its bound

    @property
    def edges_px(self) -> tuple[int, ...]:
        """For each region, the edge with the highest similarity. Tiny squares are not counted."""
        edges_px = []
        for values in map(self.similarity.__getitem__, REGIONS):
            skipped = min(_MIN_HALF_PX, len(values)) - 1
            edges_px.append(2 * (skipped + int(values[skipped:].argmax()) + 1))
        return tuple(edges_px)


def bound_px(face: AlignedFace, region: str) -> int:
    """The largest half-size that this picture allows."""
    centre = face.centres[region]
    limits = [centre.real, centre.imag, SIDE_PX - centre.real, SIDE_PX - centre.imag]
    if region in _FAR_SIDE_OF_NOSE:
        limits.append(abs(face.points[_FAR_SIDE_OF_NOSE[region]] - centre))
    return max(int(min(limits)), 1)


def _hashes(integral: Floats, centre: complex, bound: int) -> Image:
    """The 8×8 average hash at every half-size at once: (bound, 64) bits.

    A cell's edge may fall inside a pixel. The integral image is linear there, so interpolating it
    gives the exact sum.
    """
    offsets = np.arange(1, bound + 1)[:, None] * np.linspace(-1, 1, 9)
    x, y = ((round(middle) + offsets).clip(0, SIDE_PX) for middle in (centre.real, centre.imag))
    left, top = (np.minimum(edges.astype(int), SIDE_PX - 1) for edges in (x, y))
    corners = sum(
        integral[(top + down)[:, :, None], (left + across)[:, None, :]]
        * (1 - abs(top + down - y))[:, :, None]
        * (1 - abs(left + across - x))[:, None, :]
        for down in (0, 1)
        for across in (0, 1)
    )
    cells = np.diff(np.diff(corners, axis=1), axis=2).reshape(bound, 64)
    return cells > cells.mean(axis=1, keepdims=True)


def search(subjects: Sequence[Sequence[AlignedFace]]) -> Search:
    """Measures each region's similarity at every size. A subject has one face per expression."""
    faces = [face for subject in subjects for face in subject]
    bounds = {region: min(bound_px(face, region) for face in faces) for region in REGIONS}
    similarity = {region: np.zeros(bound) for region, bound in bounds.items()}
    for subject in subjects:
        integrals = [
            cv2.integral(cv2.LUT(face.grey, face.equalising_table())).astype(float)
            for face in subject
        ]
        for region, bound in bounds.items():
            ones = np.sum(
                [
                    _hashes(integral, face.centres[region], bound)
                    for face, integral in zip(subject, integrals, strict=True)
                ],
                axis=0,
            )
            # A bit that is set in k of n hashes differs in 2k(n − k) ordered pairs of them.
            distances = (2 * ones * (len(subject) - ones)).sum(axis=1)
            similarity[region] += 1 / (distances + 1) / len(subjects)
    return Search(similarity)


def repeated_searches(
    subjects: Sequence[Sequence[AlignedFace]], count: int, seed: int
) -> dict[str, list[tuple[int, ...]]]:
    """The edges found by `count` searches under each of two small disturbances.

    One draws the subjects with replacement (the bootstrap). The other moves each region's centre
    at random, as another landmark detector would.
    """
    rng = random.Random(seed)

    def jittered(face: AlignedFace) -> AlignedFace:
        centres = {
            region: centre + complex(rng.gauss(0, _JITTER_PX), rng.gauss(0, _JITTER_PX))
            for region, centre in face.centres.items()
        }
        return face._replace(centres=centres)

    return {
        "resampled subjects": [
            search(rng.choices(subjects, k=len(subjects))).edges_px for _ in range(count)
        ],
        "jittered landmarks": [
            search([list(map(jittered, faces)) for faces in subjects]).edges_px
            for _ in range(count)
        ],
    }


def faces_by_subject(
    examples: Sequence[Example], cropped: bool
) -> tuple[list[list[AlignedFace]], list[str]]:
    """The first picture of each subject's every label, and what was wrong with any of them."""
    firsts: dict[str, dict[str, Example]] = {}
    for example in examples:
        firsts.setdefault(example.subject, {}).setdefault(example.label, example)
    varied = [by_label for by_label in firsts.values() if len(by_label) > 1][:MAX_SUBJECTS]
    chosen = [example for by_label in varied for example in by_label.values()]
    subjects: dict[str, list[AlignedFace]] = {}
    problems = []
    for example, face in zip(chosen, find_faces(chosen, align, cropped), strict=True):
        if isinstance(face, InputError):
            problems.append(str(face))
        else:
            subjects.setdefault(example.subject, []).append(face)
    usable = [faces for faces in subjects.values() if len(faces) > 1]
    if not usable:
        raise InputError(
            "the size search needs a person who shows two expressions or more; start each file's "
            "name with a code for the person, as in happy/d01_1.jpg"
        )
    return usable, problems
