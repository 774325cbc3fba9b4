"""What the 468 mesh points say about a face: where its parts are and which way it points."""

import math
from typing import NamedTuple

import numpy as np

from edge_fer.arrays import Floats

# Each row is averaged. "Left" is the person's own left, on the right of an unmirrored picture.
_MARKS = np.array(
    (
        (33, 133, 33, 133),  # right eye
        (362, 263, 362, 263),  # left eye
        (13, 13, 13, 13),  # upper lip, inside
        (14, 14, 14, 14),  # lower lip, inside
        (10, 10, 10, 10),  # top of the forehead
        (2, 2, 2, 2),  # under the nose
        (33, 127, 234, 93),  # right side
        (263, 356, 454, 323),  # left side
        (61, 61, 61, 61),  # right corner of the mouth
        (291, 291, 291, 291),  # left corner of the mouth
    )
)
# Forehead to nose, in eye distances: the median on FER+.
_UPPER_FACE = 1.56
# That line leans back on a level head, and the mesh understates a nod. Fitted on people 1 to 5 of
# Pointing'04.
_LEVEL_DEG = 9.0
_PITCH_GAIN = 1.5


class Shape(NamedTuple):
    """The positions of a face's eyes and mouth, its size, and the direction of the head."""

    right_eye: complex
    left_eye: complex
    mouth: complex
    # From the right eye toward the left, as long as the eye distance would be if seen from the
    # front. Every size on the face is given in these units.
    unit: complex
    yaw_deg: float  # positive to the person's left
    pitch_deg: float  # positive up
    lip_gap: float  # in units
    mouth_width: float  # in units

    @property
    def centre(self) -> complex:
        return (self.right_eye + self.left_eye) / 4 + self.mouth / 2


def measure(points_xyz: Floats) -> Shape:
    marks = points_xyz[_MARKS].mean(axis=1).tolist()
    right, left, upper, lower, forehead, nose, right_side, left_side, *corners = marks
    # Lengths in three dimensions do not shrink as the head turns.
    upper_face_px = math.dist(forehead, nose)
    unit_px = (math.dist(right, left) + upper_face_px / _UPPER_FACE) / 2
    right_eye, left_eye = complex(*right[:2]), complex(*left[:2])
    eye_line = left_eye - right_eye
    yaw = math.asin((left_side[2] - right_side[2]) / math.dist(left_side, right_side))
    pitch = math.asin((forehead[2] - nose[2]) / upper_face_px)
    return Shape(
        right_eye,
        left_eye,
        mouth=(complex(*upper[:2]) + complex(*lower[:2])) / 2,
        unit=eye_line / abs(eye_line) * unit_px,
        yaw_deg=math.degrees(yaw),
        pitch_deg=(math.degrees(pitch) - _LEVEL_DEG) * _PITCH_GAIN,
        lip_gap=math.dist(upper, lower) / unit_px,
        mouth_width=math.dist(*corners) / unit_px,
    )
