"""The current state of a trip, worked out from its records so far."""

from msgspec import Struct
from msgspec.structs import replace

from edge_fer.events.record import SCHEMA, AlertRecord, EmotionRecord, Record, StatusRecord


class State(Struct, frozen=True, kw_only=True):
    """The retained `state` message of MQTT."""

    schema: int = SCHEMA
    trip: str
    time: str
    replay: bool
    status: str
    reason: str | None
    pose_ready: bool
    emotion: str | None
    alerts: tuple[str, ...]
    limits: tuple[str, ...] = ()
    driver_id: str | None = None


class TripState(Struct, frozen=True):
    """A trip as of its last record. It is immutable, so any thread may hold one."""

    last: Record | None = None
    status: StatusRecord | None = None
    emotion: str | None = None
    open_alerts: tuple[AlertRecord, ...] = ()  # their starts, oldest first

    def after(self, record: Record) -> "TripState":
        state = replace(self, last=record)
        if isinstance(record, EmotionRecord):
            return replace(state, emotion=record.emotion)
        if isinstance(record, StatusRecord):
            emotion = self.emotion if record.status == "watching" else None
            return replace(state, status=record, emotion=emotion)
        if isinstance(record, AlertRecord):
            others = tuple(start for start in self.open_alerts if start.alert_id != record.alert_id)
            started = (record,) if record.state == "start" else ()
            return replace(state, open_alerts=others + started)
        return state

    def summary(self) -> State | None:
        """Returns the MQTT `state` message, or None before the trip's first status."""
        if self.last is None or self.status is None:
            return None
        return State(
            trip=self.last.trip,
            time=self.last.time,
            replay=self.last.replay,
            status=self.status.status,
            reason=self.status.reason,
            pose_ready=self.status.pose_ready,
            emotion=self.emotion,
            alerts=tuple(start.alert for start in self.open_alerts),
            limits=self.status.limits,
            driver_id=self.last.driver_id,
        )
