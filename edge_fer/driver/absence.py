"""The part of the policy that decides what it means when the driver's face is out of view."""

import math
from collections import deque
from typing import NamedTuple

from edge_fer.driver import thresholds
from edge_fer.driver.moment import Moment
from edge_fer.driver.resting_pose import Offset
from edge_fer.events.kinds import Cause
from edge_fer.perception.observation import Box
from edge_fer.perception.visibility import BLOCKED, NO_DRIVER


class Presumption(NamedTuple):
    asleep: bool = False
    glance: Cause | None = None
    may_escalate: bool = False


class _Sighting(NamedTuple):
    time_s: float
    offset: Offset
    face: Box


class Absence:
    """Give it every frame: `see` those with a face, and `presume` for the others."""

    def __init__(self) -> None:
        self._sightings: deque[_Sighting] = deque()  # the last before the face was lost
        self._seen_s = self._occupied_s = -math.inf
        self._way_out: Cause | None = None
        self._alerted_at_speed = False

    def see(self, moment: Moment, offset: Offset, face: Box) -> None:
        self._seen_s = self._occupied_s = time_s = moment.time_s
        self._note_speed(moment)
        self._sightings.append(_Sighting(time_s, offset, face))
        while self._sightings[0].time_s < time_s - thresholds.SINKING_S:
            self._sightings.popleft()

    def presume(self, moment: Moment) -> Presumption:
        now, asleep, moving = moment.observation, moment.asleep, moment.moving
        self._note_speed(moment)
        if self._sightings:
            self._way_out = self._way_out_of_view(asleep)
            self._sightings.clear()
        if moving or now.speed_kmh is None or now.speed_kmh > thresholds.STANDSTILL_KMH:
            self._occupied_s = now.time_s
        if now.time_s - self._occupied_s >= thresholds.EMPTY_AT_STANDSTILL_S:
            self._way_out = None
            return Presumption()
        has_collapsed = "looking_away" in moment.alerts and self._way_out == "head_down"
        is_recent = now.time_s - self._seen_s < thresholds.TURNED_AWAY_S
        if not (has_collapsed or is_recent or self._alerted_at_speed):
            self._way_out = None
        # This holds in the dark too: at night, a face that drops takes the picture's light with it.
        if self._way_out == "head_down" and now.visibility.status != "camera_lost":
            return Presumption(asleep, "head_down", may_escalate=True)
        if now.visibility not in (NO_DRIVER, BLOCKED):  # The light or the camera has failed.
            return Presumption(asleep)
        is_missing = self._alerted_at_speed or (moving and not asleep)
        glance = self._way_out or ("no_face" if is_missing else None)
        # It may be a driver getting out, unless the vehicle is known to have been moving.
        return Presumption(asleep, glance, self._alerted_at_speed and now.speed_kmh is not None)

    def _note_speed(self, moment: Moment) -> None:
        was_moving = moment.moving or self._alerted_at_speed
        self._alerted_at_speed = was_moving and "looking_away" in moment.alerts

    def _way_out_of_view(self, asleep: bool) -> Cause | None:
        first, last = self._sightings[0], self._sightings[-1]
        from_s = last.time_s - thresholds.TURNING_S
        offsets = [sighting.offset for sighting in self._sightings if sighting.time_s > from_s]
        if cause := max(offsets, key=max).cause(thresholds.TURNING_SHARE):
            return cause
        if last.offset.aside - min(offset.aside for offset in offsets) > thresholds.SWING_SHARE:
            return "head_aside"
        has_sunk = last.face.y - first.face.y > thresholds.SINKING_HEIGHTS * first.face.size
        return "head_down" if has_sunk and not asleep else None
