"""The three kinds of event, as `Monitor.step` returns them: without ids or wall time."""

from typing import Literal

from msgspec import Struct

Status = Literal["watching", "no_driver", "cannot_see", "camera_lost", "stopped"]
Limit = Literal["eyes_hidden", "mouth_hidden", "seat_unsure"]
Alert = Literal[
    "yawn", "microsleep", "sleep", "unresponsive", "drowsy", "looking_away", "distracted"
]
Cause = Literal["eyes_closed", "yawns", "head_down", "head_aside", "no_face"]


class _Timed(Struct, frozen=True):
    offset_s: float  # when it was decided
    began_s: float  # when the thing itself began


class _Event(_Timed, frozen=True, kw_only=True):
    speed_kmh: float | None = None


class EmotionEvent(_Event, frozen=True):
    """The driver's facial expression has changed."""

    emotion: str
    previous: str | None
    confidence: float
    scores: dict[str, float]
    type: Literal["emotion"] = "emotion"


class StatusEvent(_Event, frozen=True):
    """What can be seen of the driver has changed."""

    status: Status
    reason: str | None = None
    pose_ready: bool = False  # is it known yet where this driver's head points for the road?
    limits: tuple[Limit, ...] = ()  # what cannot be watched
    type: Literal["status"] = "status"


class AlertEvent(_Event, frozen=True):
    """An alert, such as `sleep`, has started or ended."""

    alert: Alert
    state: Literal["start", "end"]
    alert_id: str
    reason: str | None = None  # for an end that is not the driver's recovery
    cause: Cause | None = None
    duration_s: float | None = None  # for an end: how long the thing itself lasted
    type: Literal["alert"] = "alert"


Event = EmotionEvent | StatusEvent | AlertEvent
