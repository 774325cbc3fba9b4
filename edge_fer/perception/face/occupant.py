"""Decides which face in a stream is the driver's, and when it is another person's."""

import math

from edge_fer.perception.face.square import Square

# Two faces are of similar size within this ratio.
_SIMILAR = 1.3
_ABOUT_EQUAL = 0.85
# A face this near to the driver's last or usual place may be theirs. It is in edges of the mesh's
# square, about 22 cm; the seats of a car are 60 cm apart or more.
_NEAR_EDGES = 1.2
_SHRUNK = 0.65
_USUAL_PLACE_S = 30.0
# A face further than this from the driver's usual place is in another seat.
_OTHER_SEAT_EDGES = 2.5
# How long a lost driver's seat is kept, so that a hand in front of the face does not pass it to
# someone else. It is kept longer from someone who is likely to be a passenger.
_REACQUIRE_S = 2.0
_REACQUIRE_FROM_PASSENGER_S = 10.0
_SAME_PERSON_S = 60.0
# A face that is this many times the followed one's size is in the front, and that one in the back.
# It soon takes the seat. One that is less large may be a passenger who leans across, and must wait.
_MUCH_LARGER = 1.8
_QUICK_TAKEOVER_S, _TAKEOVER_S = 1.2, 3.0
_RIVAL_MEMORY_S = 10.0
_KEPT_S = 2.0  # how long one call of `keep_seat` lasts


class Occupant:
    """Keeps track of which face is the driver's. Each face is given as its mesh's square.

    A face "has the seat" while it is treated as the driver's.
    """

    def __init__(self) -> None:
        self.person = 0  # counts up each time that the seat changes hands
        self.place = self._usual = Square(0j, 0j)
        self.seen_s = self._kept_s = self._rival_seen_s = -math.inf
        self.rival: Square | None = None  # another face, of similar size or larger
        self._larger_since_s = math.inf
        self._displaced: Square | None = None  # who had the seat until a larger face took it
        self._displaced_s = -math.inf

    def follow(self, square: Square, time_s: float) -> None:
        """Notes where the driver's face is now."""
        share = min((time_s - self.seen_s) / _USUAL_PLACE_S, 1.0)
        usual = self._usual
        self._usual = Square(
            usual.centre + share * (square.centre - usual.centre),
            abs(usual.edge) + share * (abs(square.edge) - abs(usual.edge)),
        )
        self.place, self.seen_s = square, time_s

    def rescale(self, factor: float) -> None:
        """The pictures have changed in size, so a smaller face is not someone further away."""

        def scaled(square: Square) -> Square:
            return Square(square.centre * factor, square.edge * factor)

        self.place, self._usual = scaled(self.place), scaled(self._usual)
        self.rival = self.rival and scaled(self.rival)
        self._displaced = self._displaced and scaled(self._displaced)

    def keep_seat(self, time_s: float) -> None:
        """The driver may be in danger, in view or not, so no passenger may have the seat now."""
        self._kept_s = time_s

    def may_take(self, square: Square, time_s: float) -> bool:
        """Whether a face that is found while the driver is lost may have the seat."""
        usual = self._usual
        ratio = abs(square.edge) / (abs(usual.edge) or 1)
        if self._is_same_place(square) or ratio > self._ratio_to_win(time_s):
            return True
        is_far = abs(square.centre - usual.centre) > _OTHER_SEAT_EDGES * abs(usual.edge)
        is_kept = time_s - self._kept_s < _KEPT_S
        if ratio < 1 / _SIMILAR or self._is_nearer(self.rival, square) or (is_far and is_kept):
            return time_s - max(self.seen_s, self._kept_s) >= _REACQUIRE_FROM_PASSENGER_S
        return time_s - self.seen_s >= _REACQUIRE_S

    def take(self, square: Square, time_s: float) -> None:
        """Makes a face that was not being followed the driver's."""
        gone_s = time_s - max(self.seen_s, self._kept_s)
        if not self._is_same_place(square) or gone_s > _SAME_PERSON_S:
            may_be_leaning = (
                self.is_challenged
                and abs(square.edge) < _MUCH_LARGER * abs(self._usual.edge)
                and not self._is_displaced(square, time_s)
            )
            self._displaced, self._displaced_s = self._usual if may_be_leaning else None, time_s
            self.person += 1
            self._usual, self.rival, self._larger_since_s = square, self._displaced, math.inf
        self.follow(square, time_s)

    def could_rival(self, square: Square) -> bool:
        """For the detector's rough squares: is this another face that is worth measuring?"""
        is_other = abs(square.centre - self.place.centre) > abs(self.place.edge) / 2
        return is_other and abs(square.edge) * _SIMILAR**2 > abs(self.place.edge)

    def compare(self, other: Square | None, time_s: float) -> bool:
        """Notes the result of a search for other faces. Returns True if that face takes over."""
        ratio = abs(other.edge) / abs(self.place.edge) if other and self.could_rival(other) else 0
        if ratio * _SIMILAR > 1:
            self.rival, self._rival_seen_s = other, time_s
        # Someone who lost the seat to a passenger leaning across gets it back when that is over.
        is_back = other is not None and self._is_displaced(other, time_s) and ratio > _ABOUT_EQUAL
        is_winning = is_back or ratio > self._ratio_to_win(time_s)
        self._larger_since_s = min(self._larger_since_s, time_s) if is_winning else math.inf
        wait_s = _QUICK_TAKEOVER_S if is_back or ratio > _MUCH_LARGER else _TAKEOVER_S
        return time_s - self._larger_since_s >= wait_s

    def has_rival(self, time_s: float) -> bool:
        return self.rival is not None and time_s - self._rival_seen_s < _RIVAL_MEMORY_S

    @property
    def is_challenged(self) -> bool:
        return self._larger_since_s < math.inf

    def _ratio_to_win(self, time_s: float) -> float:
        return _MUCH_LARGER if time_s - self._kept_s < _KEPT_S else _SIMILAR

    def _is_displaced(self, square: Square, time_s: float) -> bool:
        is_recent = time_s - self._displaced_s < _SAME_PERSON_S
        return is_recent and self._is_nearer(self._displaced, square)

    def _is_same_place(self, square: Square) -> bool:
        if self.has_rival(self.seen_s) and self._is_nearer(self.rival, square):
            return False
        return any(
            abs(square.centre - known.centre) < _NEAR_EDGES * abs(known.edge)
            and _SHRUNK < abs(square.edge) / abs(known.edge) < 1 / _SHRUNK**2
            for known in (self.place, self._usual)
        )

    def _is_nearer(self, other: Square | None, square: Square) -> bool:
        """Whether a face is nearer to where that other one was than to where the driver was."""
        to_driver = abs(square.centre - self.place.centre)
        return other is not None and abs(square.centre - other.centre) < to_driver
