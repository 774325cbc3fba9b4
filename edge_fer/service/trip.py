"""A trip is one start of `run`. It turns events into records, by adding ids and wall time."""

import uuid
from collections.abc import Mapping
from datetime import datetime, timezone
from time import time
from typing import Any

import msgspec

from edge_fer.events.kinds import AlertEvent, Event
from edge_fer.events.record import RECORD_TYPES, Record, StatusRecord, rfc3339
from edge_fer.events.state import TripState
from edge_fer.service import host

_DECIMALS = 3


def wall_time() -> str:
    """Returns the time of day. It only labels events: durations come from the monotonic clock."""
    return rfc3339(datetime.fromtimestamp(time(), timezone.utc))


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return round(float(value), _DECIMALS) if isinstance(value, float) else value


def _stamp(seq: int) -> dict[str, Any]:
    return {
        # Random, because after a disk fault a closing record may take a seq that was sent.
        "id": uuid.uuid4().hex,
        "seq": seq,
        "time": wall_time(),
        "clock_synced": host.clock_is_synced(),
    }


class Trip:
    """One trip's id and state. It numbers the trip's events."""

    def __init__(
        self, device: str, models: str, replay: bool, tags: Mapping[str, str | int] | None = None
    ) -> None:
        self.id = uuid.uuid4().hex[:16]
        self.device = device
        self.models = models
        self.replay = replay
        self.state = TripState()
        self._tags = {name: str(value) for name, value in (tags or {}).items()}

    def record(self, event: Event, driver_id: str | None = None) -> Record:
        """Turns an event into the trip's next record, and updates `state`."""
        fields = _rounded(msgspec.structs.asdict(event))
        if isinstance(event, AlertEvent):
            fields["alert_id"] = f"{self.id}-a{event.alert_id}"
            for start in self.state.open_alerts:
                if start.alert_id == fields["alert_id"]:  # An alert stays with its driver.
                    driver_id = start.driver_id
        record = RECORD_TYPES[event.type](
            **_stamp(self.state.last.seq + 1 if self.state.last else 1),
            device=self.device,
            trip=self.id,
            replay=self.replay,
            models=self.models,
            driver_id=driver_id,
            tags=self._tags,
            **fields,
        )
        self.state = self.state.after(record)
        return record


def closing_records(state: TripState, offset_s: float) -> list[Record]:
    """Returns the records that would end the open alerts and the trip if the power failed now."""
    last, status = state.last, state.status
    if last is None or (status is not None and status.status == "stopped"):
        return []
    offset_s = max(_rounded(offset_s), last.offset_s)
    ending = {"offset_s": offset_s, "began_s": offset_s, "speed_kmh": None, "reason": "interrupted"}
    records: list[Record] = [
        msgspec.structs.replace(
            start,
            **_stamp(seq),
            **ending,
            state="end",
            duration_s=_rounded(offset_s - start.began_s),
        )
        for seq, start in enumerate(state.open_alerts, last.seq + 1)
    ]
    stopped = {name: getattr(last, name) for name in Record.__struct_fields__}
    stopped |= _stamp(last.seq + len(records) + 1) | ending
    stopped |= {"type": "status", "status": "stopped", "pose_ready": False}
    return [*records, StatusRecord(**stopped)]
