"""The frame loop. It only wires the stages together."""

import time
from collections.abc import Callable, Iterable

from edge_fer.arrays import Image
from edge_fer.driver.monitor import Monitor
from edge_fer.events.record import Record
from edge_fer.outputs.broker import Broker
from edge_fer.service import host
from edge_fer.service.bundles import installed_bundle
from edge_fer.service.courier import Courier
from edge_fer.service.settings import Settings
from edge_fer.service.trip import Trip
from edge_fer.sources.frame import Frame
from edge_fer.sources.live import LiveSource
from edge_fer.store.database import StoreError

REPLAY_DRAIN_S = 10.0
_WATCHDOG_S = 0.5


def monitor_for(settings: Settings) -> Monitor:
    return Monitor(
        settings.models or installed_bundle(settings.state_dir),
        settings=settings.driver,
        vote=settings.vote,
        landmarks=settings.landmarks,
    )


class Daemon:
    def __init__(self, settings: Settings, replay: bool, show: Callable[[Record], None]) -> None:
        self._camera = settings.camera
        self._stopping = False
        self._watchdog_due_s = 0.0
        broker = None if settings.mqtt.url is None else Broker(settings.mqtt)
        self.monitor = monitor_for(settings)
        device = settings.device or host.default_device()
        self.trip = Trip(device, self.monitor.recognizer.bundle.id, replay)
        self.courier = Courier(settings, self.trip, broker, show)
        self.on_frame: Callable[[Frame], None] | None = None

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True

    def replay(self, frames: Iterable[Frame]) -> None:
        host.notify_systemd("READY=1")
        try:
            for frame in frames:
                self._step(*frame)
                self._feed_watchdog()
                if self._stopping:
                    break
        finally:
            self._finish(REPLAY_DRAIN_S)
        health = self.courier.health
        if health.get("store_fault") and (health["backlog"] or health["broker_connected"] is None):
            raise StoreError(
                f"events could not be stored ({health['store_fault']}); check the disk"
            )

    def watch(self, source: LiveSource) -> None:
        # Ready does not wait for the camera or the broker: the service outlives both.
        host.notify_systemd("READY=1")
        started_s, progress = time.monotonic(), self.courier.progress
        try:
            while not self._stopping:
                frame = source.next_frame()
                if frame is not None:
                    self._step(max(frame.time_s - started_s, progress.offset_s), frame.image)
                elif source.lost:
                    progress.offset_s = time.monotonic() - started_s
                    self.courier.send(self.monitor.camera_lost(progress.offset_s))
                progress.frames_dropped, progress.camera_restarts = source.dropped, source.restarts
                self._feed_watchdog()
        finally:
            progress.offset_s = time.monotonic() - started_s
            self._stopping = True
            source.close()
            self._finish(0.3)

    def _step(self, offset_s: float, image: Image) -> None:
        image = self._camera.upright(image)
        events = self.monitor.step(image, offset_s)
        self.courier.progress.frames += 1
        self.courier.progress.offset_s = offset_s
        self.courier.send(events)
        if self.on_frame is not None:
            self.on_frame(Frame(offset_s, image))

    def _feed_watchdog(self) -> None:
        """Only while both the frame loop and the courier are getting somewhere."""
        now_s = time.monotonic()
        if now_s >= self._watchdog_due_s and not self.courier.stalled:
            self._watchdog_due_s = now_s + _WATCHDOG_S
            host.notify_systemd("WATCHDOG=1")

    def _finish(self, drain_s: float) -> None:
        host.notify_systemd("STOPPING=1")
        progress = self.courier.progress
        if progress.frames or self.monitor.state.sight:  # A source that never opened is no trip.
            self.courier.send(self.monitor.stop(progress.offset_s))
        self.courier.close(drain_s, hurry=lambda: self._stopping)
