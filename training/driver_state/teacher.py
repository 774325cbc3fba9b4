"""The teacher: MediaPipe's refined landmarks, which measure lids, irises and lips on any face."""

from typing import Any

import numpy as np

from edge_fer.perception.face.face import Face
from edge_fer.perception.face.networks import mesh_square
from edge_fer.perception.face.package import open_face_mesh
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.window import to_rgb

_VIEW_PX = 288
_VIEW_MARGIN = 1.3
# For the left eye, then the right: inner corner, outer corner, upper lid, lower lid, iris.
_EYES = ((362, 263, 386, 374, 473), (133, 33, 159, 145, 468))
_LIPS, _MOUTH_CORNERS = (13, 14), (61, 291)


class Teacher:
    def __init__(self) -> None:
        self._mesh = open_face_mesh(stills=True, faces=1, refined=True)

    def measure(self, face: Face) -> dict[str, Any]:
        """Fields of `patches.FACE`. It is shown this face alone, upright and in the middle."""
        centre, edge = mesh_square(face.points_xyz)
        view = Square(centre, abs(edge) * _VIEW_MARGIN * face.shape.unit / abs(face.shape.unit))
        found = self._mesh.process(to_rgb(view.cut(face.image, _VIEW_PX))).multi_face_landmarks
        if not found:
            return dict.fromkeys(("lid_gaps", "irises", "lip_gap", "mouth_width"), np.nan)
        units = abs(view.edge) / abs(face.shape.unit)

        def points(numbers: tuple[int, ...]) -> Any:
            marks = (found[0].landmark[number] for number in numbers)
            return np.array([(mark.x, mark.y, mark.z) for mark in marks]) * units

        lid_gaps, irises = [], []
        for numbers, outward in zip(_EYES, (1, -1), strict=True):
            inner, outer, upper, lower, iris = points(numbers)
            width = np.linalg.norm(outer - inner)  # In three dimensions it is the same at any yaw.
            lid_gaps.append(np.linalg.norm((upper - lower)[:2]) / width)
            irises.append((iris - (inner + outer) / 2)[:2] * (outward, 1) / width)
        return {
            "lid_gaps": lid_gaps,
            "irises": irises,
            "lip_gap": np.linalg.norm(np.subtract(*points(_LIPS))),
            "mouth_width": np.linalg.norm(np.subtract(*points(_MOUTH_CORNERS))),
        }
