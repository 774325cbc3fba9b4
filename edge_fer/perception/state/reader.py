"""Reads the eyes and the mouth of one face."""

import math
from pathlib import Path
from typing import Any, NamedTuple

from edge_fer.perception.crop_network import SHIPPED_NETWORKS, CropNetwork
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.window import Window, frame_window
from edge_fer.perception.layout import EYE, MOUTH

REGIONS = ("left_eye", "right_eye", "mouth")
CLOSED_ABOVE = 0.5
YAWN_ABOVE = 0.5

# Added to the network's logit, which learned from far more open eyes than closed. It is the most
# that calls no more smiles closed, among the even-numbered people of the smile test.
CLOSED_BIAS = 2.5
# The eyes get a sharper window of their own, this many eye distances and pixels wide.
_EYES_UNITS, _EYES_PX = 2.1, 112
_STRIP_TALLNESS = 0.34  # of its width, for a level head
# The far eye of a turned head counts less from the first yaw on, and is hidden from the second.
_FAR_EYE_DEG = (10.0, 50.0)
# A region is outside the picture unless its centre is this many eye distances inside.
_EDGE_UNITS = 0.15
# Degrees that the eye turns for an iris that moves by one eye width: the eye is about 30 mm wide,
# and its iris 12 mm from the centre of the eyeball.
_DEG_AN_EYE_WIDTH = math.degrees(30 / 12)
# The network understates the iris's movement: by a third sideways, against its teacher on the
# even-numbered drivers, and by about half up and down, where the lids hide the iris's edge.
_SIDEWAYS_GAIN, _VERTICAL_GAIN = 1.5, 2.0
# Where the iris is when the eye looks where the head points: its height, and how far it seems to
# move as the head turns, since it stands in front of the corners. Medians on KDEF and Pointing'04.
_IRIS_AHEAD_Y = -0.055
_IRIS_PARALLAX = 0.12


class Direction(NamedTuple):
    """Where a head or a gaze points."""

    yaw_deg: float  # positive to the person's left
    pitch_deg: float  # positive up


class Eye(NamedTuple):
    """The measurements of one eye, or of both together."""

    closed: float  # probability
    opening: float  # between the lids, in eye widths
    iris_x: float  # from between the corners, in eye widths; positive to the person's left
    iris_y: float  # positive down

    @property
    def is_closed(self) -> bool:
        return self.closed > CLOSED_ABOVE


class _Read(NamedTuple):
    """One eye, with what is needed to average it with the other."""

    eye: Eye
    closed_logit: float
    weight: float


class Mouth(NamedTuple):
    """The measurements of the mouth."""

    yawn: float  # probability
    opening: float  # between the lips, in eye distances


class FaceState(NamedTuple):
    """The eyes and the mouth of one face. A part that is hidden is None."""

    left_eye: Eye | None
    right_eye: Eye | None
    mouth: Mouth | None
    eyes: Eye | None  # both together, with the nearer and clearer one counting more

    @property
    def hidden(self) -> tuple[str, ...]:
        return hidden_regions(self)


def hidden_regions(seen: Any) -> tuple[str, ...]:
    """The regions that cannot be read, in a `FaceState` or an `Observation`."""
    return tuple(region for region in REGIONS if getattr(seen, region) is None)


def probability(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


def gaze_of(head: Direction, eyes: Eye | None) -> Direction | None:
    if eyes is None or eyes.is_closed:
        return None
    ahead_x = _IRIS_PARALLAX * math.sin(math.radians(head.yaw_deg))
    return Direction(
        head.yaw_deg + _DEG_AN_EYE_WIDTH * (_SIDEWAYS_GAIN * eyes.iris_x - ahead_x),
        head.pitch_deg - _VERTICAL_GAIN * _DEG_AN_EYE_WIDTH * (eyes.iris_y - _IRIS_AHEAD_Y),
    )


class StateReader:
    """Runs the eye and mouth networks on a face. Not for sharing between threads."""

    def __init__(self, folder: Path = SHIPPED_NETWORKS) -> None:
        self.eye, self.mouth = CropNetwork(EYE, folder), CropNetwork(MOUTH, folder)

    def read(self, face: Face, in_stream: bool = False) -> FaceState:
        """To save time in a stream, only the strip of the picture that holds the eyes is read."""
        shape = face.shape
        between, unit_px = (shape.left_eye + shape.right_eye) / 2, abs(shape.unit)
        tallness = _STRIP_TALLNESS + abs(shape.unit.imag) / unit_px if in_stream else 1.0
        side_px = _EYES_UNITS * unit_px
        window = frame_window(face.image, between, side_px, _EYES_PX, tallness=tallness)
        left = self._read_eye(face, window, shape.left_eye, 1)
        right = self._read_eye(face, window, shape.right_eye, -1)
        return FaceState(
            left and left.eye, right and right.eye, self._read_mouth(face), _both(left, right)
        )

    def _read_eye(self, face: Face, window: Window, centre: complex, side: int) -> _Read | None:
        """`side` is 1 for the left eye and -1 for the right, which the network sees mirrored."""
        nearness = _nearness(side * face.shape.yaw_deg)
        if nearness <= 0 or not _in_picture(centre, face):
            return None
        closed, hidden, opening, x, y = self.eye.read(window, centre, face.shape.unit, side < 0)
        if hidden >= 0:
            return None
        closed += CLOSED_BIAS
        eye = Eye(probability(closed), max(opening, 0.0), side * x, y)
        return _Read(eye, closed, nearness * probability(-hidden))

    def _read_mouth(self, face: Face) -> Mouth | None:
        shape = face.shape
        if not _in_picture(shape.mouth, face):
            return None
        yawn, hidden, opening = self.mouth.read(face.window, shape.mouth, shape.unit)
        return Mouth(probability(yawn), max(opening, 0.0)) if hidden < 0 else None


def _both(left: _Read | None, right: _Read | None) -> Eye | None:
    """The weighted mean of the eyes that were read."""
    if left is None or right is None:
        only = left or right
        return only and only.eye
    share, one, other = right.weight / (left.weight + right.weight), left.eye, right.eye
    return Eye(
        probability(left.closed_logit + share * (right.closed_logit - left.closed_logit)),
        one.opening + share * (other.opening - one.opening),
        one.iris_x + share * (other.iris_x - one.iris_x),
        one.iris_y + share * (other.iris_y - one.iris_y),
    )


def _nearness(away_deg: float) -> float:
    start_deg, end_deg = _FAR_EYE_DEG
    return min((end_deg - away_deg) / (end_deg - start_deg), 1.0)


def _in_picture(point: complex, face: Face) -> bool:
    height, width = face.image.shape[:2]
    rim_px = _EDGE_UNITS * abs(face.shape.unit)
    return rim_px <= point.real <= width - rim_px and rim_px <= point.imag <= height - rim_px
