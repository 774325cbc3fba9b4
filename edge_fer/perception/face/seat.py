"""The part of the picture where the driver's face is, and the views in which to look for it."""

import math
from typing import Literal, NamedTuple

import numpy as np

from edge_fer.arrays import Image
from edge_fer.errors import SettingsError
from edge_fer.perception.face.square import Square


class Seat(NamedTuple):
    """The box in which the centre of the driver's face must lie, in fractions of the picture."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    def holds(self, point: complex, image: Image, margin_px: float = 0.0) -> bool:
        height, width = image.shape[:2]
        return (
            self.left * width - margin_px <= point.real <= self.right * width + margin_px
            and self.top * height - margin_px <= point.imag <= self.bottom * height + margin_px
        )

    def views(self, image: Image) -> list[list[Square]]:
        """Squares for the detector, in rounds from the likeliest to the least likely.

        The detector sees faces from about a seventh to two thirds of its view. So the whole seat
        comes first, then a wider view for a face that fills it, then tiles for small faces.
        """
        height, width = image.shape[:2]
        corner = complex(self.left * width, self.top * height)
        span = complex(self.right * width, self.bottom * height) - corner
        side_px = max(span.real, span.imag, 1.0)
        rounds = [[Square(corner + span / 2, side_px * zoom)] for zoom in (1.0, 1.7)]
        # One row of the larger tiles covers a 16:9 picture.
        for tile_px in (side_px * 0.57, side_px * 0.28):
            if tile_px >= _MIN_TILE_PX:
                columns, rows = _middles(span.real, tile_px), _middles(span.imag, tile_px)
                rounds.append(
                    [Square(corner + complex(x, y), tile_px) for y in rows for x in columns]
                )
        return rounds


# A seventh of a smaller tile would be a face too small to read.
_MIN_TILE_PX = 240
_SIDES = {"any": Seat(), "left": Seat(right=0.5), "right": Seat(left=0.5)}

SeatSetting = Literal["any", "left", "right"] | tuple[float, float, float, float]


def seat_from(setting: SeatSetting) -> Seat:
    try:
        seat = _SIDES[setting] if isinstance(setting, str) else Seat(*setting)
        if 0 <= seat.left < seat.right <= 1 and 0 <= seat.top < seat.bottom <= 1:
            return seat
    except (KeyError, TypeError):
        pass
    raise SettingsError(
        f"the seat {setting!r} is not a part of the picture; give any, left, right, or "
        "[left, top, right, bottom] in shares from 0 to 1"
    )


def _middles(length_px: float, tile_px: float) -> list[float]:
    """Centres of tiles that cover a length and overlap by a third or more."""
    if length_px <= tile_px:
        return [length_px / 2]
    count = math.ceil((length_px - tile_px) / (tile_px * 2 / 3)) + 1
    return np.linspace(tile_px / 2, length_px - tile_px / 2, count).tolist()
