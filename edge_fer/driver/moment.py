"""A `Moment`: one observation as the policy understands it. It is what the rules read."""

from collections.abc import Collection
from typing import NamedTuple

from edge_fer.events.kinds import Alert, Cause
from edge_fer.perception.observation import Observation


class Moment(NamedTuple):
    """None means unknown."""

    observation: Observation
    time_s: float
    alerts: Collection[Alert]  # those that are open
    eyes_closed: bool | None  # seen to be; unknown also when they may only be lowered
    presumed_asleep: bool  # the face was lost with a closed-eye alert open
    yawning: bool | None  # the mouth has a yawn's shape
    away: bool | None  # from the road, as seen or as presumed of a face that is out of view
    away_cause: Cause | None
    may_escalate: bool  # this glance is dangerous enough to become `unresponsive`
    parked: bool  # the speed is known, and too low for a glance to matter
    recalibrated: bool  # the resting pose has just been replaced
