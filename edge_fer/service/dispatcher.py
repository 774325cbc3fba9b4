"""Hands the frame loop's events to the warnings, the store and the other outputs.

frame loop ─→ records ─→ store's thread ─→ each output's thread
                 └─→ warnings ───────────→ each output's thread
"""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from edge_fer.events.health import Health
from edge_fer.events.kinds import Event
from edge_fer.outputs.output import Output
from edge_fer.outputs.warnings.messages import WarningStop
from edge_fer.outputs.warnings.policy import WarningPolicy
from edge_fer.outputs.worker import OutputWorker
from edge_fer.service.driver_id import DriverId
from edge_fer.service.health import HealthMeter
from edge_fer.service.progress import Progress
from edge_fer.service.recorder import Recorder
from edge_fer.service.settings import Settings
from edge_fer.service.trip import Trip
from edge_fer.store.outbox import Outbox
from edge_fer.vehicle.speed import NO_SPEED, SpeedSource

MAX_QUEUED = 10_000  # for each thread; a replay has no limit, and so loses nothing
_HEALTH_S = 1.0
_HURRIED_DRAIN_S = 0.3
_STORE_STOP_S, _OUTPUT_STOP_S = 2.0, 0.6


class EventDispatcher:
    """Passes events from the frame loop to the store and the outputs, without ever blocking.

    Call it only from the frame loop's thread. It closes the outbox at the end.
    """

    def __init__(
        self,
        settings: Settings,
        trip: Trip,
        outbox: Outbox,
        outputs: Sequence[Output[Any]],
        speed: SpeedSource = NO_SPEED,
    ) -> None:
        self.progress = Progress()
        self._trip = trip
        self._outbox = outbox
        self._driver_id = DriverId(settings.driver_id, settings.driver_id_file)
        self._warnings = WarningPolicy(settings.vehicle.min_speed_kmh, speed.name is not None)
        capacity = None if trip.replay else MAX_QUEUED
        self._workers = [OutputWorker(output, capacity) for output in outputs]
        self._meter = meter = HealthMeter(
            trip, self.progress, outbox, self._workers, speed, self._driver_id, settings.fingerprint
        )
        self._stalled_health_due_s = 0.0
        self._recorder = Recorder(
            outbox,
            self.progress,
            publish=settings.mqtt.url is not None,
            capacity=capacity,
            max_days=settings.store.max_days,
            health_s=min(_HEALTH_S, settings.mqtt.health_s),
            measure_health=meter.measure,
            pass_on=self._broadcast,
        )

    def send(self, events: Iterable[Event], offset_s: float, speed_kmh: float | None) -> None:
        """Passes on one frame's events. Call it even with none, so that warnings repeat."""
        if self._recorder.error is not None:
            raise self._recorder.error
        self.progress.offset_s = offset_s
        for event in events:
            record = self._trip.record(event, self._driver_id.current)
            self._recorder.submit(record, self._trip.state)
        for message in self._warnings.step(offset_s, self._trip.state, speed_kmh):
            self._broadcast(message)
        if self.stalled and time.monotonic() >= self._stalled_health_due_s:
            self._stalled_health_due_s = time.monotonic() + _HEALTH_S
            self._broadcast(self._meter.measure_while_disk_hangs(self._trip.state))

    @property
    def health(self) -> Health | None:
        return self._recorder.health

    @property
    def stalled(self) -> bool:
        """Whether the store's thread hangs. A hung output is reported in the health message."""
        return self._recorder.stalled

    def close(self, drain_s: float, hurry: Callable[[], bool]) -> None:
        """Waits for the queues to empty and for busy outputs to finish, then closes them.

        It stops waiting for outputs when `hurry` returns True, or when they have delivered nothing
        for `drain_s`.
        """
        drain_until_s, delivered = time.monotonic() + drain_s, 0

        def drained() -> bool:
            nonlocal drain_until_s, delivered
            if (total := sum(worker.output.delivered for worker in self._workers)) > delivered:
                drain_until_s, delivered = time.monotonic() + drain_s, total
            return (
                self._recorder.caught_up
                and all(worker.caught_up for worker in self._workers)
                and (
                    time.monotonic() >= drain_until_s
                    or not any(worker.output.busy for worker in self._workers)
                )
            )

        self._broadcast(WarningStop())
        _wait_until(lambda: drained() or hurry())
        last_call_s = time.monotonic() + _HURRIED_DRAIN_S
        _wait_until(lambda: drained() or time.monotonic() >= last_call_s)
        store_stopped = self._recorder.stop(_STORE_STOP_S)
        self._driver_id.close()
        for worker in self._workers:
            worker.stop()
        give_up_s = time.monotonic() + _OUTPUT_STOP_S
        for worker in self._workers:
            worker.join(give_up_s - time.monotonic())
        if store_stopped:
            self._outbox.close()
        if self._recorder.error is not None:
            raise self._recorder.error

    def _broadcast(self, message: object) -> None:
        for worker in self._workers:
            worker.offer(message)


def _wait_until(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.01)
