"""The default landmarks: the detector finds the face, the mesh fits it, and flow follows it."""

import itertools
import math
from collections.abc import Iterable

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.face import Face, face_at, window_around
from edge_fer.perception.face.flow import Flow
from edge_fer.perception.face.networks import Detector, Mesh, fit_twice, mesh_square
from edge_fer.perception.face.occupant import Occupant
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.shape import measure
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.window import to_grey

MESH_AGE_S = 0.5
# When the mesh finds a part this far (in eye distances) from where it was a frame ago, the face is
# changing or the mesh is unsure, and it looks again sooner.
_JUMP = 0.02
_MESH_AGE_AFTER_JUMP_S = 0.19
# A fit is rough if it lands this share of the square off its aim, so the next frame has another.
_OFF_AIM = 0.1
# The mesh gives a clear face a presence logit of 8 or more, but a dim face in glasses can get as
# little as a seat or a jacket does. A weak fit counts only if the detector agrees, and a face that
# was no clearer was there a moment ago.
_SURELY_THERE, _CLEAR = 3.0, 8.0
# A lost face is sought on nearly every frame for as long as a glance lasts, and then less often.
_EAGER_SEARCH_S = 5.0
_EAGER_SEARCH_GAP_S, _SEARCH_GAP_S = 0.06, 0.25
# While one face is followed, others are looked for this often; sooner when one is larger.
_SCAN_GAP_S, _CHALLENGED_SCAN_GAP_S = 1.0, 0.4
# The detector is dependable while its view is at most this many times the mesh's square.
_WIDEST_VIEW = 4.0


class Tracker:
    def __init__(self, seat: Seat, mesh_age_s: float = MESH_AGE_S) -> None:
        """With a `mesh_age_s` of 0 the mesh runs on every frame."""
        self._seat = seat
        self._mesh_age_s = mesh_age_s
        self._detector = Detector()
        self.mesh = Mesh()
        self.occupant = Occupant()
        self._flow: Flow | None = None
        self._centres = (0j, 0j, 0j)  # of the eyes and mouth in the last frame
        self._usual_presence = 0.0
        self._searches, self._scans = itertools.count(), itertools.count()
        self._mesh_due_s = self._search_due_s = self._scan_due_s = -math.inf

    def find(self, image: Image) -> Face | None:
        grey = to_grey(image)
        for views in self._seat.views(grey):
            squares = (s for view in views for s in self._detector.detect_still(grey, view))
            for square in self._seated(squares, grey):
                points_xyz, presence = fit_twice(self.mesh.fit_still, grey, square)
                if presence > 0:
                    return face_at(image, points_xyz)
        return None

    def track(self, image: Image, time_s: float) -> Face | None:
        face = None
        if self._flow is not None:
            if time_s < self._mesh_due_s and self._flow.drift <= 1:
                face = self._flow.follow(image)
            # A scan waits a little for a frame without the mesh, so that no frame pays for both.
            scan_due_s = self._scan_due_s + (0 if face else MESH_AGE_S / 2)
            face = face or self._refit(image, self._flow.travel, time_s)
            if face and time_s >= scan_due_s:
                face = self._scan(image, time_s) or face
            if face is None:
                self._flow, self._searches, self._search_due_s = None, itertools.count(), time_s
        if face is None:
            face = self._search(image, time_s) if time_s >= self._search_due_s else None
        if face is not None:
            self._centres = face.shape[:3]
        return face

    def _refit(self, image: Image, travel: complex, time_s: float) -> Face | None:
        last = self.occupant.place
        aim = Square(last.centre + travel, last.edge)
        points_xyz, presence = self.mesh.fit_frame(image, aim)
        if presence < _SURELY_THERE:
            return None
        self._usual_presence += (presence - self._usual_presence) / 4
        face = self._start_following(image, points_xyz, time_s)
        self.occupant.follow(found := mesh_square(points_xyz), time_s)
        if abs(found.centre - aim.centre) + abs(found.edge - aim.edge) > _OFF_AIM * abs(aim.edge):
            self._mesh_due_s = time_s
        moves = (
            abs(now - before) for now, before in zip(face.shape[:3], self._centres, strict=True)
        )
        if max(moves) > _JUMP * abs(face.shape.unit):
            self._mesh_due_s = min(self._mesh_due_s, time_s + _MESH_AGE_AFTER_JUMP_S)
        # A driver may lean a little out of the seat; nobody is picked up there.
        return face if self._seat.holds(face.shape.centre, image, abs(face.shape.unit)) else None

    def _search(self, image: Image, time_s: float) -> Face | None:
        """Looks for a face to follow."""
        occupant, is_first = self.occupant, self._search_due_s == -math.inf
        is_eager = time_s - occupant.seen_s < _EAGER_SEARCH_S
        self._search_due_s = time_s + (_EAGER_SEARCH_GAP_S if is_eager else _SEARCH_GAP_S)
        least_presence = 0 if is_eager and self._usual_presence < _CLEAR else _SURELY_THERE
        rounds = self._seat.views(image)
        if is_first:  # Everywhere, so that the largest face is taken and not the first one found.
            tries = [[view for views in rounds[:3] for view in views], *rounds[3:]]
        else:
            tries = [[self._next_search_view(rounds)]]
        for views in tries:
            for square in self._detect(image, views):
                if occupant.may_take(square, time_s):
                    points_xyz, presence = fit_twice(self.mesh.fit_frame, image, square)
                    if presence > least_presence and occupant.may_take(
                        mesh_square(points_xyz), time_s
                    ):
                        return self._give_seat(image, points_xyz, time_s)
        return None

    def _next_search_view(self, rounds: list[list[Square]]) -> Square:
        """In turn: where the driver was, the whole seat, there again, and some other view."""
        whole, *others = (view for views in rounds for view in views)
        last = self.occupant.place
        near = Square(last.centre, 2.4 * abs(last.edge)) if last.edge else None
        cycle, turn = divmod(next(self._searches), 4)
        if near is None:  # Nobody has been seen yet, so the others get its turns.
            return whole if turn == 1 else others[(3 * cycle + max(turn - 1, 0)) % len(others)]
        return (near, whole, near, others[cycle % len(others)])[turn]

    def _scan(self, image: Image, time_s: float) -> Face | None:
        """Looks for other faces, and returns one that takes the seat from the followed face."""
        occupant = self.occupant
        turn, is_odd = divmod(next(self._scans), 2)
        if occupant.rival and occupant.has_rival(time_s) and (is_odd or occupant.is_challenged):
            squares = [occupant.rival]
        else:
            views = self._scan_views(image)
            place = turn if occupant.has_rival(time_s) else 2 * turn + is_odd
            squares = self._detect(image, [views[place % len(views)]])
        fits = (self.mesh.fit_frame(image, s) for s in squares if occupant.could_rival(s))
        points_xyz = next((points_xyz for points_xyz, presence in fits if presence > 0), None)
        has_won = occupant.compare(None if points_xyz is None else mesh_square(points_xyz), time_s)
        gap_s = _CHALLENGED_SCAN_GAP_S if occupant.is_challenged else _SCAN_GAP_S
        self._scan_due_s = time_s + gap_s
        if points_xyz is None or not has_won:
            return None
        return self._give_seat(image, points_xyz, time_s)

    def _scan_views(self, image: Image) -> list[Square]:
        """Enough views to find any face in the seat as large as the followed one."""
        (whole,), _, *tilings = self._seat.views(image)
        if abs(whole.edge) <= _WIDEST_VIEW * abs(self.occupant.place.edge) or not tilings:
            return [whole]
        return [whole, *tilings[0]]

    def _detect(self, image: Image, views: list[Square]) -> list[Square]:
        return self._seated(
            (s for v in views for s in self._detector.detect_frame(image, v)), image
        )

    def _seated(self, squares: Iterable[Square], image: Image) -> list[Square]:
        """Those in the seat, the largest first."""
        seated = (square for square in squares if self._seat.holds(square.centre, image))
        return sorted(seated, key=lambda square: -abs(square.edge))

    def _give_seat(self, image: Image, points_xyz: Floats, time_s: float) -> Face:
        self.occupant.take(mesh_square(points_xyz), time_s)
        return self._start_following(image, points_xyz, time_s)

    def _start_following(self, image: Image, points_xyz: Floats, time_s: float) -> Face:
        shape = measure(points_xyz)
        face = Face(image, points_xyz, shape, window_around(image, shape))
        self._flow = Flow(face)
        self._mesh_due_s = time_s + self._mesh_age_s
        return face
