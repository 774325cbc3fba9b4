"""What the eye and mouth networks take and give. Training and the device both read this."""

from typing import NamedTuple

from edge_fer.arrays import Image
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.window import Window


class Layout(NamedTuple):
    name: str
    width_px: int
    height_px: int
    width: float  # of the crop, in eye distances
    drop: float  # from the eye or the lips down to the crop's centre, likewise
    # The network gives a logit for each of these, and then each length times its scale. All of its
    # outputs share one int8 range, so the scales bring the lengths to the size of a logit.
    logits: tuple[str, ...]
    lengths: dict[str, float]

    def square(self, centre: complex, unit: complex) -> Square:
        return Square(centre + 1j * self.drop * unit, self.width * unit)

    def crop(self, window: Window, square: Square, mirrored: bool = False) -> Image:
        top = (self.width_px - self.height_px) // 2
        return window.cut(square, self.width_px, mirrored)[top : top + self.height_px]


# One network serves both eyes: the right one is mirrored. Its lengths are in eye widths.
EYE = Layout("eye", 40, 32, 0.8, 0.0, ("closed", "hidden"), {"opening": 16, "x": 20, "y": 20})
# Its lengths are in eye distances.
MOUTH = Layout("mouth", 32, 32, 1.5, 0.1, ("yawn", "hidden"), {"opening": 8})
