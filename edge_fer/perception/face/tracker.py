"""The default landmarks: the detector finds a face, the mesh fits it, the follower follows it."""

import itertools
import math

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.face import Face, face_at, window_around
from edge_fer.perception.face.follower import Follower
from edge_fer.perception.face.networks import Mesh, MeshResult, fit_twice, mesh_square
from edge_fer.perception.face.occupant import Occupant
from edge_fer.perception.face.search import Search
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.shape import Shape, measure
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.window import to_grey

# While the follower has the face, the mesh checks it at least this often.
MESH_AGE_S = 2.0
# It does so sooner when the head has turned this far since the last check, or when that check found
# the follower this far off, in eye distances or in degrees.
_SOONER_S = 0.39
_TURNED_DEG = 18.0
_APART, _APART_DEG = 0.06, 10.0
# A fit is rough if it lands this share of the square off its aim, so the next frame has another.
_OFF_AIM = 0.1
# The mesh gives a clear face a presence logit of 8 or more, but a dim face in glasses can get as
# little as a seat or a jacket does. A weak fit counts only if the detector agrees, and a face that
# was no clearer was there a moment ago.
_SURELY_THERE, _CLEAR = 3.0, 8.0
# A lost face is sought on nearly every frame for as long as a glance lasts, and then less often.
_EAGER_SEARCH_S = 5.0
_EAGER_SEARCH_GAP_S, _SEARCH_GAP_S = 0.06, 0.25
# While one face is followed, others are looked for: seldom beside a large face, more often beside
# a small one, which may be a passenger's, and most often when another is about to take the seat.
_SCAN_GAP_S, _SMALL_FACE_SCAN_GAP_S, _CHALLENGED_SCAN_GAP_S = 3.0, 1.0, 0.4
# A scan waits this long for a frame without the mesh, so that no frame pays for both.
_SCAN_WAIT_S = 0.25


class Tracker:
    """Decides, frame by frame, which of the three networks runs, and keeps the driver's face."""

    def __init__(self, seat: Seat, mesh_age_s: float = MESH_AGE_S) -> None:
        """With a `mesh_age_s` of 0 the mesh runs on every frame."""
        self._seat = seat
        self._mesh_age_s = mesh_age_s
        self.search = Search(seat)
        self.mesh = Mesh()
        self.occupant = Occupant()
        self.follower = Follower()
        self.was_slow = False
        self._meshed = Shape(0j, 0j, 0j, 0j, 0.0, 0.0, 0.0, 0.0)  # as the mesh last saw it
        self._meshed_s = self._last_s = -math.inf
        self._usual_presence = 0.0
        self._width_px = 1  # of the last frame
        self._scans = itertools.count()
        self._mesh_due_s = self._search_due_s = self._scan_due_s = -math.inf

    def find(self, image: Image) -> Face | None:
        grey = to_grey(image)
        for square in self.search.in_still(grey):
            points_xyz, presence = fit_twice(self.mesh.fit_still, grey, square)
            if presence > 0:
                return face_at(image, points_xyz)
        return None

    def track(self, image: Image, time_s: float) -> Face | None:
        face, self.was_slow = None, False
        if self.follower.face is not None:
            if image.shape[1] == self._width_px:
                face = self._keep_up(image, time_s)
            if face is None:
                self.follower.face = None
                self.search.start_over()
                self._search_due_s = time_s
        if image.shape[1] != self._width_px:
            self.occupant.rescale(image.shape[1] / self._width_px)
            self._width_px = image.shape[1]
        self._last_s = time_s
        if face is None and time_s >= self._search_due_s:
            return self._search(image, time_s)
        return face

    def confirm(self, since_s: float) -> None:
        if self._meshed_s < since_s:
            self._mesh_due_s = -math.inf

    def _keep_up(self, image: Image, time_s: float) -> Face | None:
        """The face that is being followed, unless it is lost or another takes the seat."""
        face = self.follower.follow(image) if self._mesh_age_s else None
        if face and _turn_deg(face.shape, self._meshed) > _TURNED_DEG:
            self._mesh_sooner()
        if face and time_s < self._mesh_due_s and time_s < self._scan_due_s:
            return face
        self.was_slow = self._mesh_age_s > 0
        self.occupant.follow(self.follower.square, time_s if face else self._last_s)
        scan_due_s = self._scan_due_s
        if face is None or time_s >= self._mesh_due_s:
            face = self._refit(image, face, time_s)
            scan_due_s += _SCAN_WAIT_S
        if face and time_s >= scan_due_s:
            return self._scan(image, time_s) or face
        return face

    def _refit(self, image: Image, followed: Face | None, time_s: float) -> Face | None:
        aim = self.follower.square
        points_xyz, presence = self.mesh.fit_frame(image, aim)
        if presence < _SURELY_THERE:
            return None
        self._usual_presence += (presence - self._usual_presence) / 2
        face = self._start_following(image, points_xyz, time_s)
        self.occupant.follow(found := self.follower.square, time_s)
        if abs(found.centre - aim.centre) + abs(found.edge - aim.edge) > _OFF_AIM * abs(aim.edge):
            self._mesh_due_s = time_s
        elif followed is None or _are_apart(face.shape, followed.shape):
            self._mesh_sooner()
        # A driver may lean a little out of the seat; nobody is picked up there.
        return face if self._seat.holds(face.shape.centre, image, abs(face.shape.unit)) else None

    def _mesh_sooner(self) -> None:
        self._mesh_due_s = min(self._mesh_due_s, self._meshed_s + _SOONER_S)

    def _search(self, image: Image, time_s: float) -> Face | None:
        """Looks for a face to follow."""
        occupant, is_first = self.occupant, self._search_due_s == -math.inf
        is_eager = time_s - occupant.seen_s < _EAGER_SEARCH_S
        self._search_due_s = time_s + (_EAGER_SEARCH_GAP_S if is_eager else _SEARCH_GAP_S)
        least_presence = 0 if is_eager and self._usual_presence < _CLEAR else _SURELY_THERE
        squares = (
            self.search.in_first_frame(image)
            if is_first
            else self.search.in_next_view(image, occupant.place)
        )
        for square in (square for square in squares if occupant.may_take(square, time_s)):
            points_xyz, presence = self._fit_new_face(image, square, least_presence)
            if presence > least_presence and occupant.may_take(mesh_square(points_xyz), time_s):
                return self._give_seat(image, points_xyz, time_s)
        return None

    def _fit_new_face(self, image: Image, rough: Square, least_presence: float) -> MeshResult:
        """Fits the mesh to a face that the detector has found."""
        # The mesh must be centred on the face. The follower does that faster than a first fit.
        aim = self.follower.centred(image, rough)
        aim = aim or mesh_square(self.mesh.fit_frame(image, rough).points_xyz)
        fit = self.mesh.fit_frame(image, aim)
        # A badge or a fold of cloth can pass one look as a weak face, but seldom two.
        if least_presence < fit.presence < _CLEAR:
            return self.mesh.fit_frame(image, mesh_square(fit.points_xyz))
        return fit

    def _scan(self, image: Image, time_s: float) -> Face | None:
        """Looks for other faces, and returns one that takes the seat from the followed face."""
        occupant = self.occupant
        views = self.search.views_for(image, occupant.place)
        turn, is_odd = divmod(next(self._scans), 2)
        if occupant.rival and occupant.has_rival(time_s) and (is_odd or occupant.is_challenged):
            squares = [occupant.rival]
        else:
            place = turn if occupant.has_rival(time_s) else 2 * turn + is_odd
            squares = self.search.in_views(image, [views[place % len(views)]])
        fits = (self.mesh.fit_frame(image, s) for s in squares if occupant.could_rival(s))
        points_xyz = next((points_xyz for points_xyz, presence in fits if presence > 0), None)
        has_won = occupant.compare(None if points_xyz is None else mesh_square(points_xyz), time_s)
        gap_s = _SCAN_GAP_S if len(views) == 1 else _SMALL_FACE_SCAN_GAP_S
        self._scan_due_s = time_s + (_CHALLENGED_SCAN_GAP_S if occupant.is_challenged else gap_s)
        if points_xyz is None or not has_won:
            return None
        return self._give_seat(image, points_xyz, time_s)

    def _give_seat(self, image: Image, points_xyz: Floats, time_s: float) -> Face:
        self.occupant.take(mesh_square(points_xyz), time_s)
        self.follower.face = None
        face = self._start_following(image, points_xyz, time_s)
        self._mesh_sooner()  # A first fit is the roughest.
        return face

    def _start_following(self, image: Image, points_xyz: Floats, time_s: float) -> Face:
        shape = measure(points_xyz)
        face = Face(image, points_xyz, shape, window_around(image, shape))
        self.follower.correct(face)
        self._meshed, self._meshed_s = shape, time_s
        self._mesh_due_s = time_s + self._mesh_age_s
        return face


def _turn_deg(one: Shape, other: Shape) -> float:
    return math.hypot(one.yaw_deg - other.yaw_deg, one.pitch_deg - other.pitch_deg)


def _are_apart(one: Shape, other: Shape) -> bool:
    distance_px = max(abs(one[part] - other[part]) for part in range(3))
    return distance_px > _APART * abs(one.unit) or _turn_deg(one, other) > _APART_DEG
