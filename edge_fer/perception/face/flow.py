"""Follows a face by optical flow, for as long as it moves in one piece."""

import math

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.face import Face, window_around
from edge_fer.perception.face.shape import Shape

_POINTS = np.array(
    (
        *(33, 133, 362, 263),  # corners of the eyes
        *(168, 98, 327, 4),  # bridge, wings and tip of the nose
        *(61, 291, 0, 17),  # corners of the mouth, outer edges of the lips
    )
)
# Rows: the right eye's, left eye's and mouth's share of each point's movement.
_PART_WEIGHTS = np.array(
    (
        (0.4, 0.4, 0, 0, 0.2, 0, 0, 0, 0, 0, 0, 0),
        (0, 0, 0.4, 0.4, 0.2, 0, 0, 0, 0, 0, 0, 0),
        (0, 0, 0, 0, 0, 0, 0, 0, 0.25, 0.25, 0.25, 0.25),
    ),
    np.complex64,
)
_RIGID = 8  # so many of the points move only with the head
_PATCH_PX = (9, 9)
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)

# Past any of these the mesh must look again. Lengths are in eye distances.
MAX_STRAIN = 0.07  # a point's departure from the face's common movement
MAX_TRAVEL = 0.6
MAX_CHANGE = 0.45  # mean change of the patches' pixels, over the face's contrast
# A little past the first two, the mesh can wait one frame, so that no frame pays for both.
_MAX_DRIFT = 2.5


def _halved(grey: Image) -> Image:
    """Flow is as exact as the mesh on half the window, at a quarter of the cost."""
    return cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _last_coefficient(first: Floats, last: Floats) -> Floats:
    """What turns values into their least-squares slope on `last`, beside a constant and `first`."""
    first, last = first - first.sum() / len(first), last - last.sum() / len(last)
    own = last - first * (np.vdot(first, last) / np.vdot(first, first))
    return own.conj() / np.vdot(own, own)


class Flow:
    """Every frame is compared with the one that the mesh saw, so errors do not add up."""

    def __init__(self, key: Face) -> None:
        self._key = key
        self._small = _halved(key.window.grey)
        self._contrast = cv2.meanStdDev(self._small)[1].item() + 1
        self._scale = key.window.scale / 2
        self._unit_px = abs(key.shape.unit) * self._scale
        points = np.ascontiguousarray(key.points_xyz[_POINTS, :2]).view(np.complex64)
        self._from = ((points - key.window.origin) * self._scale - (0.5 + 0.5j)).astype("c8")
        self._to = self._from.copy()
        # Least squares: these turn the points' movements into a growth-and-turn, and a residue.
        spread = self._from.ravel() - self._from.mean()
        self._to_growth = spread.conj() / np.vdot(spread, spread)
        self._to_strain = np.eye(len(spread)) - 1 / len(spread) - np.outer(spread, self._to_growth)
        # When the head turns, each point also moves in proportion to its depth.
        depths = key.points_xyz[_POINTS[:_RIGID], 2] * self._scale
        self._to_turn = _last_coefficient(spread[:_RIGID], depths)
        self.travel = 0j  # how far the face has come since the key frame, in picture pixels
        self.drift = 0.0  # past 1, the next frame should have the mesh

    def follow(self, image: Image) -> Face | None:
        """The face in this frame, or None when it has changed too much to be sure."""
        key, shape = self._key, self._key.shape
        if image.shape != key.image.shape:
            return None
        window = window_around(image, shape)
        _, found, change = cv2.calcOpticalFlowPyrLK(
            self._small,
            _halved(window.grey),
            self._from.view(np.float32),
            self._to.view(np.float32),
            winSize=_PATCH_PX,
            maxLevel=1,
            criteria=_STOP,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        if not found.all() or change.sum() > MAX_CHANGE * self._contrast * len(_POINTS):
            return None
        moves = (self._to - self._from).ravel()
        right, left, mouth = (_PART_WEIGHTS @ moves / self._scale).tolist()
        self.travel = (right + left) / 2
        self.drift = max(
            abs(self.travel) / (MAX_TRAVEL * abs(shape.unit)),
            abs(self._to_strain @ moves).max() / (MAX_STRAIN * self._unit_px),
        )
        if self.drift > _MAX_DRIFT:
            return None
        level = abs(shape.unit) / shape.unit
        turn = complex(self._to_turn @ moves[:_RIGID]) * level
        moved = Shape(
            shape.right_eye + right,
            shape.left_eye + left,
            shape.mouth + mouth,
            shape.unit * (1 + complex(self._to_growth @ moves)),
            shape.yaw_deg - math.degrees(turn.real),
            shape.pitch_deg + math.degrees(turn.imag),
            shape.lip_gap,
            shape.mouth_width,
        )
        return Face(image, key.points_xyz, moved, window)
