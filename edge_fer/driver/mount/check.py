"""The mount check: it takes a stream's frames, and says whether the camera is well aimed."""

import math
from typing import NamedTuple

from edge_fer.arrays import Image
from edge_fer.driver.monitor import Snapshot
from edge_fer.driver.mount.advice import CHECKING, GOOD, advice_for
from edge_fer.driver.mount.faults import (
    TURNS,
    UNREADABLE,
    Fault,
    hidden_faults,
    picture_faults,
    placement_faults,
)
from edge_fer.driver.mount.measure import measure_face
from edge_fer.driver.mount.search import Scene, SceneSearch
from edge_fer.driver.mount.verdict import MountJudge, State
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.observation import Observation
from edge_fer.perception.state.reader import YAWN_ABOVE

SAMPLE_GAP_S = 0.19
_SEARCH_GAP_S = 0.75
# Hysteresis: an approved mount may pass a limit by this factor, as the driver shifts in the seat.
_SLACK = 1.1


class Verdict(NamedTuple):
    """Whether the mount is good, bad or still being checked, with the advice to show."""

    state: State = "checking"
    lines: tuple[str, ...] = (CHECKING,)  # for a bad mount, the advice


class MountCheck:
    """Judges the mount from the frames that a monitor has seen. Use it from one thread."""

    def __init__(self, seat: Seat, turn_deg: int = 0, is_mirrored: bool = False) -> None:
        """`turn_deg` and `is_mirrored` are the camera settings already applied to the frames."""
        self._seat = seat
        self._turn_deg, self._is_mirrored = turn_deg, is_mirrored
        self._search = SceneSearch(seat)
        self._scene = Scene()
        self._had_face = False
        self._sample_due_s = self._search_due_s = -math.inf
        self.judge = MountJudge()

    @property
    def verdict(self) -> Verdict:
        if self.judge.state == "checking":
            return Verdict()
        advice = (advice_for(f, self._turn_deg, self._is_mirrored) for f in self.judge.faults)
        return Verdict(self.judge.state, tuple(advice) or (GOOD,))

    def step(self, image: Image, now: Snapshot) -> None:
        """Takes a frame and the monitor's state after it.

        Only five frames a second are examined.
        """
        seen, has_face = now.observation, now.face is not None
        if seen is None or seen.time_s < self._sample_due_s:
            return
        self._sample_due_s = seen.time_s + SAMPLE_GAP_S
        if seen.time_s >= self._search_due_s or has_face != self._had_face:
            self._search_due_s, self._had_face = seen.time_s + _SEARCH_GAP_S, has_face
            self._scene = self._search.search(image, now.face)
        if self._scene.turn_deg:  # Nothing else can be judged until the picture is upright.
            self.judge.update(seen.time_s, {TURNS[self._scene.turn_deg]})
        elif now.face is None:
            self.judge.update(seen.time_s, self._why_no_driver(seen))
        else:
            is_yawning = seen.mouth is not None and seen.mouth.yawn > YAWN_ABOVE
            self.judge.update(seen.time_s, self._faults_of(now.face, seen), is_yawning)

    def _faults_of(self, face: Face, seen: Observation) -> set[Fault]:
        faults = self._faults_in_view(face, seen)
        if seen.visibility in UNREADABLE:
            faults.add(UNREADABLE[seen.visibility])
        # Any of those can be why the eyes or the mouth cannot be read.
        faults = faults or hidden_faults(seen)
        if seen.seat_unsure or self._scene.has_second_person:
            faults.add(Fault.TWO_PEOPLE)
        return faults

    def _why_no_driver(self, seen: Observation) -> set[Fault]:
        face = self._scene.unfollowed
        faults = set() if face is None else self._faults_in_view(face, seen)
        return faults or {UNREADABLE.get(seen.visibility, Fault.NO_FACE)}

    def _faults_in_view(self, face: Face, seen: Observation) -> set[Fault]:
        if not self._seat.holds(face.shape.centre, face.image):
            return {Fault.OUTSIDE_SEAT}
        figures, slack = measure_face(face), _SLACK if self.judge.state == "good" else 1.0
        if self._scene.yaw_deg is not None:
            figures = figures._replace(yaw_deg=self._scene.yaw_deg)
        return placement_faults(figures, seen.eyes, slack) | picture_faults(figures, slack)
