"""The part of the policy that decides what an observation means: closed eyes, a yawn, a glance."""

import math
from collections.abc import Collection

from msgspec.structs import replace

from edge_fer.driver import thresholds
from edge_fer.driver.absence import Absence
from edge_fer.driver.filters import Episode
from edge_fer.driver.moment import Moment
from edge_fer.driver.resting_pose import Offset, RestingPose
from edge_fer.events.kinds import Alert, Cause
from edge_fer.perception.observation import Box, Observation
from edge_fer.perception.state.reader import CLOSED_ABOVE, Direction
from edge_fer.perception.visibility import HEAD_TURNED


class Interpreter:
    """Decides for each frame whether one person has closed eyes, is yawning or is looking away."""

    def __init__(
        self,
        settings: thresholds.DriverSettings,
        min_speed_kmh: float,
        remembered_pose: Direction | None,
    ) -> None:
        self._settings = settings
        self._min_speed_kmh = min_speed_kmh
        self.resting = RestingPose(settings, remembered_pose)
        self._absence = Absence()
        self._closure = Episode()  # leaving out eyes that may only be lowered
        self._last_s = -math.inf
        self._open_pitch_deg: float | None = None  # the head's, while the lids were last up

    def interpret(self, now: Observation, alerts: Collection[Alert]) -> Moment:
        passed_s, self._last_s = now.time_s - self._last_s, now.time_s
        parked = now.speed_kmh is not None and now.speed_kmh < self._min_speed_kmh
        asleep = "microsleep" in alerts or "sleep" in alerts
        moment = Moment(now, now.time_s, alerts, asleep, parked)
        if now.head is not None and now.face is not None:
            return self._with_face(moment, now.head, now.face, passed_s)
        self._closure.update(now.time_s, None, thresholds.REOPEN_S, thresholds.FORGET_S)
        return self._absence.presume(moment)

    def _with_face(self, moment: Moment, head: Direction, face: Box, passed_s: float) -> Moment:
        now, resting = moment.observation, self.resting
        face_px, lids_up, looks_closed = face.size, now.lids_up, now.looks_closed
        offset = resting.head_offset(head, face_px)
        self._absence.see(moment, offset, face)
        eyes_closed = self._eyes_closed(moment, head, offset)
        yawning = self._yawning(now)
        recalibrated = False
        if passed_s <= thresholds.MAX_GAP_S:
            if not (moment.parked or moment.asleep or yawning or looks_closed):
                recalibrated = resting.learn(now, head, face_px, passed_s)
            if lids_up:
                self._learn_open_pitch(head.pitch_deg, passed_s)
        glance = None if recalibrated else self._glance(now, offset, face_px)
        if glance and looks_closed and eyes_closed is None:  # They were excused as lowered.
            glance = "head_down"
        is_slumped = max(offset.aside, abs(offset.down)) > 1 or now.visibility == HEAD_TURNED
        return replace(
            moment,
            eyes_closed=eyes_closed,
            presumed_asleep=moment.asleep and now.eyes is None and is_slumped,
            yawning=yawning,
            away=glance is not None,
            away_cause=glance,
            may_escalate=glance == "head_down" or not moment.parked,
            recalibrated=recalibrated,
        )

    def _yawning(self, now: Observation) -> bool | None:
        if now.mouth is None:
            return None
        is_wide = now.mouth.opening >= self._settings.yawn_gap
        return is_wide and now.mouth.yawn > thresholds.YAWN_SURE

    def _eyes_closed(self, moment: Moment, head: Direction, offset: Offset) -> bool | None:
        eyes, closure = moment.observation.eyes, self._closure
        above = thresholds.STILL_CLOSED_ABOVE if closure.is_on else CLOSED_ABOVE
        closed = None if eyes is None else eyes.closed > above
        # Eyes that follow the head down only look closed. Eyes that closed first are nodding off.
        if eyes and closed and not (moment.asleep or closure.has_lasted(thresholds.BLINK_S)):
            is_sure = eyes.closed > thresholds.SURELY_CLOSED_ABOVE
            if self._has_lowered(head, offset) and (
                not is_sure or offset.down > thresholds.DEEP_SHARE
            ):
                closed = None
        closure.update(moment.time_s, closed, thresholds.REOPEN_S, thresholds.FORGET_S)
        return closed

    def _has_lowered(self, head: Direction, offset: Offset) -> bool:
        """Whether the head is away, and well below where the lids were last seen to be up."""
        if not self.resting.ready or offset.cause(1.0) is None:
            return False
        if self._open_pitch_deg is None:
            return offset.down > thresholds.LOWERED_SHARE
        drop_deg = self._open_pitch_deg - head.pitch_deg
        return drop_deg > thresholds.LOWERED_SHARE * self._settings.away_down_deg

    def _learn_open_pitch(self, pitch_deg: float, passed_s: float) -> None:
        before_deg = pitch_deg if self._open_pitch_deg is None else self._open_pitch_deg
        share = 1 - math.exp(-passed_s / thresholds.EYES_OPEN_PITCH_S)
        self._open_pitch_deg = before_deg + share * (pitch_deg - before_deg)

    def _glance(self, now: Observation, head: Offset, face_px: int) -> Cause | None:
        if not self.resting.ready:
            is_known = self.resting.held_s >= thresholds.POSE_READY_FOR_DROP_S
            return "head_down" if is_known and head.down > thresholds.DEEP_SHARE else None
        if self._settings.gaze == "off" or now.gaze is None:
            return head.cause(1.0)
        gaze = self.resting.gaze_offset(now.gaze, face_px)
        # A driver whose head has sagged may still be watching the road.
        sag = thresholds.SAGGED_SHARE if now.lids_up else 1.0
        head = Offset(head.aside, head.down / sag)
        gaze = Offset(gaze.aside if self._settings.gaze == "all" else 0.0, gaze.down / sag)
        return head.cause(1.0) or gaze.cause(thresholds.GAZE_SHARE)
