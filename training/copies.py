"""Finds pictures that stand in two sets, even after cropping, resizing or mirroring.

It is for pictures from the web. In a studio, two people at rest can look as alike as copies do.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_fer.arrays import Floats
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.square import Square

_SIDE_PX = 24
# Among FER+, RAF-DB and AffectNet, about half of the pairs at this level are copies, and nearly all
# from 0.91. Losing a few hundred training pictures is the lesser mistake.
_MIN_CORRELATION = 0.88
_CHUNK = 2000


def _thumbnails(faces: Sequence[Face]) -> Floats:
    """(faces, side, side): the detail of each aligned face, without its lighting."""

    def detail(face: Face) -> Floats:
        grey = face.window.cut(Square(face.shape.centre, 1.9 * face.shape.unit), 3 * _SIDE_PX)
        small = cv2.resize(grey.astype(np.float32), (_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 2.5)

    return np.array([detail(face) for face in faces])


def _unit_rows(thumbnails: Floats) -> Floats:
    rows = thumbnails.reshape(len(thumbnails), -1)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def are_copies(faces: Sequence[Face], originals: Sequence[Face]) -> list[bool]:
    """For each of `faces`, whether it is the same photograph as one of `originals`."""
    if not faces or not originals:
        return [False] * len(faces)
    ours, theirs = _unit_rows(_thumbnails(faces)), _thumbnails(originals)
    theirs = _unit_rows(np.concatenate((theirs, theirs[:, :, ::-1])))
    chunks = (ours[start : start + _CHUNK] for start in range(0, len(ours), _CHUNK))
    correlations = np.concatenate([(chunk @ theirs.T).max(axis=1) for chunk in chunks])
    return (correlations >= _MIN_CORRELATION).tolist()
