"""The default landmarks: the detector finds the face, the mesh fits it, and flow follows it."""

import math
from collections.abc import Iterable

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.face import Face, face_at
from edge_fer.perception.face.flow import Flow
from edge_fer.perception.face.networks import Detector, Mesh, mesh_square
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.window import to_grey

MESH_AGE_S = 0.5
# When the mesh finds a part this far (in eye distances) from where it was a frame ago, the face is
# changing or the mesh is unsure, and it looks again sooner.
SURPRISE = 0.02
SURPRISED_AGE_S = 0.19
# A lost face is first sought only where it was, so that a hand in front of the driver does not
# hand the seat to a passenger.
LOYAL_S = 2.0
SEARCH_GAP_S = 0.25
LOYAL_SEARCH_GAP_S = 0.06


class Tracker:
    def __init__(self, seat: Seat, mesh_age_s: float = MESH_AGE_S) -> None:
        """With a `mesh_age_s` of 0 the mesh runs on every frame."""
        self._seat = seat
        self._mesh_age_s = mesh_age_s
        self._detector = Detector()
        self.mesh = Mesh()
        self._flow: Flow | None = None
        self._square = Square(0j, 0j)  # where the face last was
        self._centres = (0j, 0j, 0j)  # of the eyes and mouth in the last frame
        self._track = 0
        self._searches = 0
        self._seen_s = self._mesh_due_s = self._search_due_s = -math.inf

    def find(self, image: Image) -> Face | None:
        points_xyz = self._search_everywhere(to_grey(image), smooth=True)
        return None if points_xyz is None else face_at(image, points_xyz)

    def track(self, image: Image, time_s: float) -> Face | None:
        face = None
        if self._flow is not None:
            if time_s < self._mesh_due_s and self._flow.wear <= 1:
                face = self._flow.follow(image)
            face = face or self._refit(image, self._flow.travel, time_s)
        if face is None:
            self._flow = None
            face = self._search(image, time_s) if time_s >= self._search_due_s else None
        if face is not None:
            self._seen_s, self._centres = time_s, face.shape[:3]
        return face

    def _refit(self, image: Image, travel: complex, time_s: float) -> Face | None:
        square = Square(self._square.centre + travel, self._square.edge)
        points_xyz, is_face = self.mesh.fit(image, square)
        if not is_face:
            return None
        face = self._start_following(image, points_xyz, time_s)
        moves = (
            abs(now - before) for now, before in zip(face.shape[:3], self._centres, strict=True)
        )
        if max(moves) > SURPRISE * abs(face.shape.unit):
            self._mesh_due_s = min(self._mesh_due_s, time_s + SURPRISED_AGE_S)
        # A driver may lean a little out of the seat; nobody is picked up there.
        return face if self._seat.holds(face.shape.centre, image, abs(face.shape.unit)) else None

    def _search(self, image: Image, time_s: float) -> Face | None:
        last, is_first = self._square, self._search_due_s == -math.inf
        is_loyal = time_s - self._seen_s < LOYAL_S
        self._search_due_s = time_s + (LOYAL_SEARCH_GAP_S if is_loyal else SEARCH_GAP_S)
        if is_first:
            points_xyz = self._search_everywhere(image, smooth=False)
        elif is_loyal:
            near = self._detect(image, [Square(last.centre, 2 * abs(last.edge))])
            squares = [s for s in near if abs(s.centre - last.centre) < 0.6 * abs(last.edge)]
            points_xyz = self._first_face(image, squares)
        else:
            points_xyz = self._first_face(image, self._detect(image, self._next_views(image)))
        if points_xyz is None:
            return None
        self._track += 1
        return self._start_following(image, points_xyz, time_s)

    def _search_everywhere(self, image: Image, smooth: bool) -> Floats | None:
        for views in self._seat.views(image):
            points_xyz = self._first_face(image, self._detect(image, views, smooth), smooth)
            if points_xyz is not None:
                return points_xyz
        return None

    def _next_views(self, image: Image) -> list[Square]:
        """The whole seat every other time, and the less likely views in turn between."""
        whole, *others = (view for views in self._seat.views(image) for view in views)
        turn, is_other = divmod(self._searches, 2)
        self._searches += 1
        return [others[turn % len(others)] if is_other else whole]

    def _detect(self, image: Image, views: list[Square], smooth: bool = False) -> list[Square]:
        squares = (s for view in views for s in self._detector.detect(image, view, smooth))
        seated = (square for square in squares if self._seat.holds(square.centre, image))
        return sorted(seated, key=lambda square: -abs(square.edge))

    def _first_face(
        self, image: Image, squares: Iterable[Square], smooth: bool = False
    ) -> Floats | None:
        for square in squares:
            points_xyz, is_face = self.mesh.fit_twice(image, square, smooth)
            if is_face:
                return points_xyz
        return None

    def _start_following(self, image: Image, points_xyz: Floats, time_s: float) -> Face:
        face = face_at(image, points_xyz, self._track, smooth=False)
        self._flow = Flow(face)
        self._square = mesh_square(points_xyz)
        self._mesh_due_s = time_s + self._mesh_age_s
        return face
