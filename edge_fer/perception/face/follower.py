"""Follows a face from frame to frame with a small network, between runs of the face mesh."""

import cmath
import math
from operator import add
from pathlib import Path

from edge_fer.arrays import Image
from edge_fer.perception.crop_network import SHIPPED_NETWORKS, CropNetwork
from edge_fer.perception.face.face import Face, window_around
from edge_fer.perception.face.networks import mesh_square
from edge_fer.perception.face.shape import Shape
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.window import Window
from edge_fer.perception.layout import FOLLOWER, USUAL_PARTS

# The network is most exact on a centred face. After a larger move than this, in eye distances, it
# looks again.
_CENTRED = 0.15
_MOST_LOOKS = 3
# The network is no longer trusted once its logit for a lost face has risen halfway to this, from
# what it was on the face that the mesh last confirmed. That is -7 on a clear face, and may stay
# near 0 on a dim or masked one.
_SURELY_LOST = 2.0
# The share of a new correction that is taken. The rest is kept, to average out the mesh's jitter.
_NEW_SHARE = 0.6
# The mesh's square on a usual face: its side in eye distances, and how far its centre falls behind
# the features when the head turns to profile.
_MESH_UNITS, _MESH_SHIFT = 3.9, 0.55

# For each of the network's measures, the mesh's value less the network's.
Correction = list[float]


class Follower:
    """Finds the eyes, the mouth and the head's pose near where they were in the last frame.

    The network is a little wrong on each face, in a way that changes slowly. So each time that the
    mesh runs, `correct` measures that error, and `follow` then takes it off.
    """

    def __init__(self, folder: Path = SHIPPED_NETWORKS) -> None:
        self.network = CropNetwork(FOLLOWER, folder)
        self.face: Face | None = None  # as last seen
        self._correction: Correction = []
        self._lost_above = 0.0
        self._mesh_square = Square(0j, 0j)  # in eye distances from the face's centre

    def correct(self, face: Face) -> None:
        """Goes on from a face that the mesh has just fitted."""
        shape, centre, unit = face.shape, face.shape.centre, face.shape.unit
        lost, *measures = self.network.read(face.window, centre, unit)
        moves = [
            (at - centre) / unit - usual for at, usual in zip(shape[:3], USUAL_PARTS, strict=True)
        ]
        moves_xy = [value for move in moves for value in (move.real, move.imag)]
        right = (*moves_xy, 0.0, shape.yaw_deg, shape.pitch_deg)
        errors = [value - measure for value, measure in zip(right, measures, strict=True)]
        before = errors if self.face is None else self._correction
        self._correction = [
            old + _NEW_SHARE * (new - old) for old, new in zip(before, errors, strict=True)
        ]
        self._lost_above = (lost + _SURELY_LOST) / 2
        square = mesh_square(face.points_xyz)
        self._mesh_square = Square((square.centre - centre) / unit, square.edge / unit)
        self.face = face

    def follow(self, image: Image) -> Face | None:
        """The face in this frame, or None if the network cannot find it."""
        if (last := self.face) is None:
            return None
        found = self._locate(image, last.shape, self._correction, self._lost_above)
        if found is not None:
            self.face = Face(image, last.points_xyz, *found)
        return found and self.face

    def centred(self, image: Image, rough: Square) -> Square | None:
        """A better square for the mesh than the detector's, if the network finds a face in it."""
        unit = rough.edge / _MESH_UNITS
        right, left, mouth = (rough.centre + unit * usual for usual in USUAL_PARTS)
        guess = Shape(right, left, mouth, unit, 0.0, 0.0, 0.0, 0.0)
        if (found := self._locate(image, guess, [0.0] * len(FOLLOWER.measures), 0.0)) is None:
            return None
        shape = found[0]
        shift = -_MESH_SHIFT * math.sin(math.radians(shape.yaw_deg))
        return Square(shape.centre + shift * shape.unit, _MESH_UNITS * shape.unit)

    @property
    def square(self) -> Square:
        """Where the mesh should look for the face as it was last seen."""
        assert self.face is not None
        shape, square = self.face.shape, self._mesh_square
        return Square(shape.centre + square.centre * shape.unit, square.edge * shape.unit)

    def _locate(
        self, image: Image, last: Shape, correction: Correction, lost_above: float
    ) -> tuple[Shape, Window] | None:
        for _ in range(_MOST_LOOKS):
            centre, unit, window = last.centre, last.unit, window_around(image, last)
            lost, *measures = self.network.read(window, centre, unit)
            if lost > lost_above:
                return None
            right_x, right_y, left_x, left_y, mouth_x, mouth_y, growth, yaw_deg, pitch_deg = map(
                add, measures, correction
            )
            right = centre + unit * (USUAL_PARTS[0] + complex(right_x, right_y))
            left = centre + unit * (USUAL_PARTS[1] + complex(left_x, left_y))
            mouth = centre + unit * (USUAL_PARTS[2] + complex(mouth_x, mouth_y))
            grown = cmath.rect(abs(unit) * (1 + growth), cmath.phase(left - right))
            last = Shape(
                right, left, mouth, grown, yaw_deg, pitch_deg, last.lip_gap, last.mouth_width
            )
            if abs(last.centre - centre) < _CENTRED * abs(unit):
                return last, window
        return None
