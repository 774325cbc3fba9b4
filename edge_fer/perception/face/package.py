"""Landmarks from the `mediapipe` package: the reference that ours are tested and timed against."""

import warnings
from typing import Any

import numpy as np

from edge_fer.arrays import Image
from edge_fer.errors import SettingsError
from edge_fer.perception.face.face import Face, face_at
from edge_fer.perception.face.networks import mesh_square
from edge_fer.perception.face.occupant import Occupant
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.window import to_rgb


def open_face_mesh(stills: bool, faces: int, refined: bool = False) -> Any:
    try:
        import mediapipe
    except ImportError as error:
        raise SettingsError(
            "the mediapipe package is not installed; install edge-fer's `mediapipe` extra "
            "(Python 3.12 or older), or use the default landmarks"
        ) from error
    warnings.filterwarnings("ignore", message="SymbolDatabase.GetPrototype")
    return mediapipe.solutions.face_mesh.FaceMesh(
        static_image_mode=stills, max_num_faces=faces, refine_landmarks=refined
    )


class PackageLandmarks:
    """A face finder that uses the `mediapipe` package's face mesh."""

    def __init__(self, seat: Seat, most_faces: int = 4) -> None:
        self._seat = seat
        self._stills = open_face_mesh(stills=True, faces=most_faces)
        # Until it has all the faces that it was asked for, it runs its detector on every frame.
        self._stream = open_face_mesh(stills=False, faces=most_faces)
        self.occupant = Occupant()
        self.was_slow = False  # It does the same work on every frame.

    def find(self, image: Image) -> Face | None:
        return next(iter(self._faces(self._stills, image)), None)

    def track(self, image: Image, time_s: float) -> Face | None:
        occupant = self.occupant
        faces = {mesh_square(face.points_xyz): face for face in self._faces(self._stream, image)}
        nearest = sorted(faces, key=lambda square: abs(square.centre - occupant.place.centre))
        candidates = nearest if occupant.person else faces
        driver = next((square for square in candidates if occupant.may_take(square, time_s)), None)
        if driver is None:
            return None
        occupant.take(driver, time_s)
        other = next((square for square in faces if square != driver), None)
        if occupant.compare(other, time_s) and other:
            occupant.take(driver := other, time_s)
        return faces[driver]

    def confirm(self, since_s: float) -> None:
        """Does nothing, because the package runs its mesh on every frame."""

    def _faces(self, mesh: Any, image: Image) -> list[Face]:
        """The faces in the seat, the largest first."""
        height, width = image.shape[:2]
        faces = []
        for found in mesh.process(to_rgb(image)).multi_face_landmarks or ():
            shares = np.array([(point.x, point.y, point.z) for point in found.landmark])
            faces.append(face_at(image, (shares * (width, height, width)).astype(np.float32)))
        seated = (face for face in faces if self._seat.holds(face.shape.centre, image))
        return sorted(seated, key=lambda face: -abs(face.shape.unit))
