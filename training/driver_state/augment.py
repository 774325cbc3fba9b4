"""Augmentation: makes a patch look as if a cabin camera had taken it, and crops it."""

import cmath
import math
from random import Random

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.perception.layout import EYE, MOUTH, Layout
from training.driver_state.patches import EYE_UNIT_PX, MOUTH_UNIT_PX, PATCH_PX

_MIDDLE = (PATCH_PX - 1) / 2
# Drawing fresh noise for every crop would cost more than all the rest, so crops are cut from these.
_NOISE = np.random.default_rng(0).standard_normal((512, 512), np.float32)
_SHADES = cv2.resize(_NOISE[:32, :32], (640, 640), interpolation=cv2.INTER_CUBIC)
_MOTTLES = cv2.resize(_NOISE[:96, :96], (640, 640), interpolation=cv2.INTER_CUBIC)
_COVERED_SHARE = 0.07


def varied_eye(patch: Image, targets: Floats, skin: Image, rng: Random) -> tuple[Floats, Floats]:
    """A crop and its targets. `skin` is any mouth patch, from which to take a hand's texture."""
    closed, hidden, opening, x, y = targets.tolist()
    # An open eye that is squashed is a narrow eye, which must not read as closed.
    can_squash = opening > 0.2 and rng.random() < 0.3
    height = rng.uniform(0.7, 1) if can_squash else rng.uniform(0.9, 1.1)
    side = rng.choice((1, -1))
    crop = _cropped(patch, EYE, EYE_UNIT_PX, complex(side * rng.uniform(0.8, 1.08), height), rng)
    if rng.random() < 0.3:
        _add_glasses(crop, rng)
    if rng.random() < 0.1:
        _add_hair(crop, rng.randint(1, 4), rng.uniform(4, 16), rng)
    changed = np.array((closed, hidden, opening * height, x * side, y * height), np.float32)
    if rng.random() < _COVERED_SHARE:
        _cover_eye(crop, skin, rng)
        changed[:] = np.nan, 1, np.nan, np.nan, np.nan
    return photographed(crop, 3.8, rng), changed


def varied_mouth(patch: Image, targets: Floats, skin: Image, rng: Random) -> tuple[Floats, Floats]:
    yawn, hidden, opening = targets.tolist()
    height = rng.uniform(0.8 if opening > 0.55 else 0.94, 1.06)
    stretch = complex(rng.choice((1, -1)) * rng.uniform(0.88, 1.06), height)
    # In a wide yawn the mesh often loses the lower lip, and puts the mouth too high.
    rise = rng.uniform(-0.15, 0.35) * opening if opening > 0 else 0.0
    crop = _cropped(patch, MOUTH, MOUTH_UNIT_PX, stretch, rng, rise)
    changed = np.array((yawn, hidden, opening * height), np.float32)
    if rng.random() < _COVERED_SHARE:
        blend(
            crop, hand(crop, skin, rng), _blob(crop, rng.uniform(12, 24), rng.uniform(9, 20), rng)
        )
        changed[:] = np.nan, 1, np.nan
    return photographed(crop, 1.8, rng), changed


def _cropped(
    patch: Image, layout: Layout, unit_px: int, stretch: complex, rng: Random, rise: float = 0.0
) -> Floats:
    """The layout's crop, misplaced as by the landmarks, and stretched as by a turned head."""
    step = layout.width * unit_px / layout.width_px * math.exp(rng.uniform(-0.16, 0.16))
    turn = cmath.rect(step, rng.gauss(0, 0.11))
    across, down = turn / stretch.real, 1j * turn / stretch.imag
    error = complex(rng.gauss(0, 0.055), rng.gauss(0, 0.045)) * math.sqrt(layout.width)
    centre = _MIDDLE * (1 + 1j) + (error + 1j * (layout.drop - rise)) * unit_px
    first = centre - across * (layout.width_px - 1) / 2 - down * (layout.height_px - 1) / 2
    to_patch = np.array(
        ((across.real, down.real, first.real), (across.imag, down.imag, first.imag))
    )
    size, flags = (layout.width_px, layout.height_px), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(patch, to_patch, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return crop.astype(np.float32)


def _field(source: Floats, like: Floats, rng: Random) -> Floats:
    top, left = rng.randrange(448), rng.randrange(448)
    return source[top : top + like.shape[0], left : left + like.shape[1]]


def blend(crop: Floats, paint: Floats | float, share: Floats) -> None:
    crop += share * (paint - crop)


def _blob(
    crop: Floats, half_width: float, half_height: float, rng: Random, scatter_px: float = 2.0
) -> Floats:
    """A soft ellipse near the middle, from 0 to 1."""
    centre = [round(length / 2 + rng.gauss(0, scatter_px)) for length in crop.shape[::-1]]
    mask, axes = np.zeros_like(crop), (round(half_width), round(half_height))
    cv2.ellipse(mask, centre, axes, rng.gauss(0, 12), 0, 360, 1.0, cv2.FILLED)
    return cv2.blur(mask, (rng.choice((1, 3, 3, 5)),) * 2)


def _add_glasses(crop: Floats, rng: Random) -> None:
    """A rim, which may lie across the eye, then a lamp's glint and a window's reflection."""
    level, deviation = (value.item() for value in cv2.meanStdDev(crop))
    rim = np.zeros(crop.shape, np.uint8)
    half_height = rng.randint(11, 22)
    centre = (20 + rng.randint(-6, 6), half_height + rng.randint(-4, 18))
    axes, thickness = (rng.randint(19, 34), half_height), rng.choice((1, 1, 1, 2, 3))
    cv2.ellipse(rim, centre, axes, rng.gauss(0, 8), 0, 360, 255, thickness, cv2.LINE_AA)
    tone = level * (rng.uniform(0.1, 0.6) if rng.random() < 0.7 else rng.uniform(1.2, 1.9))
    blend(crop, tone, rim * np.float32(rng.uniform(0.4, 1) / 255))
    if rng.random() < 0.4:
        glint = _blob(crop, rng.uniform(1, 7), rng.uniform(1, 3), rng, scatter_px=8)
        crop += glint * (deviation * rng.uniform(1, 6))
    if rng.random() < 0.4:
        veil = _field(rng.choice((_SHADES, _MOTTLES)), crop, rng).clip(0, 1)
        blend(crop, level * rng.uniform(1, 1.6), veil * rng.uniform(0.1, 0.55))


def _add_hair(crop: Floats, strands: int, length_px: float, rng: Random) -> None:
    hair, lean = np.zeros(crop.shape, np.uint8), rng.gauss(0, 0.4)
    for _ in range(strands):
        x, down = rng.randint(-6, 46), length_px * rng.uniform(0.7, 1.3)
        tip = (round(x + down * rng.gauss(lean, 0.12)), round(down))
        cv2.line(hair, (x, -2), tip, rng.randint(170, 255), rng.randint(1, 4), cv2.LINE_AA)
    blend(crop, float(crop.mean()) * rng.uniform(0.05, 0.5), hair / np.float32(255))


def hand(crop: Floats, skin: Image, rng: Random) -> Floats:
    """Real skin or cloth from beside some mouth, often with the shadows between fingers."""
    top, left = rng.randint(6, 30), rng.choice((rng.randint(2, 8), rng.randint(50, 56)))
    paint = cv2.resize(skin[top : top + 14, left : left + 14], crop.shape[::-1]).astype(np.float32)
    paint *= crop.mean() * rng.uniform(0.7, 1.4) / (paint.mean() + 1)
    if rng.random() < 0.6:
        rows, columns = np.indices(crop.shape, np.float32)
        way = cmath.rect(math.pi * len(crop[0]) / 32 / rng.uniform(5, 11), rng.uniform(0, math.pi))
        phase = rows * way.real + columns * way.imag + _field(_SHADES, crop, rng) * 0.5
        paint *= 1 - rng.uniform(0.15, 0.6) * np.cos(phase + rng.uniform(0, 3)) ** 8
    return paint


def _cover_eye(crop: Floats, skin: Image, rng: Random) -> None:
    level, luck = float(crop.mean()), rng.random()
    if luck < 0.5:  # sunglasses
        shine = _field(rng.choice((_SHADES, _MOTTLES)), crop, rng).clip(0) * rng.uniform(0, 0.3)
        lens = level * (rng.uniform(0.02, 0.45) + shine) + crop * rng.uniform(0, 0.03)
        blend(crop, lens, _blob(crop, rng.uniform(18, 30), rng.uniform(12, 22), rng))
    elif luck < 0.7:
        glare = level * (rng.uniform(1.4, 3) + _field(_MOTTLES, crop, rng) * rng.uniform(0, 0.2))
        blend(crop, glare, _blob(crop, rng.uniform(13, 22), rng.uniform(8, 15), rng, 1.5))
    elif luck < 0.8:
        _add_hair(crop, 45, 32, rng)
    else:
        blend(crop, hand(crop, skin, rng), _blob(crop, rng.uniform(18, 36), 24, rng))


def photographed(crop: Floats, most_shrinking: float, rng: Random) -> Floats:
    """Skin tone and infrared flatness, uneven light, a distant face, darkness and noise."""
    crop = cv2.pow(cv2.max(crop, 0) / 128, math.exp(rng.uniform(-0.5, 0.5))) * 128
    if rng.random() < 0.5:
        crop = crop * cv2.exp(_field(_SHADES, crop, rng) * rng.uniform(0.05, 0.35))
    size = crop.shape[::-1]
    if rng.random() < 0.45:
        shrink = rng.uniform(1.1, most_shrinking) if rng.random() < 0.4 else rng.uniform(1.1, 1.7)
        crop = cv2.resize(
            cv2.GaussianBlur(crop, (5, 5), shrink / 2.5), None, fx=1 / shrink, fy=1 / shrink
        )
    if rng.random() < 0.5:
        deviation = cv2.meanStdDev(crop)[1].item()
        crop = crop + _field(_NOISE, crop, rng) * (deviation * rng.uniform(0, 0.6) ** 2)
    gain = rng.uniform(0.1, 1) if rng.random() < 0.35 else rng.uniform(0.7, 1.25)
    return cv2.convertScaleAbs(cv2.resize(crop, size), alpha=gain)
