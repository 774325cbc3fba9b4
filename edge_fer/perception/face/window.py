"""A small grey copy of part of a picture, so that later steps cost the same on any camera."""

from collections.abc import Callable
from typing import NamedTuple

import cv2

from edge_fer.arrays import Image
from edge_fer.perception.face.square import Square


def to_grey(image: Image) -> Image:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def to_rgb(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB)


class Window(NamedTuple):
    grey: Image
    origin: complex  # the picture point at the window's top left corner
    scale: float  # window pixels for one picture pixel

    def cut(self, square: Square, size_px: int, mirrored: bool = False) -> Image:
        """Cuts out a square that is given in the whole picture's pixels."""
        inside = Square((square.centre - self.origin) * self.scale, square.edge * self.scale)
        return inside.cut(self.grey, size_px, mirrored)


def part_around(image: Image, centre: complex, side_px: float) -> tuple[Image, complex]:
    """A view of the upright square around `centre`, as far as the image has it, and its corner."""
    height, width = image.shape[:2]
    left = min(max(round(centre.real - side_px / 2), 0), width - 1)
    top = min(max(round(centre.imag - side_px / 2), 0), height - 1)
    right = max(round(centre.real + side_px / 2), left + 1)
    bottom = max(round(centre.imag + side_px / 2), top + 1)
    return image[top:bottom, left:right], complex(left, top)


def frame_window(
    image: Image,
    centre: complex,
    side_px: float,
    size_px: int,
    convert: Callable[[Image], Image] = to_grey,
) -> Window:
    """That square at about `size_px` a side. To be quick, it reads only the rows that it needs."""
    part, origin = part_around(image, centre, side_px)
    step = max(int(side_px / size_px), 1) if min(part.shape[:2]) * size_px >= side_px else 1
    # A row stands for the middle of the `step` rows that it replaces.
    origin -= 0.5j * (step - 1)
    return _shrunk(convert(part[::step]), origin, size_px / side_px, step, cv2.INTER_LINEAR)


def still_window(image: Image, centre: complex, side_px: float, size_px: int) -> Window:
    """That square in grey, at about `size_px` a side. It averages every pixel."""
    part, origin = part_around(image, centre, side_px)
    return _shrunk(to_grey(part), origin, size_px / side_px, 1, cv2.INTER_AREA)


def _shrunk(rows: Image, origin: complex, scale: float, step: int, method: int) -> Window:
    if scale >= 1 or min(len(rows) * step, rows.shape[1]) * scale < 1:
        return Window(rows.copy(), origin, 1.0)
    small = cv2.resize(rows, None, fx=scale, fy=scale * step, interpolation=method)
    return Window(small, origin, scale)
