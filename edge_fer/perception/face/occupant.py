"""Decides which face in a stream is the driver's, and when it is another person's."""

import math

from edge_fer.perception.face.square import Square

# Two faces are of similar size within this ratio.
_SIMILAR = 1.3
# A face this near to the driver's last or usual place may be theirs. It is in edges of the mesh's
# square, about 22 cm; the seats of a car are 60 cm apart or more.
_NEAR_EDGES = 1.2
_SHRUNK = 0.65
_USUAL_PLACE_S = 30.0
# How long a lost driver's seat is kept, so that a hand in front of the face does not pass it to
# someone else. It is kept longer from someone who is likely to be a passenger.
_REACQUIRE_S = 2.0
_REACQUIRE_FROM_PASSENGER_S = 10.0
_SAME_PERSON_S = 60.0
# A larger face takes the seat after this long, so that a passenger who leans across does not.
_TAKEOVER_S = 1.2
_RIVAL_MEMORY_S = 10.0


class Occupant:
    """Faces are given by their mesh squares."""

    def __init__(self) -> None:
        self.person = 0  # counts up each time that the seat changes hands
        self.place = self._usual = Square(0j, 0j)
        self.seen_s = self._kept_s = self._rival_seen_s = -math.inf
        self.rival: Square | None = None  # another face, of similar size or larger
        self._larger_since_s = math.inf

    def follow(self, square: Square, time_s: float) -> None:
        """The driver's face is here now."""
        share = min((time_s - self.seen_s) / _USUAL_PLACE_S, 1.0)
        usual = self._usual
        self._usual = Square(
            usual.centre + share * (square.centre - usual.centre),
            abs(usual.edge) + share * (abs(square.edge) - abs(usual.edge)),
        )
        self.place, self.seen_s, self._kept_s = square, time_s, time_s

    def keep_seat(self, time_s: float) -> None:
        """The driver is out of view, but is believed to be still there."""
        self._kept_s = time_s

    def may_take(self, square: Square, time_s: float) -> bool:
        """Whether a face that is found while the driver is lost may have the seat."""
        ratio = abs(square.edge) / (abs(self._usual.edge) or 1)
        if self._is_same_place(square) or ratio > _SIMILAR:
            return True
        is_passenger = ratio < 1 / _SIMILAR or self.has_rival(self.seen_s)
        return time_s - self._kept_s >= (
            _REACQUIRE_FROM_PASSENGER_S if is_passenger else _REACQUIRE_S
        )

    def take(self, square: Square, time_s: float) -> None:
        """A face that was not being followed now has the seat."""
        if not self._is_same_place(square) or time_s - self._kept_s > _SAME_PERSON_S:
            self.person += 1
            self._usual, self.rival, self._larger_since_s = square, None, math.inf
        self.follow(square, time_s)

    def could_rival(self, square: Square) -> bool:
        """For the detector's rough squares: is this another face that is worth measuring?"""
        is_other = abs(square.centre - self.place.centre) > abs(self.place.edge) / 2
        return is_other and abs(square.edge) * _SIMILAR**2 > abs(self.place.edge)

    def compare(self, other: Square | None, time_s: float) -> bool:
        """Notes what a look for other faces found, and returns whether that face has won."""
        ratio = abs(other.edge) / abs(self.place.edge) if other and self.could_rival(other) else 0
        if ratio * _SIMILAR > 1:
            self.rival, self._rival_seen_s = other, time_s
        self._larger_since_s = min(self._larger_since_s, time_s) if ratio > _SIMILAR else math.inf
        return time_s - self._larger_since_s >= _TAKEOVER_S

    def has_rival(self, time_s: float) -> bool:
        return self.rival is not None and time_s - self._rival_seen_s < _RIVAL_MEMORY_S

    @property
    def is_challenged(self) -> bool:
        return self._larger_since_s < math.inf

    def _is_same_place(self, square: Square) -> bool:
        return any(
            abs(square.centre - known.centre) < _NEAR_EDGES * abs(known.edge)
            and _SHRUNK < abs(square.edge) / abs(known.edge) < 1 / _SHRUNK**2
            for known in (self.place, self._usual)
        ) and not (self.rival and self._is_nearer_rival(square, self.rival))

    def _is_nearer_rival(self, square: Square, rival: Square) -> bool:
        to_rival = abs(square.centre - rival.centre)
        return self.has_rival(self.seen_s) and to_rival < abs(square.centre - self.place.centre)
