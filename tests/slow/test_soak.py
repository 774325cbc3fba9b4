"""`make soak`. These print what they measured; use an idle machine."""

import itertools
import logging
import multiprocessing
import re
import threading
import time
from pathlib import Path

import pytest

from edge_fer.outputs.mqtt.broker import Broker, MqttSettings
from edge_fer.outputs.mqtt.publisher import Publisher
from edge_fer.service.daemon import Daemon
from edge_fer.service.settings import Settings
from edge_fer.service.trip import Trip
from edge_fer.sources import live
from edge_fer.sources.camera import CameraError
from edge_fer.sources.portraits import demo_stream
from edge_fer.store.outbox import Outbox
from tests.store.test_store import fill
from tests.support import wait_for

pytestmark = pytest.mark.slow


def memory_mb(pid="self"):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def test_a_large_backlog_drains_in_flat_memory_at_the_full_frame_rate(
    broker, start_service, tmp_path
):
    fill(tmp_path / "state", 100_000)
    subscriber = broker.start().subscribe()
    arrived = subscriber.payloads["events"]
    service = start_service(
        "--source", "picamera", "--mqtt", broker.url, settings="mqtt.health_s = 1"
    )
    wait_for(lambda: len(arrived) > 0)
    began_s = time.monotonic()
    wait_for(lambda: len(arrived) > 3000, 60)
    early_mb = memory_mb(service.process.pid)
    wait_for(lambda: len(arrived) >= 15_000, 60)
    rate = 15_000 / (time.monotonic() - began_s)
    growth_mb = memory_mb(service.process.pid) - early_mb
    fps = [
        float(re.search(b'"fps":([^,]*)', text)[1]) for text in subscriber.payloads["health"][1:]
    ]
    print(
        f"\nDrained {rate:.0f} a second, growing {growth_mb:.1f} MB, at {min(fps)} frames a second"
    )
    assert (rate > 400, growth_mb < 5, min(fps) > 13) == (True, True, True)
    assert [event["seq"] for event in subscriber.events()[:15_000]] == list(range(1, 15_001))


def _publish_for(url, folders):
    logging.disable()
    address, publishers = Broker(MqttSettings(url=url)), []
    for folder in folders:
        fill(folder, 100, trip=Trip(folder.name, "models", replay=False))
        outbox = Outbox(folder, 128, may_use_memory=False)
        publishers.append(Publisher(address, folder.name, folder.name, outbox))
    (folders[0] / "ready").touch()
    while any(publisher.busy for publisher in publishers):
        time.sleep(0.2)


def test_200_publishers_that_reconnect_at_once_deliver_everything(broker, tmp_path):
    subscriber = broker.start().subscribe()
    broker.stop()
    groups = [[tmp_path / f"van-{group}-{n}" for n in range(50)] for group in range(4)]
    context = multiprocessing.get_context("spawn")
    for folders in groups:
        context.Process(target=_publish_for, args=(broker.url, folders), daemon=True).start()
    wait_for(lambda: all((folders[0] / "ready").exists() for folders in groups), 60)
    broker.start()
    wait_for(lambda: len(subscriber.payloads["events"]) > 3000, 60)
    broker.stop()
    broker.start()
    wait_for(lambda: len(subscriber.payloads["events"]) >= 20_000 == len(subscriber.events()), 120)
    by_device = {}
    for event in subscriber.events():
        by_device.setdefault(event["device"], []).append(event["seq"])
    assert list(by_device.values()) == [list(range(1, 101))] * 200


def test_200_000_frames_and_200_restarts_leave_everything_level(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "_FIRST_RETRY_S", 0.0)
    images = itertools.cycle([frame.image for frame in demo_stream()])
    taken, levels = threading.Semaphore(), []

    class Camera:
        """As fast as the frames are taken, and unplugged after every 990."""

        frames = 0

        def grab(self):
            self.frames += 1
            if self.frames > 990:
                raise CameraError("unplugged")
            taken.acquire(timeout=0.05)

        def retrieve(self):
            return next(images).copy()

        def close(self):
            pass

        interrupt = close

    class Source(live.LiveSource):
        """Stamps the frames as 15 a second, so that timers and events run as in a vehicle."""

        def next_frame(self, timeout_s=0.01):
            frame = super().next_frame(timeout_s)
            return frame and frame._replace(time_s=began_s + daemon.progress.frames / 15)

    def measure(frame):
        taken.release()
        frames = daemon.progress.frames
        if frames % 40_000 == 0:
            files = len(list(Path("/proc/self/fd").iterdir()))
            levels.append((memory_mb(), threading.active_count(), files))
        if frames == 200_000:
            daemon.stop()

    daemon = Daemon(Settings(state_dir=tmp_path), replay=False)
    daemon.on_frame = measure
    began_s = time.monotonic()
    daemon.watch(source := Source(Camera, 1e6))
    print(f"\n{source.restarts} restarts; MB, threads and files every 40,000 frames: {levels}")
    assert source.restarts >= 200
    assert levels[-1][0] - levels[0][0] < 5
    assert levels[-1][1:] <= levels[0][1:]
