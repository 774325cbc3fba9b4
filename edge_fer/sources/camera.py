"""The interface of a live camera, and the camera settings."""

from pathlib import Path
from typing import Annotated, Literal, Protocol

import cv2
from msgspec import Meta, Struct

from edge_fer.arrays import Image
from edge_fer.errors import EdgeFerError

Pixels = Annotated[int, Meta(ge=64, le=8192)]

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class CameraError(EdgeFerError):
    """A camera will not open, or has stopped. Opening it again may help."""


class CameraSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[camera]` table of the settings file."""

    source: str | int | None = None
    width: Pixels = 640
    height: Pixels = 480
    fps: Annotated[float, Meta(ge=1, le=120)] = 15.0
    turn: Literal[0, 90, 180, 270] = 0
    mirror: bool = False
    noir: bool = False
    metering: Literal["centre", "spot", "matrix"] = "centre"
    exposure_stops: Annotated[float, Meta(ge=-8, le=8)] = 0.0
    # From a steering column or a mirror, a driver's face is about 0.5 to 0.8 m away.
    focus_m: Annotated[float, Meta(ge=0.1, le=100)] = 0.6
    password_file: Path | None = None
    track: Annotated[int, Meta(ge=1)] | None = None
    raw_fps: Annotated[float, Meta(ge=1, le=120)] | None = None

    def upright(self, image: Image) -> Image:
        """Returns the picture turned and mirrored as the settings say."""
        if self.turn:
            image = cv2.rotate(image, _TURNS[self.turn])
        return cv2.flip(image, 1) if self.mirror else image


class Camera(Protocol):
    """The interface of an open camera. `grab` waits for a frame, and `retrieve` decodes it."""

    def grab(self) -> None:
        """Waits for the next frame, or raises CameraError. It may also hang for ever."""

    def retrieve(self) -> Image:
        """The frame last grabbed, in an array of its own: BGR, or 2-D from a mono camera.

        Costly work such as decoding belongs here, because not every grabbed frame is used.
        """

    def interrupt(self) -> float | None:
        """Makes a hung `grab` return, if this camera can. Call it from another thread.

        It never blocks. A camera that needs time to stop cleanly returns the most seconds that it
        needs.
        """

    def close(self) -> None: ...
