"""Chooses the parts of a picture, called views, in which the face detector looks for a face."""

import itertools
from collections.abc import Iterable, Iterator

from edge_fer.arrays import Image
from edge_fer.perception.face.networks import Detector
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.square import Square

# The detector is dependable while its view is at most this many times the mesh's square.
_WIDEST_VIEW = 4.0
_NEAR_VIEW = 2.4  # the view around a face that was just lost, likewise


class Search:
    """Finds rough squares around the faces in the seat. Larger faces come first."""

    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self.detector = Detector()
        self._turns = itertools.count()

    def in_still(self, grey: Image) -> Iterator[Square]:
        """Yields the faces in a still picture.

        It searches smaller views only if more are needed.
        """
        for views in self._seat.views(grey):
            found = (s for view in views for s in self.detector.detect_still(grey, view))
            yield from self._seated(found, grey)

    def in_first_frame(self, image: Image) -> Iterator[Square]:
        """Yields the faces in a stream's first frame, searching enough to find the largest."""
        (whole,), *closer = self._seat.views(image)
        squares = self.in_views(image, [whole])
        if squares and _is_large(squares[0], whole):
            yield from squares
            squares = []
        squares += self.in_views(image, [view for views in closer[:2] for view in views])
        yield from self._seated(squares, image)
        for views in closer[2:]:
            yield from self.in_views(image, views)

    def start_over(self) -> None:
        """The face has just been lost, so the next view is the place where it was."""
        self._turns = itertools.count()

    def in_next_view(self, image: Image, last: Square) -> list[Square]:
        """Searches one view in each call, so that no frame is slow.

        The views take turns: around `last`, the whole seat, around `last` again, and then another
        view.
        """
        whole, *others = (view for views in self._seat.views(image) for view in views)
        cycle, turn = divmod(next(self._turns), 4)
        if last.edge:
            near = Square(last.centre, _NEAR_VIEW * abs(last.edge))
            view = (near, whole, near, others[cycle % len(others)])[turn]
        else:  # Nobody has been seen yet, so the other views get those turns.
            view = whole if turn == 1 else others[(3 * cycle + max(turn - 1, 0)) % len(others)]
        return self.in_views(image, [view])

    def views_for(self, image: Image, face: Square) -> list[Square]:
        """Enough views to find any face in the seat that is as large as this one."""
        (whole,), _, *tilings = self._seat.views(image)
        return [whole] if _is_large(face, whole) or not tilings else [whole, *tilings[0]]

    def in_views(self, image: Image, views: list[Square]) -> list[Square]:
        found = (s for view in views for s in self.detector.detect_frame(image, view))
        return self._seated(found, image)

    def _seated(self, squares: Iterable[Square], image: Image) -> list[Square]:
        seated = (square for square in squares if self._seat.holds(square.centre, image))
        return sorted(seated, key=lambda square: -abs(square.edge))


def _is_large(face: Square, view: Square) -> bool:
    return abs(view.edge) <= _WIDEST_VIEW * abs(face.edge)
