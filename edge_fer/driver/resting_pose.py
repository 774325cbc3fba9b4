"""Learns where this driver's head and eyes point when they look at the road."""

from msgspec import Struct

from edge_fer.driver import thresholds
from edge_fer.driver.filters import ROUNDING_S
from edge_fer.events.kinds import Cause
from edge_fer.perception.observation import Observation
from edge_fer.perception.state.reader import Direction

# Directions are complex numbers here: yaw + i·pitch, in degrees.
# Poses within this distance of each other are the same one.
_SAME_DEG = 15.0
# One frame pulls an estimate by no more than this, so that it settles near the median.
_MAX_PULL_DEG = 6.0
# It pulls less upward: too high an estimate raises false alerts, and looking up is no glance.
_MAX_RISE_DEG = 3.0
# With the eyes hidden, a head no lower than this is not down, whatever the first estimate was.
_LEVEL_DEG = -5.0


class Offset(Struct, frozen=True):
    """How far a direction is from the resting pose. A value of 1 is the threshold for a glance."""

    aside: float = 0.0
    down: float = 0.0

    def cause(self, share: float) -> Cause | None:
        """Returns `head_down` or `head_aside` if either offset is above `share`, or else None."""
        if self.aside <= share and self.down <= share:
            return None
        return "head_down" if self.down >= self.aside else "head_aside"


class _Estimate:
    """A running median of a direction, or of a size."""

    def __init__(self, value: complex) -> None:
        self.value = value
        self.held_s = 0.0

    def learn(self, value: complex, passed_s: float) -> None:
        self.held_s += passed_s
        pull = value - self.value
        if self.held_s > thresholds.POSE_READY_S and abs(pull) > _MAX_PULL_DEG:
            pull *= _MAX_PULL_DEG / abs(pull)
        if self.held_s:
            self.value += pull * passed_s / min(self.held_s, thresholds.POSE_MEMORY_S)


class RestingPose:
    """An estimate of the head's direction when the driver watches the road.

    It is the pose that the driver holds most, so a long glance does not replace it. A different
    pose that is being held, and may come to replace it, is called the rival.
    """

    def __init__(self, settings: thresholds.DriverSettings, remembered: Direction | None) -> None:
        """`remembered` is the resting pose of an earlier trip."""
        self._settings = settings
        self._remembered = None if remembered is None else complex(*remembered)
        self._pose: _Estimate | None = None
        self._rival: _Estimate | None = None  # another pose that is being held
        self._eyes: _Estimate | None = None  # the gaze less the head, at rest
        self._size: _Estimate | None = None  # of the face, in pixels
        self.ready = False

    @property
    def head(self) -> Direction | None:
        """The best estimate so far, which is rough until `ready`."""
        pose = self._pose
        return None if pose is None else Direction(pose.value.real, pose.value.imag)

    @property
    def held_s(self) -> float:
        return self._pose.held_s if self._pose else 0.0

    @property
    def is_settled(self) -> bool:
        return self.held_s >= thresholds.FIRST_ESTIMATE_S

    def head_offset(self, head: Direction, face_px: int) -> Offset:
        return self._offset(complex(*head), face_px)

    def gaze_offset(self, gaze: Direction, face_px: int) -> Offset:
        if self._eyes is None or self._eyes.held_s < thresholds.POSE_READY_S:
            return Offset()
        return self._offset(complex(*gaze) - self._eyes.value, face_px)

    def _offset(self, head: complex, face_px: int) -> Offset:
        if self._pose is None:
            return Offset()
        offset = head - self._pose.value
        lean = face_px / max(self._size.value.real, 1) if self._size else 1.0
        aside_deg = self._settings.away_yaw_deg * min(max(lean, 1.0), thresholds.MAX_LEAN)
        return Offset(abs(offset.real) / aside_deg, -offset.imag / self._settings.away_down_deg)

    def learn(self, seen: Observation, head: Direction, face_px: int, passed_s: float) -> bool:
        """Learns from one frame. Returns True if a new pose has just replaced the resting pose."""
        now = complex(*head)
        pose = self._pose = self._pose or _Estimate(now)
        offset, settings = now - pose.value, self._settings
        if abs(offset.real) > settings.away_yaw_deg or abs(offset.imag) > settings.away_down_deg:
            return not self._is_down(seen, pose, now) and self._learn_rival(pose, now, passed_s)
        pose.learn(complex(now.real, min(now.imag, pose.value.imag + _MAX_RISE_DEG)), passed_s)
        self.ready |= pose.held_s >= thresholds.POSE_READY_S - ROUNDING_S
        self._size = self._size or _Estimate(face_px)
        self._size.learn(face_px, passed_s)
        if (gaze := seen.gaze) is not None:
            self._eyes = self._eyes or _Estimate(complex(*gaze) - now)
            self._eyes.learn(complex(*gaze) - now, passed_s)
        self._weaken_rival(passed_s)
        return False

    def _learn_rival(self, pose: _Estimate, now: complex, passed_s: float) -> bool:
        rival = self._rival = self._rival or _Estimate(now)
        if abs(now - rival.value) > _SAME_DEG:
            self._weaken_rival(passed_s)
            return False
        rival.learn(now, passed_s)
        if rival.held_s < self._needed_s(pose, rival):
            return False
        if self._memory_prefers(rival.value, pose):
            self._remembered = None  # It helps once, so that a stale memory cannot keep winning.
        # If the memory was stale, the old pose wins again as soon as the driver goes back to it.
        pose.held_s = min(pose.held_s, thresholds.FIRST_ESTIMATE_S)
        self._pose, self._rival = rival, pose
        self._eyes = self._size = None
        return True

    def _weaken_rival(self, passed_s: float) -> None:
        """Lets the rival's time decay, so that a day's mirror checks never add up to a new pose."""
        if self._rival is not None:
            self._rival.held_s -= passed_s
            if self._rival.held_s <= 0:
                self._rival = None

    def _needed_s(self, pose: _Estimate, rival: _Estimate) -> float:
        """How long the rival must be held to become the resting pose."""
        if self._memory_prefers(rival.value, pose):
            return thresholds.REMEMBERED_POSE_S
        factor = thresholds.NEW_POSE_FACTOR if self.ready else 1
        needed_s = min(factor * pose.held_s, thresholds.NEW_POSE_MAX_S)
        is_higher = (rival.value - pose.value).imag > self._settings.away_down_deg
        return max(needed_s, thresholds.HIGHER_POSE_MIN_S) if is_higher else needed_s

    def _is_down(self, seen: Observation, pose: _Estimate, now: complex) -> bool:
        """Whether the head is lowered. If the eyes are wide open, the estimate is wrong instead."""
        if seen.lids_up or self._memory_prefers(now, pose):
            return False
        down = (pose.value - now).imag / self._settings.away_down_deg
        if seen.lids_up is not None:
            return down > thresholds.LOWERED_SHARE
        began_looking_up = not self.is_settled and _LEVEL_DEG < now.imag < pose.value.imag / 2
        return down > 1 and not began_looking_up

    def _memory_prefers(self, other: complex, pose: _Estimate) -> bool:
        if self._remembered is None or self.is_settled:
            return False
        return abs(other - self._remembered) < _SAME_DEG <= abs(pose.value - self._remembered)
