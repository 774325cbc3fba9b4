"""A turned square in a picture, and cutting it out."""

from typing import NamedTuple

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image

_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Square(NamedTuple):
    centre: complex
    edge: complex  # the top edge, from left to right: its length is the side, its angle the turn

    def cut(
        self, image: Image, size_px: int, mirrored: bool = False, rows: int | None = None
    ) -> Image:
        """The square as an upright picture, or only so many of its middle `rows`.

        Beyond the image, its rim is repeated.
        """
        rows = rows or size_px
        across = self.edge / size_px
        down = across * 1j
        if mirrored:
            across = -across
        first = self.centre - (across * (size_px - 1) + down * (rows - 1) + (1 + 1j)) / 2
        to_image = np.array(
            (across.real, down.real, first.real, across.imag, down.imag, first.imag)
        ).reshape(2, 3)
        # By position: OpenCV is slow to read keywords, and this runs many times a frame.
        return cv2.warpAffine(image, to_image, (size_px, rows), None, _FLAGS, cv2.BORDER_REPLICATE)

    def place(self, shares: Floats) -> Floats:
        """Picture points for points given as shares of the square, (0, 0) at its top left."""
        return self.centre + (shares - (0.5 + 0.5j)) * self.edge
