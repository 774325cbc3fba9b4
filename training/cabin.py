"""Augmentation that makes a training face look as if a cabin camera had taken it."""

import cmath
from functools import cache

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.shape import Shape
from edge_fer.perception.face.window import Window
from training.head_turn import SIDE_PX, UNIT_PX, head_turn

_MIDDLE = SIDE_PX / 2 * (1 + 1j)
_TURNED_SHARE = 0.5
_FRONTAL_DEG = 20
# Drawing a fresh light or fresh noise for every face would cost more than all the rest, so this
# many of each are drawn once.
_VARIANTS = 512
_RING = np.stack([f(np.linspace(0, 2 * np.pi, 24, endpoint=False)) for f in (np.cos, np.sin)], 1)


def in_cabin(face: Face, rng: np.random.Generator) -> Face:
    grey, shape = _posed(face, rng)
    glasses, covered = rng.random(2).tolist()
    if glasses < 0.12:
        _wear_glasses(grey, shape, rng, dark=glasses < 0.02)
    if covered < 0.15:
        _cover(grey, rng)
    return face._replace(shape=shape, window=Window(_photographed(grey, rng), 0j, 1.0))


def _posed(face: Face, rng: np.random.Generator) -> tuple[Image, Shape]:
    """Turns the head, changes its proportions, and misplaces its landmarks."""
    window, shape = face.window, face.shape
    luck, yaw, pitch, roll, zoom, squeeze, stretch, shear, *errors = rng.uniform(-1, 1, 14).tolist()
    if abs(luck) > _TURNED_SHARE:
        yaw = pitch = 0
    elif abs(shape.yaw_deg) > _FRONTAL_DEG:
        yaw = 0
    turn = head_turn(5 * round(7 * yaw), 5 * round(4 * pitch))
    across = shape.unit * window.scale * (1 + 0.08 * squeeze)
    down = shape.unit * window.scale * complex(0.08 * shear, 1 + 0.08 * stretch)
    centre = (shape.centre - window.origin) * window.scale - (0.5 + 0.5j)
    to_window = np.array(
        ((across.real, down.real, centre.real), (across.imag, down.imag, centre.imag))
    )
    source_xy = cv2.transform(turn.source_xy, to_window)
    grey = cv2.remap(window.grey, source_xy, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)

    def frontal(point: complex) -> complex:
        offset = (point - shape.centre) * window.scale
        return complex(_cross(offset, down), _cross(across, offset)) / _cross(across, down)

    points = turn.moved(np.array([frontal(point) for point in shape[:3]])).tolist()
    right_eye, left_eye, mouth = (
        _MIDDLE + UNIT_PX * (point + 0.06 * complex(x, y))
        for point, x, y in zip(points, errors[:3], errors[3:], strict=True)
    )
    unit = cmath.rect(UNIT_PX * (1 + 0.08 * zoom), 0.13 * roll)
    return grey, Shape(right_eye, left_eye, mouth, unit, *shape[4:])


def _cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real


def _outline(centre: complex, half_size: complex, rng: np.random.Generator) -> Floats:
    """A polygon between an ellipse and a box."""
    ring = np.sign(_RING) * abs(_RING) ** rng.uniform(0.2, 1)
    points = ring * (half_size.real, half_size.imag) * UNIT_PX + (centre.real, centre.imag)
    return points.astype(np.int32)


def _wear_glasses(grey: Image, shape: Shape, rng: np.random.Generator, dark: bool) -> None:
    eye_gap = abs(shape.left_eye - shape.right_eye) / UNIT_PX
    half_size = complex(rng.uniform(0.38, 0.52) * eye_gap, rng.uniform(0.2, 0.4) + 0.06 * dark)
    drop = 1j * rng.uniform(0, 0.12) * UNIT_PX
    lenses = [_outline(eye + drop, half_size, rng) for eye in (shape.right_eye, shape.left_eye)]
    passed = rng.uniform(0, 0.15) if dark else rng.uniform(0.8, 1)
    reflection = _blotches(int(rng.integers(_VARIANTS)))
    behind = cv2.addWeighted(grey, passed, reflection, rng.uniform(0, 0.6), 0)
    cv2.copyTo(behind, cv2.fillPoly(np.zeros_like(grey), lenses, 1), grey)
    rim = rng.uniform(0, 80) if rng.random() < 0.7 else rng.uniform(80, 230)
    bridge = np.array([lenses[0][23], lenses[1][13]])
    cv2.polylines(grey, [*lenses, bridge], True, rim, int(rng.integers(1, 3)), cv2.LINE_AA)


def _cover(grey: Image, rng: np.random.Generator) -> None:
    """A hand, hair or the steering wheel, anywhere on the face."""
    centre = complex(*rng.uniform(0.15, 0.85, 2)) * SIDE_PX
    outline = _outline(centre, complex(*rng.uniform(0.15, 0.6, 2)), rng)
    cv2.fillPoly(grey, [outline], rng.uniform(0, 255))


def _smooth_field(rng: np.random.Generator, cells: int) -> Floats:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (SIDE_PX,) * 2, interpolation=cv2.INTER_CUBIC)


@cache
def _blotches(variant: int) -> Image:
    rng = np.random.default_rng(variant)
    return (_smooth_field(rng, int(rng.integers(4, 24))) * 70).clip(0, 255).astype(np.uint8)


@cache
def _uneven_light(variant: int) -> Image:
    """A gain for each pixel, in 64ths."""
    rng = np.random.default_rng(variant)
    gain = np.exp(_smooth_field(rng, int(rng.integers(2, 5))) * rng.uniform(0.1, 0.45) - 0.1)
    return (gain * 64).clip(0, 255).astype(np.uint8)


@cache
def _noise(variant: int) -> Image:
    """Centred on 128, with a deviation of 32."""
    noise = np.random.default_rng(variant).normal(128, 32, (SIDE_PX,) * 2)
    return noise.clip(0, 255).astype(np.uint8)


@cache
def _tone_curve(variant: int) -> Image:
    gamma = np.exp(np.random.default_rng(variant).uniform(-0.6, 0.5))
    return np.rint(np.linspace(0, 1, 256) ** gamma * 255).astype(np.uint8)


def _photographed(grey: Image, rng: np.random.Generator) -> Image:
    """Skin tone and infrared flatness, uneven light, glare, blur and noise."""
    lit, glared, blurred, noisy, blur, noise = rng.random(6).tolist()
    tone, light, glare, grain = rng.integers(_VARIANTS, size=4).tolist()
    grey = cv2.LUT(grey, _tone_curve(tone))
    if lit < 0.5:
        grey = cv2.multiply(grey, _uneven_light(light), scale=1 / 64)
    if glared < 0.1:
        grey = cv2.addWeighted(grey, 1, _blotches(glare), 0.4, 0)
    if blurred < 0.2:
        grey = cv2.GaussianBlur(grey, (7, 7), 0.5 + 1.2 * blur)
    if noisy < 0.35:
        weight = 0.35 * noise
        grey = cv2.addWeighted(grey, 1, _noise(grain), weight, -128 * weight)
    return grey
