"""The part of the policy that decides what it means when the driver's face is out of view."""

import math
from collections import deque

from msgspec import Struct
from msgspec.structs import replace

from edge_fer.driver import thresholds
from edge_fer.driver.moment import Moment
from edge_fer.driver.resting_pose import Offset
from edge_fer.events.kinds import Cause
from edge_fer.perception.observation import Box
from edge_fer.perception.visibility import BLOCKED, DARK, NO_DRIVER


class _Sighting(Struct, frozen=True):
    time_s: float
    offset: Offset
    face: Box


class Absence:
    """Decides what to presume about a driver whose face is out of view.

    Call `see` for each frame that shows the face, and `presume` for each frame that does not.
    """

    def __init__(self) -> None:
        self._sightings: deque[_Sighting] = deque()  # the last before the face was lost
        self._seen_s = self._head_down_s = -math.inf
        self._standing_empty_since_s = math.inf
        self._way_out: Cause | None = None  # how the face left the view
        self._has_collapsed = False  # this holds until the head is seen up again
        self._was_asleep = False
        self._alerted_at_speed = False

    def see(self, moment: Moment, offset: Offset, face: Box) -> None:
        self._seen_s = time_s = moment.time_s
        self._standing_empty_since_s, self._was_asleep = math.inf, False
        self._note_speed(moment)
        if offset.down > thresholds.LOWERED_SHARE:
            self._head_down_s = time_s
            self._has_collapsed |= (
                "looking_away" in moment.alerts and offset.cause(1) == "head_down"
            )
        elif time_s - self._head_down_s >= thresholds.LOOK_BACK_S:
            self._has_collapsed = False
        self._sightings.append(_Sighting(time_s, offset, face))
        while self._sightings[0].time_s < time_s - thresholds.SINKING_S:
            self._sightings.popleft()

    def presume(self, moment: Moment) -> Moment:
        """Returns the moment with the driver presumed asleep or looking away, if that applies."""
        self._note_speed(moment)
        if self._sightings:
            self._way_out = self._way_out_of_view(moment)
            self._sightings.clear()
        if self._has_stood_empty(moment):
            self._way_out, self._has_collapsed, self._was_asleep = None, False, False
            return moment
        # A sleep that a camera fault has ended, with the face still gone, is a collapse too.
        self._has_collapsed |= self._was_asleep and not moment.asleep
        self._has_collapsed |= self._way_out == "head_down" and "looking_away" in moment.alerts
        self._was_asleep = moment.asleep
        if self._has_collapsed:
            self._head_down_s = moment.time_s
        glance = self._glance(moment)
        # A driver who turned aside may be getting out, unless the vehicle was known to be moving.
        at_speed = self._alerted_at_speed and moment.observation.speed_kmh is not None
        return replace(
            moment,
            presumed_asleep=moment.asleep,
            away=True if glance else None,
            away_cause=glance,
            may_escalate=glance == "head_down" or at_speed,
        )

    def _glance(self, moment: Moment) -> Cause | None:
        visibility = moment.observation.visibility
        if moment.time_s - self._seen_s >= thresholds.TURNED_AWAY_S and not self._alerted_at_speed:
            self._way_out = None
        if self._has_collapsed or (self._way_out == "head_down" and visibility == DARK):
            return "head_down"
        if visibility not in (NO_DRIVER, BLOCKED):  # The light or the camera has failed.
            return None
        is_missing = self._alerted_at_speed or (moment.moving and not moment.asleep)
        return self._way_out or ("no_face" if is_missing else None)

    def _note_speed(self, moment: Moment) -> None:
        was_moving = moment.moving or self._alerted_at_speed
        self._alerted_at_speed = was_moving and "looking_away" in moment.alerts

    def _has_stood_empty(self, moment: Moment) -> bool:
        speed_kmh = moment.observation.speed_kmh
        is_standing = moment.parked and (speed_kmh or 0) <= thresholds.STANDSTILL_KMH
        since_s = min(self._standing_empty_since_s, moment.time_s) if is_standing else math.inf
        self._standing_empty_since_s = since_s
        return moment.time_s - since_s >= thresholds.EMPTY_AT_STANDSTILL_S

    def _way_out_of_view(self, moment: Moment) -> Cause | None:
        first, last = self._sightings[0], self._sightings[-1]
        # At night, a face that drops takes the picture's light with it. But the light also fails
        # by itself, so only the very last pose counts then.
        if moment.observation.visibility == DARK:
            return last.offset.cause(1.0)
        from_s = last.time_s - thresholds.TURNING_S
        offsets = [sighting.offset for sighting in self._sightings if sighting.time_s > from_s]
        if cause := max(offsets, key=lambda offset: max(offset.aside, offset.down)).cause(
            thresholds.TURNING_SHARE
        ):
            return cause
        if last.offset.aside - min(offset.aside for offset in offsets) > thresholds.SWING_SHARE:
            return "head_aside"
        has_sunk = last.face.y - first.face.y > thresholds.SINKING_HEIGHTS * first.face.size
        return "head_down" if has_sunk and not moment.asleep else None
