"""A rotated square in a picture, and how to crop it out."""

from typing import NamedTuple

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image

_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Square(NamedTuple):
    """A square in a picture. Points are complex numbers, x + iy, in pixels."""

    centre: complex
    edge: complex  # the top edge, from left to right: its length is the side, its angle the turn

    def cut(self, image: Image, size_px: int) -> Image:
        """The square as an upright picture."""
        across = self.edge / size_px
        return warp(image, self.centre, across, across * 1j, size_px, size_px)

    def place(self, shares: Floats) -> Floats:
        """Picture points for points given as shares of the square, (0, 0) at its top left."""
        return self.centre + (shares - (0.5 + 0.5j)) * self.edge


def warp(
    image: Image, centre: complex, across: complex, down: complex, columns: int, rows: int
) -> Image:
    """The pixels around `centre`. `across` and `down` lead from one of them to the next.

    Beyond the image, its rim is repeated.
    """
    first = centre - (across * (columns - 1) + down * (rows - 1) + (1 + 1j)) / 2
    to_image = np.array((across.real, down.real, first.real, across.imag, down.imag, first.imag))
    # By position: OpenCV is slow to read keywords, and this runs many times a frame.
    size = (columns, rows)
    return cv2.warpAffine(image, to_image.reshape(2, 3), size, None, _FLAGS, cv2.BORDER_REPLICATE)
