"""The three kinds of event, as `Monitor.step` returns them: without ids or wall time."""

from typing import Literal

from msgspec import Struct

Status = Literal["watching", "no_driver", "cannot_see", "camera_lost", "stopped"]
Alert = Literal["yawn", "microsleep", "sleep", "drowsy", "looking_away", "distracted"]


class _Event(Struct, frozen=True):
    offset_s: float  # when it was decided
    began_s: float  # when the thing itself began


class EmotionEvent(_Event, frozen=True):
    emotion: str
    previous: str | None
    confidence: float
    scores: dict[str, float]
    type: Literal["emotion"] = "emotion"


class StatusEvent(_Event, frozen=True):
    status: Status
    reason: str | None = None
    pose_ready: bool = False  # is it known yet where this driver's head points for the road?
    type: Literal["status"] = "status"


class AlertEvent(_Event, frozen=True):
    alert: Alert
    state: Literal["start", "end"]
    alert_id: str
    reason: str | None = None  # for an end that is not the driver's recovery
    type: Literal["alert"] = "alert"


Event = EmotionEvent | StatusEvent | AlertEvent
