"""Searches a frame for things that the monitor ignores: other people, and a rotated face."""

import cmath
import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.window import part_around
from edge_fer.perception.recognizer import Recognizer

# Someone in the back seat is about twice as far away as the driver, or more. A face that is larger
# than this share of the driver's is in the front, and could be taken for theirs.
_FRONT_SEAT_SHARE = 0.6
_MAX_OTHER_FACES = 3
# Squares around a face, in eye distances: one that covers it, and one with room to find it again.
_COVER_UNITS, _SURROUND_UNITS = 3.0, 5.0
# One hidden region counts against a fit as much as an error of this many eye distances.
_HIDDEN_UNITS = 0.05
# A true fit is nearly always within this, even with both eyes hidden. No turn rests on a worse one.
_MAX_ERROR_UNITS = 0.2


class Scene(NamedTuple):
    """The result of a search: the rotation that the picture needs, and who else is in it."""

    turn_deg: int = 0  # the further turn, clockwise, that would make the picture upright
    unfollowed: Face | None = None  # an upright face, when the monitor follows none
    has_second_person: bool = False  # in the seat box, and near enough to be taken for the driver
    # The driver's, fitted afresh: near profile, the followed fit can settle on too small an angle.
    yaw_deg: float | None = None


class _Fit(NamedTuple):
    error_units: float = math.inf
    yaw_deg: float | None = None


def roll_deg(face: Face) -> float:
    """How far the face leans clockwise in the picture."""
    return math.degrees(cmath.phase(face.shape.unit))


def _turned(image: Image, clockwise_deg: int) -> Image:
    return np.ascontiguousarray(np.rot90(image, -clockwise_deg // 90))


class SceneSearch:
    """The searcher. It loads its own networks, so it need not share the monitor's thread."""

    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._recognizer = Recognizer()

    def search(self, image: Image, driver: Face | None) -> Scene:
        """Searches one frame. `driver` is the face that the monitor is following, if any."""
        if driver is not None:
            turn_deg, fit = self._best_turn(driver)
            if turn_deg and fit.error_units < _MAX_ERROR_UNITS:
                return Scene(turn_deg)
            yaw_deg = None if turn_deg else fit.yaw_deg
            return Scene(0, None, self._has_second_person(image, driver), yaw_deg)
        for tried_deg in (0, 90, 180, 270):
            if (face := self._recognizer.find(_turned(image, tried_deg))) is not None:
                turn_deg, fit = self._best_turn(face)
                if turn_deg == tried_deg == 0:
                    return Scene(unfollowed=face)
                if fit.error_units < _MAX_ERROR_UNITS:
                    return Scene((tried_deg + turn_deg) % 360)
        return Scene()

    def _best_turn(self, face: Face) -> tuple[int, _Fit]:
        """The mesh often fits an upright face to one that is upside down, so both are tried."""
        seen_deg = -90 * round(roll_deg(face) / 90) % 360
        around, _ = part_around(
            face.image, face.shape.centre, _SURROUND_UNITS * abs(face.shape.unit)
        )
        turns_deg = (seen_deg, (seen_deg + 180) % 360)
        fits = [(turn_deg, self._upright_fit(_turned(around, turn_deg))) for turn_deg in turns_deg]
        return min(fits, key=lambda pair: pair[1].error_units)

    def _upright_fit(self, image: Image) -> _Fit:
        """A true fit is the same in the mirror image, so the error is how they differ."""
        faces = []
        for picture in (image, cv2.flip(image, 1)):
            face = self._recognizer.find(picture)
            if face is None or abs(roll_deg(face)) > 90:
                return _Fit()
            faces.append(face)
        plain, mirrored = (face.shape for face in faces)
        pairs = (
            (plain.left_eye, mirrored.right_eye),
            (plain.right_eye, mirrored.left_eye),
            (plain.mouth, mirrored.mouth),
        )
        error_px = sum(abs(one - (image.shape[1] - other.conjugate())) for one, other in pairs) / 3
        hidden = sum(len(self._recognizer.states.read(face).hidden) for face in faces) / 2
        yaw_deg = (plain.yaw_deg - mirrored.yaw_deg) / 2
        return _Fit(error_px / abs(plain.unit) + _HIDDEN_UNITS * hidden, yaw_deg)

    def _has_second_person(self, image: Image, driver: Face) -> bool:
        return any(
            self._seat.holds(other.shape.centre, image)
            and abs(other.shape.unit) > _FRONT_SEAT_SHARE * abs(driver.shape.unit)
            and abs(other.shape.centre - driver.shape.centre) > abs(driver.shape.unit)
            for other in self._other_faces(image, driver)
        )

    def _other_faces(self, image: Image, driver: Face) -> Iterator[Face]:
        """The finder gives one face, so each is painted over before it looks for the next."""
        rest, face = image.copy(), driver
        for _ in range(_MAX_OTHER_FACES):
            part_around(rest, face.shape.centre, _COVER_UNITS * abs(face.shape.unit))[0][:] = 0
            if (found := self._recognizer.find(rest)) is None:
                return
            yield (face := found)
