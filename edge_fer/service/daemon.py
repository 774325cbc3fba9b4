"""The frame loop. It only wires the stages together."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from edge_fer.arrays import Image
from edge_fer.driver.monitor import Monitor
from edge_fer.outputs.output import Output
from edge_fer.service import host, notes
from edge_fer.service.bundles import installed_bundle
from edge_fer.service.dispatcher import EventDispatcher
from edge_fer.service.mount_socket import MountSocket
from edge_fer.service.mount_watch import MountWatch
from edge_fer.service.outputs import OutputContext, open_outputs
from edge_fer.service.settings import Settings
from edge_fer.service.trip import Trip
from edge_fer.sources.frame import Frame
from edge_fer.sources.live import LiveSource
from edge_fer.store.database import StoreError
from edge_fer.store.outbox import Outbox
from edge_fer.vehicle.choose import open_speed_source

REPLAY_DRAIN_S = 10.0
_WATCHDOG_S = 0.5


def monitor_for(settings: Settings, remembered_pose: tuple[float, float] | None = None) -> Monitor:
    return Monitor(
        settings.models or installed_bundle(settings.state_dir),
        settings=settings.driver,
        vote=settings.vote,
        landmarks=settings.landmarks,
        min_speed_kmh=settings.vehicle.min_speed_kmh,
        remembered_pose=remembered_pose,
    )


class Daemon:
    """The service for one trip. Call `replay` for a file or `watch` for a camera, once."""

    def __init__(
        self, settings: Settings, replay: bool, more_outputs: Sequence[Output[Any]] = ()
    ) -> None:
        """`more_outputs` are used in addition to the outputs that the settings turn on."""
        self._camera = settings.camera
        self._warns = settings.warnings.any_set
        self._stopping = self._closed = False
        self._watchdog_due_s = 0.0
        self.on_frame: Callable[[Frame], None] | None = None
        with ExitStack() as on_failure:
            self._speed = open_speed_source(settings.vehicle)
            on_failure.callback(self._speed.close)
            # Publishing and warning are worth doing even when nothing can be stored.
            may_use_memory = settings.mqtt.url is not None or settings.warnings.any_set
            outbox = Outbox(settings.state_dir, settings.store.max_mb, may_use_memory, replay)
            on_failure.callback(outbox.close)
            # A file's camera may have stood anywhere, and a replay must give the same events.
            remembered_pose = None if replay else outbox.note(notes.RESTING_POSE)
            self.monitor = monitor_for(settings, remembered_pose)
            device = settings.device or host.default_device()
            self.trip = Trip(device, self.monitor.models, replay, settings.tags)
            labels = self.monitor.recognizer.labels if settings.driver.emotion else ()
            outputs = open_outputs(OutputContext(settings, self.trip, outbox, labels))
            self.dispatcher = EventDispatcher(
                settings, self.trip, outbox, [*outputs, *more_outputs], self._speed
            )
            on_failure.pop_all()
        self.progress = self.dispatcher.progress
        self.mount = MountWatch(self.monitor, settings.camera)
        self._mount_socket = MountSocket(self.trip.id, self.mount)

    def stop(self) -> None:
        """Makes `replay` or `watch` return. It is safe to call from a signal handler."""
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
            self.close(REPLAY_DRAIN_S)
        health = self.dispatcher.health
        if health and health.store_fault and (health.backlog or health.broker_connected is None):
            raise StoreError(health.faults["store"])

    def watch(self, source: LiveSource) -> None:
        # READY does not wait for the camera or the broker: the service keeps retrying both.
        host.notify_systemd("READY=1")
        started_s, progress = time.monotonic(), self.progress
        try:
            while not self._stopping:
                frame = source.next_frame()
                if frame is not None:
                    self._step(max(frame.time_s - started_s, progress.offset_s), frame.image)
                else:
                    self._step_without_frame(time.monotonic() - started_s, source.lost)
                progress.frames_dropped, progress.camera_restarts = source.dropped, source.restarts
                progress.resting_pose = self.monitor.resting_pose or progress.resting_pose
                self._feed_watchdog()
        finally:
            progress.offset_s = time.monotonic() - started_s
            self._stopping = True
            source.close()
            self.close()

    def close(self, drain_s: float = 0.3) -> None:
        """Ends the trip, and waits while the broker takes events. It is safe to repeat."""
        if self._closed:
            return
        self._closed = True
        host.notify_systemd("STOPPING=1")
        offset_s = self.progress.offset_s
        speed_kmh = self._speed.kmh_at(offset_s)
        try:
            if self.progress.frames or self.trip.state.last:  # Else there was no trip to end.
                self.dispatcher.send(self.monitor.stop(offset_s), offset_s, speed_kmh)
        finally:
            self._speed.close()
            self._mount_socket.close()
            self.dispatcher.close(drain_s, hurry=lambda: self._stopping)
            self.mount.close()

    def _step(self, offset_s: float, image: Image) -> None:
        image = self._camera.upright(image)
        speed_kmh = self._speed.kmh_at(offset_s)
        events = self.monitor.step(image, offset_s, speed_kmh)
        self.progress.frames += 1
        self.dispatcher.send(events, offset_s, speed_kmh)
        self.mount.offer(image)
        if self.on_frame is not None:
            self.on_frame(Frame(offset_s, image))

    def _step_without_frame(self, offset_s: float, camera_lost: bool) -> None:
        """An open alert goes on sounding while frames are late."""
        events = self.monitor.camera_lost(offset_s) if camera_lost else []
        self.dispatcher.send(events, offset_s, self._speed.kmh_at(offset_s))

    def _feed_watchdog(self) -> None:
        """Tells systemd that the service is alive, unless the store hangs and no warning is set.

        With warnings set, a restart would silence them, and on a hung disk it might never finish.
        """
        now_s = time.monotonic()
        if now_s >= self._watchdog_due_s and (self._warns or not self.dispatcher.stalled):
            self._watchdog_due_s = now_s + _WATCHDOG_S
            host.notify_systemd("WATCHDOG=1")
