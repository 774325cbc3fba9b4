"""Takes events from the frame loop to the store, the screen and the broker, on its own thread."""

import hashlib
import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from edge_fer import __version__
from edge_fer.events.kinds import Event
from edge_fer.events.record import SCHEMA, Record
from edge_fer.outputs.broker import Broker
from edge_fer.outputs.publisher import Publisher
from edge_fer.service import host
from edge_fer.service.settings import Settings
from edge_fer.service.trip import Trip, wall_time
from edge_fer.store.outbox import Outbox

log = logging.getLogger(__name__)

MAX_QUEUED = 10_000
CHECKPOINT_S = 20.0
_FIRST_HEALTH_S = 1.0
_SENT_MARKS_S = 1.0  # A cut before these are written only repeats events.
_STALLED_S = 20.0


@dataclass
class Progress:
    """Written by the frame loop, read for the health message."""

    frames: int = 0
    offset_s: float = 0.0
    frames_dropped: int = 0
    camera_restarts: int = 0


class Courier:
    def __init__(
        self, settings: Settings, trip: Trip, broker: Broker | None, show: Callable[[Record], None]
    ) -> None:
        self.progress = Progress()
        self.health: dict[str, Any] = {}
        self._trip = trip
        self._show = show
        self._health_s = settings.mqtt.health_s
        self._queue: queue.Queue[tuple[Event, float]] = queue.Queue(MAX_QUEUED)
        self._queue_drops = 0
        self._health_wanted = False
        self._recent: deque[Record] = deque(maxlen=12)
        self._wake = threading.Event()
        self._stop_by_s: float | None = None
        self._error: BaseException | None = None
        self._alive_s = self._committed_s = self._started_s = time.monotonic()
        self._health_due_s = self._checkpoint_due_s = self._started_s + _FIRST_HEALTH_S
        self._rate_from = (self._started_s, 0)
        self._outbox = Outbox(settings.state_dir, settings.store.max_mb, broker is not None)
        self._publisher = None
        if broker is not None:
            # A replay beside the service has another store, and must not evict it from the broker.
            place = hashlib.sha256(bytes(settings.state_dir.resolve())).hexdigest()[:6]
            self._publisher = Publisher(
                broker, trip.device, f"{trip.device}-{place}", self._outbox, self._wake.set
            )
        self._close_interrupted_trip()
        self._thread = threading.Thread(target=self._work, name="courier", daemon=True)
        self._thread.start()

    def send(self, events: list[Event]) -> None:
        """Never holds up a camera's frame. A replay waits instead, and so loses nothing."""
        if self._error is not None:
            raise self._error
        for event in events:
            try:
                self._queue.put((event, time.monotonic()), block=self._trip.replay)
            except queue.Full:
                self._queue_drops += 1
            self._wake.set()

    def overview(self) -> tuple[dict[str, Any], list[Record]]:
        """The health and the latest records, for any thread. Asking keeps the health fresh."""
        self._health_wanted = True
        return self.health, list(self._recent)

    @property
    def stalled(self) -> bool:
        return time.monotonic() - self._alive_s > _STALLED_S

    def close(self, drain_s: float, hurry: Callable[[], bool]) -> None:
        """Stores what is queued, then waits up to `drain_s` for the broker, or until `hurry`."""
        self._stop_by_s = time.monotonic() + drain_s
        self._wake.set()
        while self._thread.is_alive() and not hurry():
            self._thread.join(0.05)
        self._stop_by_s = min(self._stop_by_s, time.monotonic() + 0.3)
        self._thread.join(1.0)
        if self._error is not None:
            raise self._error

    def _close_interrupted_trip(self) -> None:
        ending = self._outbox.note("ending")
        if ending and ending["records"]:
            log.warning("the last trip was interrupted; it is closed at its last checkpoint")
            self._outbox.append(ending["records"], ending["publish"])
        self._commit([])

    def _work(self) -> None:
        try:
            while not self._turn():
                self._wake.wait(0.5 if self._stop_by_s is None else 0.02)
                self._wake.clear()
            self._checkpoint()
            if self._publisher is not None:
                self._publisher.send_health(self.health)
                self._publisher.close()
                if backlog := self.health["backlog"]:
                    log.warning("%d events wait in the store for the broker", backlog)
        except Exception as error:  # The frame loop raises it, so that the service restarts.
            self._error = error
        finally:
            self._outbox.close()

    def _turn(self) -> bool:
        """Does all that is due, and returns whether the work is over."""
        stop_by_s = self._stop_by_s  # Before the queue is read, so that no last event is missed.
        self._alive_s = now_s = time.monotonic()
        records = [self._trip.record(*self._queue.get()) for _ in range(self._queue.qsize())]
        if records:
            if any(record["type"] == "status" for record in records):  # for `doctor`
                self._outbox.set_note("health", self._measure_health())
            self._commit(records)
            self._recent.extend(records)
            for record in records:
                self._show(record)
        if now_s >= self._checkpoint_due_s:
            self._checkpoint()
        elif now_s - self._committed_s >= _SENT_MARKS_S:
            self._committed_s = now_s
            self._outbox.commit()
            if self._health_wanted:
                self._health_wanted = False
                self._measure_health()
        publisher = self._publisher
        if publisher is None:
            return stop_by_s is not None
        if self._trip.state["status"] is not None:
            publisher.set_state(self._trip.state)
        publisher.pump()
        if now_s >= self._health_due_s and publisher.connected:
            self._health_due_s = now_s + self._health_s
            publisher.send_health(self._measure_health())
        return stop_by_s is not None and (publisher.drained or now_s >= stop_by_s)

    def _commit(self, records: list[Record]) -> None:
        publish = self._publisher is not None
        offset_s = max([self.progress.offset_s, *(record["offset_s"] for record in records)])
        ending = {"records": self._trip.closing_records(offset_s), "publish": publish}
        self._outbox.append(records, publish)
        self._outbox.set_note("ending", ending)
        self._outbox.commit()

    def _checkpoint(self) -> None:
        self._checkpoint_due_s = time.monotonic() + CHECKPOINT_S
        self._outbox.set_note("health", self._measure_health())
        self._commit([])

    def _measure_health(self) -> dict[str, Any]:
        now_s, progress = time.monotonic(), self.progress
        outbox, publisher = self._outbox, self._publisher
        since_s, frames = self._rate_from
        fps = self.health.get("fps", 0.0)
        if now_s - since_s >= _FIRST_HEALTH_S / 2:
            fps = round((progress.frames - frames) / (now_s - since_s), 1)
            self._rate_from = (now_s, progress.frames)
        self.health = {
            "schema": SCHEMA,
            "device": self._trip.device,
            "trip": self._trip.id,
            "time": wall_time(now_s),
            "clock_synced": host.clock_is_synced(),
            "monotonic_s": round(now_s, 1),
            "uptime_s": round(now_s - self._started_s, 1),
            "version": __version__,
            "models": self._trip.models,
            "status": self._trip.state["status"],
            "reason": self._trip.state["reason"],
            "fps": fps,
            "frames_dropped": progress.frames_dropped,
            "camera_restarts": progress.camera_restarts,
            "temperature_c": host.temperature_c(),
            "backlog": outbox.backlog(),
            "events_dropped": outbox.dropped + self._queue_drops,
            "store_fault": outbox.fault,
            "store_set_aside": outbox.set_aside,
            "broker_connected": publisher and publisher.connected,
            "broker_fault": publisher and publisher.fault,
        }
        return self.health
