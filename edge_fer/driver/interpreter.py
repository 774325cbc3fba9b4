"""The part of the policy that decides what an observation means, above all when it shows little."""

import math
from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from edge_fer.driver import thresholds
from edge_fer.driver.filters import Episode
from edge_fer.driver.moment import Moment
from edge_fer.driver.resting_pose import RestingPose
from edge_fer.events.kinds import Alert, Cause
from edge_fer.perception.observation import Observation
from edge_fer.perception.state.reader import CLOSED_ABOVE, Direction
from edge_fer.perception.visibility import BLOCKED, FACE_LOST, HEAD_TURNED, NO_DRIVER, Visibility

_SINKING_S = 1.0


class _Offset(NamedTuple):
    """How far a direction is from the resting one, as shares of the limits for a glance."""

    aside: float = 0.0
    down: float = 0.0

    def cause(self, share: float) -> Cause | None:
        if max(self) <= share:
            return None
        return "head_down" if self.down >= self.aside else "head_aside"


def _lids_are_up(now: Observation) -> bool:
    if now.eyes is None or now.usual_opening is None:
        return False
    return now.eyes.opening >= thresholds.LIDS_UP_SHARE * now.usual_opening


class Interpreter:
    """Turns one person's observations into moments."""

    def __init__(
        self,
        settings: thresholds.DriverSettings,
        min_speed_kmh: float,
        remembered_pose: Direction | None,
    ) -> None:
        self._settings = settings
        self._min_speed_kmh = min_speed_kmh
        self.resting = RestingPose(settings, remembered_pose)
        # The frame's visibility, unless the driver is out of view and presumed to be still there.
        self.visibility: Visibility = NO_DRIVER
        self._closure = Episode()  # with the head up
        self._last_s = self._seen_s = self._in_motion_s = -math.inf
        self._leaving: Cause | None = None  # the way that the head was going when last seen
        self._tops: deque[tuple[float, float]] = deque()  # recent times, and the face's top at each
        self._is_sinking = False
        self._open_pitch_deg: float | None = None
        self._alerted_at_speed = False

    def interpret(self, now: Observation, alerts: Collection[Alert]) -> Moment:
        time_s, speed_kmh = now.time_s, now.speed_kmh
        passed_s, self._last_s = time_s - self._last_s, time_s
        parked = speed_kmh is not None and speed_kmh < self._min_speed_kmh
        moving = speed_kmh is not None and not parked
        if now.head or speed_kmh is None or speed_kmh > thresholds.STANDSTILL_KMH or moving:
            self._in_motion_s = time_s
        has_left = time_s - self._in_motion_s >= thresholds.EMPTY_AT_STANDSTILL_S
        if has_left:
            self._leaving = None
        self._alerted_at_speed = "looking_away" in alerts and (moving or self._alerted_at_speed)

        asleep = "microsleep" in alerts or "sleep" in alerts
        offset = self._offset(now.head, self.resting.head)
        eyes_closed = self._eyes_closed(now, offset, asleep)
        yawning = now.mouth and (
            now.mouth.yawn > thresholds.YAWN_SURE and now.mouth.opening >= self._settings.yawn_gap
        )
        recalibrated = False
        self.visibility = now.visibility
        if now.head is None:
            cause = None if has_left else self._presumed_glance(now, alerts, asleep, moving)
            away = True if cause else None
            # It may be a driver getting out, unless the vehicle is known to have been moving.
            at_speed = self._alerted_at_speed and speed_kmh is not None
            may_escalate = cause == "head_down" or at_speed
        else:
            looks_closed = now.eyes is not None and now.eyes.closed > CLOSED_ABOVE
            is_driving = not (parked or asleep or yawning or looks_closed)
            if is_driving and passed_s <= thresholds.MAX_GAP_S:
                recalibrated = self.resting.learn(now.head, now.gaze, passed_s)
            self._remember(now, now.head, offset)
            cause = None if recalibrated else self._seen_glance(now, offset, eyes_closed)
            away = cause is not None
            may_escalate = cause == "head_down" or not parked
        presumed_asleep = asleep and now.eyes is None and away is not False and not has_left
        if now.visibility == NO_DRIVER and presumed_asleep:
            self.visibility = FACE_LOST
        elif now.visibility == NO_DRIVER and cause in ("head_down", "head_aside"):
            self.visibility = HEAD_TURNED
        return Moment(
            observation=now,
            time_s=time_s,
            alerts=alerts,
            eyes_closed=eyes_closed,
            presumed_asleep=presumed_asleep,
            yawning=yawning,
            away=away,
            away_cause=cause,
            may_escalate=may_escalate,
            parked=parked,
            recalibrated=recalibrated,
        )

    def _offset(self, direction: Direction | None, resting: Direction | None) -> _Offset:
        if direction is None or resting is None:
            return _Offset()
        return _Offset(
            abs(direction.yaw_deg - resting.yaw_deg) / self._settings.away_yaw_deg,
            (resting.pitch_deg - direction.pitch_deg) / self._settings.away_down_deg,
        )

    def _eyes_closed(self, now: Observation, head: _Offset, asleep: bool) -> bool | None:
        closure = self._closure
        above = thresholds.STILL_CLOSED_ABOVE if closure.is_on else CLOSED_ABOVE
        closed = now.eyes and now.eyes.closed > above
        # Eyes that follow the head down only look closed. Eyes that closed first are nodding off.
        is_nodding_off = asleep or closure.has_lasted(thresholds.BLINK_S)
        if closed and not is_nodding_off and self._has_lowered_head(now, head):
            closed = None
        closure.update(now.time_s, closed, thresholds.REOPEN_S, thresholds.FORGET_S)
        return closed

    def _has_lowered_head(self, now: Observation, head: _Offset) -> bool:
        """Whether the head is away, and well below where the lids were last seen to be up."""
        if now.head is None or not self.resting.ready or max(head) <= 1:
            return False
        if self._open_pitch_deg is None:
            return head.down > thresholds.LOWERED_SHARE
        drop_deg = self._open_pitch_deg - now.head.pitch_deg
        return drop_deg > thresholds.LOWERED_SHARE * self._settings.away_down_deg

    def _seen_glance(self, now: Observation, head: _Offset, closed: bool | None) -> Cause | None:
        if not self.resting.ready:
            return None
        if self._settings.gaze == "off" or closed is not False:
            return head.cause(1.0)
        gaze = self._offset(now.gaze, self.resting.gaze)
        if self._settings.gaze == "down":
            gaze = gaze._replace(aside=0.0)
        if _lids_are_up(now):  # A driver whose head has sagged may still be watching the road.
            head, gaze = (o._replace(down=o.down / thresholds.SAGGED_SHARE) for o in (head, gaze))
        return head.cause(1.0) or gaze.cause(thresholds.GAZE_SHARE)

    def _remember(self, now: Observation, head: Direction, offset: _Offset) -> None:
        """Keeps what will tell why the eyes look closed, and where a lost face went."""
        if _lids_are_up(now):
            share = min((now.time_s - self._seen_s) / thresholds.EYES_OPEN_PITCH_S, 0.2)
            before_deg = head.pitch_deg if self._open_pitch_deg is None else self._open_pitch_deg
            self._open_pitch_deg = before_deg + share * (head.pitch_deg - before_deg)
        self._seen_s = now.time_s
        self._leaving, self._is_sinking = offset.cause(thresholds.TURNING_SHARE), False
        if (face := now.face) is not None:
            self._tops.append((now.time_s, face.y))
            while self._tops[0][0] < now.time_s - _SINKING_S:
                self._tops.popleft()
            sunk_px = face.y - self._tops[0][1]
            self._is_sinking = sunk_px > thresholds.SINKING_HEIGHTS * max(face.width, face.height)

    def _presumed_glance(
        self, now: Observation, alerts: Collection[Alert], asleep: bool, moving: bool
    ) -> Cause | None:
        """Where a driver whose face is out of view is taken to be looking."""
        if self._is_sinking and not asleep:
            self._leaving = self._leaving or "head_down"
        self._is_sinking = False
        if self._leaving == "head_down" and "looking_away" in alerts:
            return "head_down"
        if now.time_s - self._seen_s >= thresholds.TURNED_AWAY_S and not self._alerted_at_speed:
            self._leaving = None
        if now.visibility not in (NO_DRIVER, BLOCKED):  # The light or the camera has failed.
            return None
        is_missing = self._alerted_at_speed or (moving and not asleep)
        return self._leaving or ("no_face" if is_missing else None)
