"""The geometry-visualization method's lines, and drawing them on a face."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.perception.face.aligned import AlignedFace

# 29 lines between 44 mesh points. The paper showed its own only in a figure; these follow its text.
LINES = (
    *((70, 33), (105, 159), (66, 158), (107, 133)),  # right brow to lid
    *((300, 263), (334, 386), (296, 385), (336, 362)),  # left brow to lid
    *((160, 144), (158, 153), (387, 373), (385, 380)),  # lid to lid
    (107, 336),  # brow to brow
    *((33, 61), (263, 291), (133, 98), (362, 327)),  # eye to mouth corner, and to nose
    *((98, 61), (327, 291), (97, 37), (326, 267), (2, 0)),  # nose to lip
    *((81, 178), (13, 14), (311, 402), (40, 91), (270, 321)),  # lip to lip
    *((61, 291), (84, 314)),  # width of the mouth, and of the lower lip
)
# Half a pixel wide once the face is 32×32: thinner lines vanish there.
_THICKNESS_PX = 6


def draw_lines(face: AlignedFace, lines: Sequence[tuple[int, int]]) -> Image:
    points_xy = np.rint(np.stack((face.points.real, face.points.imag), axis=1)).astype(np.int32)
    drawn = face.grey.copy()
    if lines:
        cv2.polylines(drawn, list(points_xy[np.array(lines)]), False, 255, _THICKNESS_PX)
    return drawn
