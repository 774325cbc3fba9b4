"""What the follower network learns from: patches of whole faces, labelled by the face mesh."""

import cmath
import math
from collections.abc import Iterable, Iterator
from functools import cache
from random import Random
from typing import Any

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.networks import Mesh, mesh_square
from edge_fer.perception.face.shape import measure
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.window import to_grey
from training import head_turn

FOLDER = "whole-faces"
# A patch is larger than the network's crop, so that augmentation can move the crop about in it.
PATCH_PX = 112
PATCH_UNITS = 4.8  # in eye distances
_VIEW_PX = 240  # The mesh labels a colour picture of the same square.
_SURELY_NO_FACE = -3.0  # the mesh's presence logit
# Only a face that is nearer to frontal than this can be turned convincingly.
_FRONTAL_DEG = 25
_TURNS_DEG = range(-30, 31, 6)

# Points are in eye distances from the middle of the patch. All are NaN where there is no face.
WHOLE_FACE = np.dtype(
    [
        ("patch", "u1", (PATCH_PX, PATCH_PX)),
        ("parts", "c8", 3),  # right eye, left eye, mouth
        ("size", "f4"),  # the eye distance as the mesh measures it in the patch
        ("yaw_deg", "f4"),
        ("pitch_deg", "f4"),
    ]
)


def whole_face_records(faces: Iterable[Face]) -> Iterator[tuple[Any, ...]]:
    """For each face: itself, a copy with the head turned, and a place in its picture without it."""
    mesh, rng = Mesh(), Random(0)
    for face in faces:
        shape = face.shape
        square = Square(shape.centre, shape.unit * PATCH_UNITS)
        centre, edge = mesh_square(face.points_xyz)
        to_view = _VIEW_PX / square.edge
        aim = Square((centre - square.centre) * to_view + _VIEW_PX / 2 * (1 + 1j), edge * to_view)
        views = [square.cut(face.image, _VIEW_PX)]
        if max(abs(shape.yaw_deg), abs(shape.pitch_deg)) < _FRONTAL_DEG:
            source_xy = _turning_map(rng.choice(_TURNS_DEG), rng.choice(_TURNS_DEG))
            views.append(
                cv2.remap(views[0], *source_xy, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
            )
        for view in views:
            points_xyz, presence = mesh.fit_frame(view, aim)
            if presence > 0:
                found = measure((points_xyz - _VIEW_PX / 2) * PATCH_UNITS / _VIEW_PX)
                yield _patch(view), found[:3], abs(found.unit), found.yaw_deg, found.pitch_deg
        elsewhere = shape.centre + shape.unit * cmath.rect(rng.uniform(2.5, 5), rng.uniform(0, 7))
        height, width = face.image.shape[:2]
        if 0 < elsewhere.real < width and 0 < elsewhere.imag < height:
            view = Square(elsewhere, square.edge).cut(face.image, _VIEW_PX)
            if mesh.fit_frame(view, aim).presence < _SURELY_NO_FACE:
                yield _patch(view), [math.nan] * 3, math.nan, math.nan, math.nan


def _patch(view: Image) -> Image:
    return cv2.resize(to_grey(view), (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_AREA)


@cache
def _turning_map(yaw_deg: int, pitch_deg: int) -> tuple[Floats, Floats]:
    """For each pixel of a turned view, the x and the y in the frontal view that it shows."""
    side_px, unit_px = head_turn.SIDE_PX, head_turn.UNIT_PX
    grid_xy = np.stack(np.meshgrid(*[(np.arange(side_px) - (side_px - 1) / 2) / unit_px] * 2), -1)
    moves = (head_turn.head_turn(yaw_deg, pitch_deg).source_xy - grid_xy).astype(np.float32)
    # The turn covers the face only. What is around the face moves as its rim does.
    moves = Square(side_px / 2 * (1 + 1j), PATCH_UNITS * unit_px).cut(moves, _VIEW_PX)
    moves_px = moves * (_VIEW_PX / PATCH_UNITS)
    rows, columns = np.indices((_VIEW_PX, _VIEW_PX), np.float32)
    return columns + moves_px[..., 0], rows + moves_px[..., 1]
