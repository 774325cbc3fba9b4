"""Input recipes: the pixels that a voter sees. Training and the device both call these."""

from typing import Annotated, Literal

import cv2
import numpy as np
from msgspec import Meta, Struct

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.aligned import SIDE_PX, AlignedFace, align
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.geometry import draw_lines
from edge_fer.perception.face.shape import Shape
from edge_fer.perception.face.square import Square
from edge_fer.perception.int8 import standardising

Region = Literal["left_eye", "right_eye", "mouth"]
MeshPoint = Annotated[int, Meta(ge=0, lt=468)]


class _Recipe(Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True):
    size_px: Annotated[int, Meta(gt=0)]
    # "standard" gives each crop a mean of 0 and a deviation of 1; "unit" divides by 255.
    normalise: Literal["standard", "unit"]

    def scaling(self, pixels: Image) -> tuple[float, float]:
        """The network's input is `pixels * gain + offset`."""
        return (1 / 255, 0.0) if self.normalise == "unit" else standardising(pixels)

    def normalised(self, pixels: Image) -> Floats:
        """The network's input as (height, width, channels), before quantization."""
        gain, offset = self.scaling(pixels)
        return np.atleast_3d(cv2.addWeighted(pixels, gain, pixels, 0, offset, dtype=cv2.CV_32F))

    def _shrunk(self, grey: Image) -> Image:
        return cv2.resize(grey, (self.size_px, self.size_px), interpolation=cv2.INTER_AREA)


class RegionInput(_Recipe, frozen=True, tag="region"):
    """A square that moves with an eye or the mouth. Lengths are in eye distances."""

    region: Region
    width: Annotated[float, Meta(gt=0)]
    shift_xy: tuple[float, float]  # toward the person's left, and down
    mirrored: bool

    def square(self, shape: Shape) -> Square:
        centre = getattr(shape, self.region) + complex(*self.shift_xy) * shape.unit
        return Square(centre, self.width * shape.unit)

    def pixels(self, face: Face) -> Image:
        return face.window.cut(self.square(face.shape), self.size_px, self.mirrored)


class ActiveRegionInput(_Recipe, frozen=True, tag="active-region"):
    """A square of the aligned and equalised face."""

    region: Region
    edge_px: Annotated[int, Meta(gt=0, le=SIDE_PX)]

    def unequalised(self, face: AlignedFace) -> Image:
        return self._shrunk(face.region(self.region, self.edge_px))

    def pixels(self, face: Face) -> Image:
        aligned = align(face)
        return cv2.LUT(self.unequalised(aligned), aligned.equalising_table())


class GeometryInput(_Recipe, frozen=True, tag="geometry"):
    """The whole aligned face, with lines drawn between mesh points."""

    lines: tuple[tuple[MeshPoint, MeshPoint], ...]
    neutral_channel: bool  # the same person's neutral face comes first, as a second channel

    def pixels(self, face: Face) -> Image:
        return self._shrunk(draw_lines(align(face), self.lines))


Recipe = RegionInput | ActiveRegionInput | GeometryInput


def with_neutral(pixels: Image, neutral: Image | None) -> Image:
    return pixels if neutral is None else cv2.merge((neutral, pixels))
