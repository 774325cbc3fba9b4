"""Gathers the service's health from its parts."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from edge_fer import __version__
from edge_fer.events.health import Health
from edge_fer.events.state import TripState
from edge_fer.outputs.warnings.messages import WarningStart
from edge_fer.outputs.worker import OutputWorker
from edge_fer.service import host
from edge_fer.service.driver_id import DriverId
from edge_fer.service.progress import Progress
from edge_fer.service.trip import Trip, wall_time
from edge_fer.store.outbox import Outbox
from edge_fer.vehicle.speed import SpeedSource

CAMERA_FAULT = "the camera is lost; check its cable, and `journalctl -u edge-fer` for the cause"
# The frame rate is averaged over this many samples, which are at least this far apart.
_RATE_SAMPLES, _RATE_SAMPLE_S = 6, 0.5


def _store_fault(cause: str) -> str:
    return f"events cannot be stored ({cause}); check the disk"


@dataclass
class HealthMeter:
    """Builds the health message. It runs on the store's thread, and changes none of the parts."""

    trip: Trip
    progress: Progress
    outbox: Outbox
    workers: Sequence[OutputWorker]
    speed: SpeedSource
    driver_id: DriverId
    fingerprint: str
    _backlog: int = 0
    _started_s: float = field(default_factory=time.monotonic)
    _frame_counts: deque[tuple[float, int]] = field(
        default_factory=lambda: deque(maxlen=_RATE_SAMPLES)
    )

    def measure(self, state: TripState) -> Health:
        self._backlog = self.outbox.backlog()
        return self._measure(state)

    def measure_while_disk_hangs(self, state: TripState) -> Health:
        """Builds the health message on the frame loop's thread, while the store's is stuck."""
        health = self._measure(state)
        fault = "the disk does not answer"
        faults = {**health.faults, "store": _store_fault(fault)}
        return replace(health, store_fault=fault, faults=faults, seq=0)

    def _measure(self, state: TripState) -> Health:
        now_s, progress, status = time.monotonic(), self.progress, state.status
        outputs = [worker.output for worker in self.workers]
        publisher: Any = next((output for output in outputs if output.name == "broker"), None)
        faults = self._faults(state)
        return Health(
            device=self.trip.device,
            trip=self.trip.id,
            time=wall_time(),
            clock_synced=host.clock_is_synced(),
            monotonic_s=round(now_s, 1),
            uptime_s=round(now_s - self._started_s, 1),
            version=__version__,
            models=self.trip.models,
            status=status.status if status else None,
            reason=status.reason if status else None,
            limits=status.limits if status else (),
            fps=self._fps(now_s),
            frames_dropped=progress.frames_dropped,
            camera_restarts=progress.camera_restarts,
            temperature_c=host.temperature_c(),
            backlog=self._backlog,
            events_dropped=self.outbox.dropped + progress.events_dropped,
            store_fault=self.outbox.fault,
            store_set_aside=self.outbox.set_aside,
            broker_connected=publisher.connected if publisher else None,
            broker_fault=faults.get("broker"),
            broker_limits=publisher.limits if publisher else (),
            events_set_aside=self.outbox.events_set_aside,
            replay=self.trip.replay,
            seq=state.last.seq if state.last else 0,
            offset_s=round(progress.offset_s, 3),
            settings=self.fingerprint,
            speed_source=self.speed.name,
            speed_kmh=self.speed.kmh_at(progress.offset_s),
            warnings=tuple(output.name for output in outputs if WarningStart in output.accepts),
            faults=faults,
        )

    def _faults(self, state: TripState) -> dict[str, str]:
        camera_lost = state.status is not None and state.status.status == "camera_lost"
        store_fault = self.outbox.fault
        faults = {
            "camera": CAMERA_FAULT if camera_lost else None,
            "store": store_fault and _store_fault(store_fault),
            "speed": self.speed.fault,
            "driver_id": self.driver_id.fault,
            **{worker.output.name: worker.fault for worker in self.workers},
        }
        return {part: fault for part, fault in faults.items() if fault}

    def _fps(self, now_s: float) -> float:
        counts, frames = self._frame_counts, self.progress.frames
        if not counts or now_s - counts[-1][0] >= _RATE_SAMPLE_S:
            counts.append((now_s, frames))
        since_s, frames_then = counts[0] if len(counts) > 1 else (self._started_s, 0)
        return round((frames - frames_then) / max(now_s - since_s, _RATE_SAMPLE_S), 1)
