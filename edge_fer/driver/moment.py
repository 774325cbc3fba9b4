"""The `Moment`, which is the input of every alert rule."""

from collections.abc import Collection

from msgspec import Struct

from edge_fer.events.kinds import Alert, Cause
from edge_fer.perception.observation import Observation
from edge_fer.perception.visibility import FACE_LOST, HEAD_TURNED, NO_DRIVER, Visibility


class Moment(Struct, frozen=True):
    """One frame's observation, with its meaning: closed eyes, a yawn, a glance. None is unknown."""

    observation: Observation
    time_s: float
    alerts: Collection[Alert]  # those that are open
    asleep: bool  # a closed-eye alert is open
    parked: bool  # the speed is known, and too low for a glance to matter
    eyes_closed: bool | None = None  # seen to be; unknown also when they may only be lowered
    presumed_asleep: bool = False  # the eyes were lost from view with a closed-eye alert open
    yawning: bool | None = None  # the mouth has a yawn's shape
    away: bool | None = None  # from the road, as seen or as presumed of a face that is out of view
    away_cause: Cause | None = None
    may_escalate: bool = False  # this glance is dangerous enough to become `unresponsive`
    recalibrated: bool = False  # the resting pose has just been replaced

    @property
    def moving(self) -> bool:
        return self.observation.speed_kmh is not None and not self.parked

    @property
    def visibility(self) -> Visibility:
        """The frame's visibility, with `no_driver` replaced if the driver is presumed present."""
        seen = self.observation.visibility
        if seen == NO_DRIVER and self.presumed_asleep:
            return FACE_LOST
        has_turned = self.away_cause in ("head_down", "head_aside")
        return HEAD_TURNED if seen == NO_DRIVER and has_turned else seen
