"""Augmentation for the follower: a whole face, as far off centre as one frame's move puts it."""

import cmath
import math
from random import Random

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.window import Window
from edge_fer.perception.layout import FOLLOWER, USUAL_PARTS
from training.driver_state.augment import blend, hand, photographed
from training.driver_state.whole_faces import PATCH_PX, PATCH_UNITS

_SIDE_PX = FOLLOWER.width_px
_UNIT_PX = _SIDE_PX / FOLLOWER.width
_PATCH_UNIT_PX = PATCH_PX / PATCH_UNITS
# Deviations of the crop's shift (in eye distances), log size and turn (in radians). Most frames
# move little and must be read exactly; some move a lot and must not be lost.
_SMALL_MOVE, _LARGE_MOVE = (0.045, 0.045, 0.04), (0.24, 0.13, 0.16)
_BRIGHTEST_MEAN = 110  # leaves room for the changes of light that follow
_NO_FACE = np.array((1, *[np.nan] * len(FOLLOWER.measures)), np.float32)


def varied_face(patch: Image, marks: Floats, other: Image, rng: Random) -> tuple[Floats, Floats]:
    """A crop and its targets. `marks` is a row of `whole_face_samples`, and `other` any patch."""
    shift, growth, turn = _LARGE_MOVE if rng.random() < 0.3 else _SMALL_MOVE
    centre = complex(rng.gauss(0, shift), rng.gauss(0, shift))
    unit = cmath.rect(math.exp(rng.gauss(0, growth)), rng.gauss(0, turn))
    is_lost = marks[0] == 1
    if not is_lost and rng.random() < 0.04:  # The face has left the crop.
        is_lost, centre = True, cmath.rect(rng.uniform(1.2, 2.2), rng.uniform(0, math.tau))
    mirrored = rng.random() < 0.5
    crop = _cut(patch, centre, unit, mirrored)
    crop *= min(_BRIGHTEST_MEAN / (cv2.mean(crop)[0] + 1), 1)
    if is_lost:
        return photographed(crop, 1.8, rng), _NO_FACE
    parts = [(complex(*xy) - centre) / unit for xy in marks[1:7].reshape(3, 2).tolist()]
    size, yaw_deg, pitch_deg = marks[7:].tolist()
    if mirrored:
        parts, yaw_deg = [-parts[index].conjugate() for index in (1, 0, 2)], -yaw_deg
    moves = np.subtract(parts, USUAL_PARTS).view(float)
    targets = np.array((0, *moves, size / abs(unit) - 1, yaw_deg, pitch_deg), np.float32)
    middle = (parts[0] + parts[1]) / 4 + parts[2] / 2
    if rng.random() < 0.6:
        _change_background(crop, middle, other, rng)
    if rng.random() < 0.04:
        blend(crop, _skin(crop, patch, rng), _ellipse(middle, 1.25, 1.4, rng))
        targets = _NO_FACE
    elif rng.random() < 0.3:
        _cover_a_part(crop, parts, patch, rng)
    if rng.random() < 0.08:
        _end_the_picture(crop, rng)
    if rng.random() < 0.12:  # motion blur
        crop = cv2.blur(crop, rng.choice(((3, 1), (3, 1), (5, 1), (1, 3))))
    return photographed(crop, 1.8, rng), targets


def _cut(patch: Image, centre: complex, unit: complex, mirrored: bool) -> Floats:
    middle = PATCH_PX / 2 * (1 + 1j)
    square = FOLLOWER.square(middle + centre * _PATCH_UNIT_PX, unit * _PATCH_UNIT_PX)
    return Window(patch, 0j, 1.0).cut(square, _SIDE_PX, mirrored).astype(np.float32)


def _ellipse(centre: complex, half_width: float, half_height: float, rng: Random) -> Floats:
    """A soft mask of about this place and size, which are in eye distances."""
    at = (centre + complex(rng.gauss(0, 0.1), rng.gauss(0, 0.1))) * _UNIT_PX
    middle = (round(_SIDE_PX / 2 + at.real), round(_SIDE_PX / 2 + at.imag))
    axes = [round(half * _UNIT_PX * rng.uniform(0.8, 1.25)) for half in (half_width, half_height)]
    mask = np.zeros((_SIDE_PX, _SIDE_PX), np.float32)
    cv2.ellipse(mask, middle, axes, rng.gauss(0, 12), 0, 360, 1.0, cv2.FILLED)
    return cv2.blur(mask, (rng.choice((1, 3, 5)),) * 2)


def _change_background(crop: Floats, middle: complex, other: Image, rng: Random) -> None:
    """Many training faces are cropped tightly, and a cabin has bright windows and black seats."""
    corner = cmath.rect(1.6, rng.uniform(0, math.tau))
    scene = _cut(other, corner, cmath.rect(rng.uniform(0.3, 0.7), rng.uniform(0, math.tau)), False)
    scene *= cv2.mean(crop)[0] / (cv2.mean(scene)[0] + 1) * math.exp(rng.gauss(0, 0.7))
    blend(crop, cv2.min(scene, 255), 1 - _ellipse(middle, 1.35, 1.7, rng))


def _skin(crop: Floats, patch: Image, rng: Random) -> Floats:
    return hand(crop, patch[40:, 24:], rng)


def _cover_a_part(crop: Floats, parts: list[complex], patch: Image, rng: Random) -> None:
    luck = rng.random()
    if luck < 0.25:  # sunglasses, or glare on glasses
        tone = cv2.mean(crop)[0] * rng.choice((rng.uniform(0.05, 0.5), rng.uniform(0.05, 2)))
        lenses = cv2.max(*(_ellipse(eye, 0.42, 0.3, rng) for eye in parts[:2]))
        blend(crop, tone, lenses * rng.uniform(0.6, 1))
    elif luck < 0.6:  # a hand or a mask
        blend(crop, _skin(crop, patch, rng), _ellipse(parts[2] + 0.2j, 0.8, 0.55, rng))
    else:  # a hand, a cup, a cap or the wheel, from any side
        place = cmath.rect(rng.uniform(0.7, 1.5), rng.uniform(0, math.tau))
        paint = _skin(crop, patch, rng) * math.exp(rng.gauss(0, 0.5))
        blend(crop, paint, _ellipse(place, rng.uniform(0.3, 1), rng.uniform(0.3, 0.9), rng))


def _end_the_picture(crop: Floats, rng: Random) -> None:
    """Beyond the picture's edge, a crop repeats the last row."""
    turned, rows = np.rot90(crop, rng.randrange(4)), rng.randint(3, 17)
    turned[:rows] = turned[rows]
