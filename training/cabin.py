"""Makes a training face look as if a cabin camera had taken it."""

import cmath

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.shape import Shape
from edge_fer.perception.face.window import Window

_SIDE_PX = 96
_UNIT_PX = 30.0
_MIDDLE = _SIDE_PX / 2 * (1 + 1j)
_GREYS = np.linspace(0, 1, 256, dtype=np.float32)
# Drawing fresh noise for every face would cost more than all the rest.
_NOISE = np.random.default_rng(0).standard_normal((512, 512), np.float32)


def in_cabin(face: Face, rng: np.random.Generator, extras: bool) -> tuple[Face, dict[str, bool]]:
    """The changed face, and which of its regions are now hidden.

    Only with `extras` are regions hidden and mouths opened, since the expression is then lost.
    """
    grey, shape = _posed(face, rng)
    if extras and shape.lip_gap > 0.3 and shape.mouth_width < 1 and rng.random() < 0.2:
        grey, shape = _yawning(grey, shape, rng)
    if rng.random() < (0.6 if shape.lip_gap > face.shape.lip_gap else 0.2):
        # In a wide yawn the mesh often loses the lower lip, and puts the mouth too high.
        shape = shape._replace(
            mouth=shape.mouth - rng.uniform(0, 0.6) * shape.lip_gap * _UNIT_PX * 1j
        )
    hidden = dict.fromkeys(("left_eye", "right_eye", "mouth"), False)
    if rng.random() < 0.1:
        _wear_glasses(grey, shape, rng, dark=False)
    luck = rng.random() if extras else 1
    if luck < 0.03:
        _wear_glasses(grey, shape, rng, dark=True)
        hidden["left_eye"] = hidden["right_eye"] = True
    elif luck < 0.07:
        region = ("mouth", "mouth", "mouth", "left_eye", "right_eye")[rng.integers(5)]
        _cover(grey, getattr(shape, region), 0.95 if region == "mouth" else 0.5, rng)
        hidden[region] = True
    window = Window(_photographed(grey, rng), 0j, 1.0)
    return face._replace(shape=shape, window=window), hidden


def _posed(face: Face, rng: np.random.Generator) -> tuple[Image, Shape]:
    """Turns, scales and squeezes the face, as a turned head would, and misplaces its landmarks."""
    window, shape = face.window, face.shape
    turn, zoom, squeeze, stretch, shear, *errors = rng.uniform(-1, 1, 11).tolist()
    upright = cmath.rect(_UNIT_PX * (1 + 0.1 * zoom), 0.15 * turn) / (shape.unit * window.scale)
    centre = (shape.centre - window.origin) * window.scale

    def warp(offset: complex) -> complex:
        level = offset * upright
        x = level.real * (0.96 + 0.12 * squeeze) + 0.1 * shear * level.imag
        return complex(x, level.imag * (1 + 0.08 * stretch))

    across, down = warp(1), warp(1j)
    first = _MIDDLE + warp(0.5 + 0.5j - centre) - (0.5 + 0.5j)
    matrix = np.array(((across.real, down.real, first.real), (across.imag, down.imag, first.imag)))
    grey = cv2.warpAffine(window.grey, matrix, (_SIDE_PX,) * 2, borderMode=cv2.BORDER_REPLICATE)
    right_eye, left_eye, mouth = (
        _MIDDLE + warp((point - shape.centre) * window.scale) + 0.07 * _UNIT_PX * complex(x, y)
        for point, x, y in zip(shape[:3], errors[:3], errors[3:], strict=True)
    )
    return grey, Shape(right_eye, left_eye, mouth, _UNIT_PX, *shape[4:])


def _yawning(grey: Image, shape: Shape, rng: np.random.Generator) -> tuple[Image, Shape]:
    """Drops the jaw by stretching the rows between the lips. FER+ has few mouths that wide."""
    top = min(max(round(shape.mouth.imag - shape.lip_gap * _UNIT_PX / 4), 1), _SIDE_PX - 2)
    bottom = top + round(shape.lip_gap * _UNIT_PX * 3 / 4)
    extra_px = round(rng.uniform(0.15, 0.5) * _UNIT_PX)
    opened = cv2.resize(grey[top:bottom], (_SIDE_PX, bottom - top + extra_px))
    return np.vstack((grey[:top], opened, grey[bottom:]))[:_SIDE_PX], shape._replace(
        mouth=shape.mouth + 0.5j * extra_px, lip_gap=shape.lip_gap + extra_px / _UNIT_PX
    )


def _outline(centre: complex, half_size: complex, rng: np.random.Generator) -> Floats:
    """A polygon between an ellipse and a box."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = np.stack((np.cos(angles), np.sin(angles)), axis=1)
    ring = np.sign(ring) * abs(ring) ** rng.uniform(0.2, 1)
    points = ring * (half_size.real, half_size.imag) * _UNIT_PX + (centre.real, centre.imag)
    return points.astype(np.int32)


def _wear_glasses(grey: Image, shape: Shape, rng: np.random.Generator, dark: bool) -> None:
    half_size = complex(rng.uniform(0.38, 0.52), rng.uniform(0.2, 0.4) + 0.06 * dark)
    drop = 1j * rng.uniform(0, 0.12) * _UNIT_PX
    lenses = [_outline(eye + drop, half_size, rng) for eye in (shape.right_eye, shape.left_eye)]
    mask = cv2.fillPoly(np.zeros_like(grey), lenses, 255, cv2.LINE_AA) / np.float32(255)
    shine = rng.uniform(0, 70 if dark else 45)
    reflection = _smooth_field(rng, int(rng.integers(4, 24))).clip(0) * shine
    if dark:
        behind = grey * rng.uniform(0, 0.12) + rng.uniform(0, 0.5) * grey.mean()
    else:
        behind = grey * rng.uniform(0.8, 1)
    grey[:] = (grey + mask * (behind + reflection - grey)).clip(0, 255)
    rim = rng.uniform(0, 80) if rng.random() < 0.7 else rng.uniform(80, 230)
    bridge = np.array([lenses[0][23], lenses[1][13]])
    cv2.polylines(grey, [*lenses, bridge], True, rim, 1, cv2.LINE_AA)


def _cover(grey: Image, centre: complex, half_width: float, rng: np.random.Generator) -> None:
    """A mask, a hand or a patch: flat, shaded or creased."""
    half_size = complex(half_width * rng.uniform(0.6, 1.3), half_width * rng.uniform(0.4, 0.9))
    mask = cv2.fillPoly(np.zeros_like(grey), [_outline(centre, half_size, rng)], 1).astype(bool)
    tone = rng.uniform(0, 255) if rng.random() < 0.6 else grey.mean() * rng.uniform(0.8, 1.3)
    cloth = tone + _smooth_field(rng, int(rng.integers(3, 14))) * max(rng.uniform(-10, 25), 0)
    grey[mask] = cloth.clip(0, 255)[mask]


def _smooth_field(rng: np.random.Generator, cells: int) -> Floats:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (_SIDE_PX,) * 2)


def _photographed(grey: Image, rng: np.random.Generator) -> Image:
    """Skin tone and infrared flatness, uneven light, glare, blur, darkness and noise."""
    lit, glared, blurred, noisy = rng.random(4).tolist()
    light: Floats = cv2.LUT(grey, _GREYS ** np.float32(np.exp(rng.uniform(-0.5, 0.5))) * 255)
    if lit < 0.5:
        light *= cv2.exp(_smooth_field(rng, 3) * rng.uniform(0.1, 0.6) - 0.15)
    if glared < 0.1:
        light += _smooth_field(rng, 5).clip(0) * 50
    if blurred < 0.2:
        light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.5, 1.5))
    if noisy < 0.4:
        top, left = rng.integers(len(_NOISE) - _SIDE_PX, size=2)
        light += _NOISE[top : top + _SIDE_PX, left : left + _SIDE_PX] * rng.uniform(0, 14)
    return cv2.convertScaleAbs(cv2.max(light, 0))
