"""The figures by which a mount is judged, taken from one frame."""

from typing import NamedTuple

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.driver.mount.search import roll_deg
from edge_fer.perception import visibility
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.window import part_around, to_grey

_MIDDLE_UNITS = 1.75  # in eye distances: the eyes, nose and mouth
_MIDDLE_PX = 84
_BURNT_LEVEL = 245
_DIM_MARGIN = 2.0  # Advice comes while there is still twice the light that a face needs.
# A border is black (16 in limited-range video), and as flat as compression leaves it.
_BLACK_LEVEL, _BORDER_RIPPLE = 20, 4
# It ends in a straight line: this share of a row just inside it is lit. A dark cabin does not.
_LIT_SHARE, _JUST_INSIDE_PX = 0.4, 4


class Room(NamedTuple):
    """The distance from the face to each edge of the picture, in eye distances."""

    above: float  # from between the eyes
    below: float
    left: float  # from the middle of the face
    right: float


class FaceFigures(NamedTuple):
    """The size, position, angle, brightness and sharpness of the face in one frame."""

    eye_gap_px: float
    room: Room
    yaw_deg: float  # positive to the person's left
    pitch_deg: float  # positive up
    roll_deg: float  # positive clockwise in the picture
    brightness: float
    is_noisy: bool  # the face's contrast is close to the picture's noise
    burnt_share: float  # of the middle of the face, which is plain white
    sharpness: float  # about 0.8 in focus, and 0.3 when no detail is left


def measure_face(face: Face) -> FaceFigures:
    shape = face.shape
    part, _ = part_around(face.image, shape.centre, _MIDDLE_UNITS * abs(shape.unit))
    method = cv2.INTER_AREA if len(part) > _MIDDLE_PX else cv2.INTER_CUBIC
    middle = cv2.resize(to_grey(part), (_MIDDLE_PX, _MIDDLE_PX), interpolation=method)
    return FaceFigures(
        eye_gap_px=abs(shape.unit),
        room=_room_around(face),
        yaw_deg=shape.yaw_deg,
        pitch_deg=shape.pitch_deg,
        roll_deg=roll_deg(face),
        brightness=face.brightness,
        is_noisy=visibility.is_too_dark(face, _DIM_MARGIN),
        burnt_share=float((middle >= _BURNT_LEVEL).mean()),
        sharpness=_sharpness(middle),
    )


def _sharpness(middle: Image) -> float:
    """The strongest fine edges over the strongest coarse ones, by differences of Gaussians.

    As a ratio on a face of fixed size, it does not depend on the light, the skin or the camera's
    resolution.
    """
    fine, medium, coarse = (cv2.GaussianBlur(middle.astype("f4"), (0, 0), px) for px in (1, 2, 4))
    edges = np.abs((fine - medium, medium - coarse))[:, 4:-4, 4:-4]
    fine_edge, coarse_edge = np.percentile(edges, 98, axis=(1, 2))
    return float(fine_edge / max(coarse_edge, 1e-3))


def _room_around(face: Face) -> Room:
    """A 16:9 source in a 4:3 frame has black borders, and the picture ends where they begin."""
    grey, shape = to_grey(face.image), face.shape
    height, width = grey.shape
    top, left = _border_px(grey[:, ::8]), _border_px(grey[::8].T)
    eyes_y, middle_x = (shape.left_eye + shape.right_eye).imag / 2, shape.centre.real
    room_px = (eyes_y - top, height - top - eyes_y, middle_x - left, width - left - middle_x)
    return Room(*(px / abs(shape.unit) for px in room_px))


def _border_px(rows: Image) -> int:
    """The height of the equal black borders above and below the picture, or 0."""
    black = min(int(np.median(rows[0])), _BLACK_LEVEL)
    lit_shares = (rows > black + _BORDER_RIPPLE).mean(axis=1)
    in_either = np.maximum(lit_shares, lit_shares[::-1])
    border_px = int((in_either > _LIT_SHARE / 2).argmax())
    just_inside = in_either[border_px : border_px + _JUST_INSIDE_PX]
    return border_px if just_inside.max() > _LIT_SHARE else 0
