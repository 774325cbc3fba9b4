"""A face in a picture, and the interface of whatever finds one."""

from typing import NamedTuple, Protocol

import cv2

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.occupant import Occupant
from edge_fer.perception.face.shape import Shape, measure
from edge_fer.perception.face.window import Window, frame_window, still_window

# The window holds every region with room to move, at a little under the crops' own resolution.
WINDOW_UNITS = 3.5
WINDOW_PX = 128
# A stream makes a window on every frame, so it leaves out a rim that no crop reaches.
_STREAM_SHARE = 0.9


class Face(NamedTuple):
    """A face that was found in a picture, with its landmarks."""

    image: Image
    points_xyz: Floats  # (468, 3), from the last time that the mesh ran
    shape: Shape  # always of this picture
    window: Window

    @property
    def brightness(self) -> float:
        """The mean grey level of the middle of the face."""
        height, width = self.window.grey.shape
        top, left = height // 4, width // 4
        return cv2.mean(self.window.grey[top : height - top, left : width - left])[0]

    @property
    def box_xywh(self) -> tuple[int, int, int, int]:
        """The face from brow to chin, cut to the picture."""
        height, width = self.image.shape[:2]
        centre, half = self.shape.centre, (1.1 + 1.3j) * abs(self.shape.unit)
        first, last = centre - half, centre + half
        left, right = _within(first.real, width), _within(last.real, width)
        top, bottom = _within(first.imag, height), _within(last.imag, height)
        return left, top, right - left, bottom - top


def _within(place_px: float, length_px: int) -> int:
    return 0 if place_px < 0 else length_px if place_px > length_px else round(place_px)


def face_at(image: Image, points_xyz: Floats, shape: Shape | None = None) -> Face:
    """Builds the `Face` of a still picture from its landmarks."""
    shape = shape or measure(points_xyz)
    window = still_window(image, shape.centre, WINDOW_UNITS * abs(shape.unit), WINDOW_PX)
    return Face(image, points_xyz, shape, window)


def window_around(frame: Image, shape: Shape) -> Window:
    """Makes the small grey copy of the face in a frame of a stream."""
    side_px = _STREAM_SHARE * WINDOW_UNITS * abs(shape.unit)
    return frame_window(frame, shape.centre, side_px, _STREAM_SHARE * WINDOW_PX)


class Landmarks(Protocol):
    """The interface of a face finder. `find` and `track` return None if no face is in view."""

    occupant: Occupant  # who has the seat in the stream
    was_slow: bool  # the last frame of the stream took much more work than most do

    def find(self, image: Image) -> Face | None:
        """The largest face in the seat, in a still picture."""

    def track(self, image: Image, time_s: float) -> Face | None:
        """The driver's face in the next frame of a stream."""

    def confirm(self, since_s: float) -> None:
        """Makes the mesh run in the next frame, unless it has already run since `since_s`."""
