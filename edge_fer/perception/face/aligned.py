"""Aligns a face by its eyes to 400×400 pixels, the first step of both papers' methods."""

from typing import NamedTuple

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.window import still_window

SIDE_PX = 400
# The paper gave the eyes' place in a figure; these fit the region sizes that it reports.
EYE_GAP_PX = 170
EYE_ROW_PX = 120


class AlignedFace(NamedTuple):
    """A grey face, turned and scaled so that the eyes are always in the same place."""

    grey: Image
    points: Floats  # the 468 mesh points in it
    centres: dict[str, complex]  # of each region

    def region(self, name: str, edge_px: int) -> Image:
        centre = self.centres[name]
        return Square(complex(round(centre.real), round(centre.imag)), edge_px).cut(
            self.grey, edge_px
        )

    def equalising_table(self) -> Image:
        """For `cv2.LUT`: histogram equalisation of the whole face, to apply to any part of it."""
        below = np.cumsum(cv2.calcHist([self.grey], [0], None, [256], [0, 256]))
        darkest = below[below > 0][0]
        shares = (below - darkest).clip(0) / max(below[-1] - darkest, 1)
        return np.rint(shares * 255).astype(np.uint8)


def align(face: Face) -> AlignedFace:
    shape = face.shape
    step = (shape.left_eye - shape.right_eye) / EYE_GAP_PX
    centre = (shape.left_eye + shape.right_eye) / 2 + 1j * (SIDE_PX / 2 - EYE_ROW_PX) * step
    window = still_window(face.image, centre, 1.5 * SIDE_PX * abs(step), SIDE_PX * 3 // 2)
    origin = centre - SIDE_PX / 2 * (1 + 1j) * step
    centres = {"left_eye": shape.left_eye, "right_eye": shape.right_eye, "mouth": shape.mouth}
    return AlignedFace(
        window.cut(Square(centre, SIDE_PX * step), SIDE_PX),
        (face.points_xyz[:, 0] + 1j * face.points_xyz[:, 1] - origin) / step,
        {name: (point - origin) / step for name, point in centres.items()},
    )
