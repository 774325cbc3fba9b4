"""Augmentation that turns and nods a frontal face, by draping it over an average head.

Most training faces look into the lens, and most cabin cameras see a half profile from above or
below. Lengths are in eye distances from the middle of the face, as complex numbers x + iy.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from edge_fer.arrays import Floats

SIDE_PX = 104
UNIT_PX = 34.0
_AXIS = (np.arange(SIDE_PX) - (SIDE_PX - 1) / 2) / UNIT_PX


def _depth(x: Floats | float, y: Floats | float) -> Floats:
    """How far an average face stands in front of its eyes: an ellipsoid, a nose and lips."""
    head = 1.1 * np.sqrt(np.maximum(1 - (x / 1.3) ** 2 - (y / 2.2) ** 2, 0.05))
    nose = 0.36 * np.exp(-((x / 0.24) ** 2) - ((y - 0.05) / 0.33) ** 2)
    lips = 0.12 * np.exp(-((x / 0.5) ** 2) - ((y - 0.55) / 0.35) ** 2)
    return head + nose + lips - 1


class HeadTurn(NamedTuple):
    yaw_rad: float
    pitch_rad: float
    source_xy: Floats  # (SIDE_PX, SIDE_PX, 2): the point of the frontal face that each pixel shows

    def moved(self, points: Floats) -> Floats:
        """Where points of the frontal face come to lie."""
        depth = _depth(points.real, points.imag)
        return _turned(points.real, depth, self.yaw_rad) + 1j * _turned(
            points.imag, depth, self.pitch_rad
        )


def _turned(along: Floats, depth: Floats, angle_rad: float) -> Floats:
    return along * np.cos(angle_rad) + depth * np.sin(angle_rad)


@cache
def head_turn(yaw_deg: int, pitch_deg: int) -> HeadTurn:
    yaw_rad, pitch_rad = np.radians((yaw_deg, pitch_deg)).tolist()
    line = np.linspace(-2.5, 2.5, 200)

    def shown(depth: Floats, angle_rad: float) -> Floats:
        """Inverts the turn along one line. What goes behind the head shrinks to nothing."""
        return np.interp(_AXIS, np.maximum.accumulate(_turned(line, depth, angle_rad)), line)

    rows = np.transpose([shown(_depth(x, line), pitch_rad) for x in _AXIS])
    source_xy = []
    for row in rows:
        x = shown(_depth(line, np.interp(line, _AXIS, row)), yaw_rad)
        source_xy.append(np.stack((x, np.interp(x, _AXIS, row)), axis=1))
    return HeadTurn(yaw_rad, pitch_rad, np.array(source_xy, np.float32))
