"""One start of `run`: gives its events ids and wall time, and knows the state they add up to."""

import time
import uuid
from datetime import datetime, timezone
from typing import Any

import msgspec

from edge_fer.events.kinds import AlertEvent, Event, StatusEvent
from edge_fer.events.record import SCHEMA, Record, rfc3339
from edge_fer.service import host

_DECIMALS = 3


def wall_time(monotonic_s: float) -> str:
    """Wall time only labels things: every duration comes from the monotonic clock."""
    seconds = time.time() - (time.monotonic() - monotonic_s)
    return rfc3339(datetime.fromtimestamp(seconds, timezone.utc))


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return list(value)
    return round(value, _DECIMALS) if isinstance(value, float) else value


class Trip:
    def __init__(self, device: str, models: str, replay: bool) -> None:
        self.id = uuid.uuid4().hex[:16]
        self.device = device
        self.models = models
        self.replay = replay
        self._seq = 0
        self._open_alerts: dict[str, AlertEvent] = {}
        self.state: dict[str, Any] = {
            "schema": SCHEMA,
            "trip": self.id,
            "time": wall_time(time.monotonic()),
            "replay": replay,
            "status": None,
            "reason": None,
            "pose_ready": False,
            "emotion": None,
            "alerts": [],
        }

    def record(self, event: Event, monotonic_s: float) -> Record:
        self._seq += 1
        record = self._stamped(event, self._seq, monotonic_s)
        change: dict[str, Any] = {"time": record["time"]}
        if isinstance(event, StatusEvent):
            change |= {key: record[key] for key in ("status", "reason", "pose_ready")}
            if event.status != "watching":
                change["emotion"] = None
        elif isinstance(event, AlertEvent):
            self._open_alerts.pop(event.alert, None)
            if event.state == "start":
                self._open_alerts[event.alert] = event
            change["alerts"] = list(self._open_alerts)
        else:
            change["emotion"] = event.emotion
        self.state = self.state | change
        return record

    def closing_records(self, offset_s: float) -> list[Record]:
        """What would end this trip now. Stored ahead, they are what a power cut leaves behind."""
        if self.state["status"] in (None, "stopped"):
            return []
        events: list[Event] = [
            AlertEvent(offset_s, offset_s, start.alert, "end", start.alert_id, "interrupted")
            for start in self._open_alerts.values()
        ]
        events.append(StatusEvent(offset_s, offset_s, "stopped", "interrupted"))
        now_s = time.monotonic()
        return [self._stamped(e, seq, now_s) for seq, e in enumerate(events, self._seq + 1)]

    def _stamped(self, event: Event, seq: int, monotonic_s: float) -> Record:
        fields = _rounded(msgspec.structs.asdict(event))
        if isinstance(event, AlertEvent):
            fields["alert_id"] = f"{self.id}-a{event.alert_id}"
        return {
            "schema": SCHEMA,
            # Not trip and seq: after a disk fault, a closing record may take a seq that was sent.
            "id": uuid.uuid4().hex,
            "device": self.device,
            "trip": self.id,
            "seq": seq,
            "time": wall_time(monotonic_s),
            "clock_synced": host.clock_is_synced(),
            "replay": self.replay,
            "models": self.models,
            "type": event.type,
            **fields,
        }
