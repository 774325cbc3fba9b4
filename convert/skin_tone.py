"""Apparent skin tone, from the colour of the cheeks. It depends on the light too."""

import math

import cv2
import numpy as np

from edge_fer.perception.face.face import Face
from edge_fer.perception.face.square import Square

_CHEEK_POINTS = (50, 280)
# The lowest individual typology angle of each group: the usual six, joined in pairs.
_TONES_DEG = {"light": 41, "medium": 10, "dark": -180}


def skin_tone(face: Face) -> str:
    """`face` must be from a colour picture."""
    cheeks = [
        Square(complex(*face.points_xyz[point, :2]), 0.25 * face.shape.unit).cut(face.image, 16)
        for point in _CHEEK_POINTS
    ]
    lab = cv2.cvtColor(np.vstack(cheeks) / np.float32(255), cv2.COLOR_BGR2Lab)
    lightness, _, yellowness = np.median(lab, axis=(0, 1)).tolist()
    angle_deg = math.degrees(math.atan2(lightness - 50, yellowness))
    return next(tone for tone, lowest_deg in _TONES_DEG.items() if angle_deg >= lowest_deg)
