"""A small grey copy of part of a picture, so that later steps cost the same on any camera."""

from collections.abc import Callable
from typing import NamedTuple

import cv2

from edge_fer.arrays import Image
from edge_fer.perception.face.square import Square, warp


def to_grey(image: Image) -> Image:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def to_rgb(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB)


class Window(NamedTuple):
    """A small grey copy of part of a picture, with its position and scale in that picture."""

    grey: Image
    origin: complex  # the picture point at the window's top left corner
    scale: float  # window pixels for one picture pixel

    def cut(
        self, square: Square, size_px: int, mirrored: bool = False, rows: int | None = None
    ) -> Image:
        """Cuts out a square that is given in the whole picture's pixels, or its middle `rows`."""
        grey, origin, scale = self
        step = square.edge * (scale / size_px)
        centre, across = (square.centre - origin) * scale, -step if mirrored else step
        return warp(grey, centre, across, step * 1j, size_px, rows or size_px)


def part_around(
    image: Image, centre: complex, side_px: float, tallness: float = 1.0
) -> tuple[Image, complex]:
    """A view of the upright square around `centre`, as far as the image has it, and its corner.

    `tallness` is the height to take, as a share of the side.
    """
    height, width = image.shape[:2]
    half = complex(side_px, side_px * tallness) / 2
    first, last = centre - half, centre + half
    left, top, right, bottom = (
        round(first.real),
        round(first.imag),
        round(last.real),
        round(last.imag),
    )
    if not (0 <= left < right <= width and 0 <= top < bottom <= height):
        left, top = min(max(left, 0), width - 1), min(max(top, 0), height - 1)
        right, bottom = max(right, left + 1), max(bottom, top + 1)
    return image[top:bottom, left:right], complex(left, top)


def frame_window(
    image: Image,
    centre: complex,
    side_px: float,
    size_px: float,
    convert: Callable[[Image], Image] = to_grey,
    tallness: float = 1.0,
) -> Window:
    """That square at about `size_px` a side. To be quick, it reads only the rows that it needs."""
    part, origin = part_around(image, centre, side_px, tallness)
    step = int(side_px / size_px) or 1
    if min(part.shape[:2]) * size_px < side_px:  # Little of the square is in the image.
        step = 1
    # A row stands for the middle of the `step` rows that it replaces.
    origin -= 0.5j * (step - 1)
    rows = part[::step].copy()  # A copy fetches a fresh frame from memory faster than OpenCV does.
    return _shrunk(convert(rows), origin, size_px / side_px, step, cv2.INTER_LINEAR)


def still_window(image: Image, centre: complex, side_px: float, size_px: int) -> Window:
    """That square in grey, at about `size_px` a side. It averages every pixel."""
    part, origin = part_around(image, centre, side_px)
    return _shrunk(to_grey(part), origin, size_px / side_px, 1, cv2.INTER_AREA)


def _shrunk(rows: Image, origin: complex, scale: float, step: int, method: int) -> Window:
    if scale >= 1 or min(len(rows) * step, rows.shape[1]) * scale < 1:
        return Window(rows.copy(), origin, 1.0)
    small = cv2.resize(rows, None, None, scale, scale * step, method)
    return Window(small, origin, scale)
