"""Reads the eyes and the mouth of one face."""

import math
from pathlib import Path
from typing import NamedTuple

from edge_fer.arrays import Image
from edge_fer.errors import ModelError
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.window import frame_window
from edge_fer.perception.int8 import Int8Network, standardising
from edge_fer.perception.state.layout import EYE, MOUTH, Layout
from edge_fer.runtime import MODELS_DIR, load_interpreter

SHIPPED_NETWORKS = MODELS_DIR / "driver_state"
REGIONS = ("left_eye", "right_eye", "mouth")
CLOSED_ABOVE = 0.5
YAWN_ABOVE = 0.5

# Added to the network's logit, which learned from far more open eyes than closed. It is the most
# that calls no more smiles closed, among the even-numbered people of the smile test.
CLOSED_BIAS = 2.5
# The eyes get a sharper window of their own, this many eye distances and pixels wide.
_EYES_UNITS, _EYES_PX = 2.1, 112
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
    yaw_deg: float  # positive to the person's left
    pitch_deg: float  # positive up


class Eye(NamedTuple):
    closed: float  # probability
    opening: float  # between the lids, in eye widths
    iris_x: float  # from between the corners, in eye widths; positive to the person's left
    iris_y: float  # positive down


class Mouth(NamedTuple):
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
        return tuple(name for name, part in zip(REGIONS, self, strict=False) if part is None)


def probability(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


def gaze_of(head: Direction, eyes: Eye | None) -> Direction | None:
    if eyes is None or eyes.closed > CLOSED_ABOVE:
        return None
    ahead_x = _IRIS_PARALLAX * math.sin(math.radians(head.yaw_deg))
    return Direction(
        head.yaw_deg + _DEG_AN_EYE_WIDTH * (_SIDEWAYS_GAIN * eyes.iris_x - ahead_x),
        head.pitch_deg - _VERTICAL_GAIN * _DEG_AN_EYE_WIDTH * (eyes.iris_y - _IRIS_AHEAD_Y),
    )


class StateNetwork:
    def __init__(self, layout: Layout, folder: Path = SHIPPED_NETWORKS) -> None:
        path = folder / f"{layout.name}.tflite"
        try:
            self._network = Int8Network(load_interpreter(path.read_bytes()))
        except (OSError, ValueError) as error:
            raise ModelError(f"{path} is missing or damaged; install edge-fer again") from error
        self._scales = (*[1] * len(layout.logits), *layout.lengths.values())

    def run(self, crop: Image) -> list[float]:
        """The layout's logits, then its lengths."""
        outputs = self._network.run(crop, *standardising(crop)).tolist()
        return [output / scale for output, scale in zip(outputs, self._scales, strict=True)]


class StateReader:
    """Not for sharing between threads: give each its own."""

    def __init__(self, folder: Path = SHIPPED_NETWORKS) -> None:
        self._eye, self._mouth = StateNetwork(EYE, folder), StateNetwork(MOUTH, folder)

    def read(self, face: Face) -> FaceState:
        shape = face.shape
        between = (shape.left_eye + shape.right_eye) / 2
        window = frame_window(face.image, between, _EYES_UNITS * abs(shape.unit), _EYES_PX)
        eyes: list[Eye | None] = [None, None]
        sums, total = [0.0] * 4, 0.0
        for index, (centre, side) in enumerate(((shape.left_eye, 1), (shape.right_eye, -1))):
            weight = _nearness(side * shape.yaw_deg)
            if weight <= 0 or not _in_picture(centre, face):
                continue
            crop = EYE.crop(window, EYE.square(centre, shape.unit), mirrored=side < 0)
            closed, hidden, opening, x, y = self._eye.run(crop)
            if hidden < 0:
                values = (closed + CLOSED_BIAS, max(opening, 0.0), side * x, y)
                eyes[index] = Eye(probability(values[0]), *values[1:])
                weight *= probability(-hidden)
                sums = [part + weight * value for part, value in zip(sums, values, strict=True)]
                total += weight
        both = Eye(probability(sums[0] / total), *(s / total for s in sums[1:])) if total else None
        return FaceState(eyes[0], eyes[1], self._read_mouth(face), both)

    def _read_mouth(self, face: Face) -> Mouth | None:
        shape = face.shape
        if not _in_picture(shape.mouth, face):
            return None
        crop = MOUTH.crop(face.window, MOUTH.square(shape.mouth, shape.unit))
        yawn, hidden, opening = self._mouth.run(crop)
        return Mouth(probability(yawn), max(opening, 0.0)) if hidden < 0 else None


def _nearness(away_deg: float) -> float:
    start_deg, end_deg = _FAR_EYE_DEG
    return min((end_deg - away_deg) / (end_deg - start_deg), 1.0)


def _in_picture(point: complex, face: Face) -> bool:
    height, width = face.image.shape[:2]
    inside_px = min(point.real, point.imag, width - point.real, height - point.imag)
    return inside_px >= _EDGE_UNITS * abs(face.shape.unit)
