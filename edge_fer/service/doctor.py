"""Checks an installation, part by part. Every failure comes with its fix."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from edge_fer.driver.aiming import FIXES, aiming_advice
from edge_fer.errors import EdgeFerError
from edge_fer.outputs.broker import Broker
from edge_fer.perception.face.seat import Seat, seat_from
from edge_fer.perception.face.tracker import Tracker
from edge_fer.perception.visibility import Visibility
from edge_fer.service import host
from edge_fer.service.bundles import check_bundle, installed_bundle
from edge_fer.service.courier import CHECKPOINT_S
from edge_fer.service.settings import Settings
from edge_fer.sources.choose import frames_from
from edge_fer.store import database
from edge_fer.store.outbox import is_in_use

_LOOK_S = 2.0
_BROKER_S = 5.0
_MIN_FREE_MB = 20
_CAMERA_FIX = "check its cable; `journalctl -u edge-fer` has the cause"

Verdict = Literal["ok", "warn", "fail", "skip"]


class Finding(NamedTuple):
    check: str
    verdict: Verdict
    detail: str


def examine(load_settings: Callable[[], Settings]) -> Iterator[Finding]:
    try:
        settings = load_settings()
    except EdgeFerError as error:
        yield Finding("settings", "fail", str(error))
        return
    yield Finding("settings", "ok", f"device {settings.device or host.default_device()}")
    checks = {"models": _models, "store": _store, "clock": _clock}
    if is_in_use(settings.state_dir):  # The service has the camera.
        checks["service"] = _service
    else:
        checks |= {"camera": _camera, "broker": _broker}
    for name, check in checks.items():
        try:
            yield from check(settings)
        except EdgeFerError as error:
            yield Finding(name, "fail", str(error))
        except OSError as error:
            yield Finding(name, "fail", f"{error}; run this with sudo")


def _models(settings: Settings) -> Iterator[Finding]:
    bundle_id = check_bundle(settings.models or installed_bundle(settings.state_dir))
    yield Finding("models", "ok", bundle_id)


def _store(settings: Settings) -> Iterator[Finding]:
    folder = settings.state_dir.absolute()
    with database.reading(folder) as db:
        count = 0
        if db is not None:
            database.check_whole(db)
            (count,) = db.execute("SELECT count(*) FROM events").fetchone()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    free_mb = shutil.disk_usage(existing).free // 10**6
    if not (is_in_use(folder) or (existing.is_dir() and os.access(existing, os.W_OK))):
        yield Finding("store", "fail", f"cannot write in {existing}; use sudo, or --state-dir")
    elif free_mb < _MIN_FREE_MB:
        yield Finding("store", "fail", f"only {free_mb} MB are free for {folder}; free some space")
    else:
        yield Finding("store", "ok", f"{count} events in {folder}, {free_mb} MB free")


def _clock(settings: Settings) -> Iterator[Finding]:
    if host.clock_is_synced():
        yield Finding("clock", "ok", "synchronised")
    else:
        fix = "run `sudo timedatectl set-ntp true` with a network, or fit a battery clock"
        yield Finding("clock", "warn", f"not synchronised, so event times may be wrong; {fix}")


def _camera(settings: Settings) -> Iterator[Finding]:
    count, image = 0, None
    for frame in frames_from(settings.camera, _LOOK_S):
        count, image = count + 1, frame.image
    assert image is not None
    height, width = image.shape[:2]
    yield Finding("camera", "ok", f"{width}×{height}, {count / _LOOK_S:.0f} frames a second")
    seat = seat_from(settings.driver.seat)
    driver = Tracker(seat).find(image)
    advice = aiming_advice(image, driver or Tracker(Seat()).find(image), seat)
    if driver is None:
        yield Finding("face", "fail", " ".join(advice))
    else:
        yield Finding("face", "warn" if advice else "ok", " ".join(advice) or "in view")


def _broker(settings: Settings) -> Iterator[Finding]:
    if settings.mqtt.url is None:
        yield Finding("broker", "skip", "none is set, so events are only stored")
        return
    broker = Broker(settings.mqtt)
    topic = f"edge-fer/{settings.device or host.default_device()}/doctor"
    client = broker.client(f"doctor-{uuid.uuid4().hex[:12]}")
    answers: list[Any] = []  # to the login, then to one message
    client.on_connect = client.on_publish = lambda *arguments: answers.append(arguments[3])
    try:
        client.connect(broker.host, broker.port)
    except OSError as error:
        fix = "check mqtt.url, the network, and for TLS mqtt.ca_file and the clock"
        yield Finding("broker", "fail", f"cannot reach {broker} ({error}); {fix}")
        return
    until_s, message = time.monotonic() + _BROKER_S, None
    while len(answers) < 2 and time.monotonic() < until_s and client.loop(0.1) == 0:
        if message is None and client.is_connected():  # Sent sooner, it can hide a refusal.
            message = client.publish(topic, b"", qos=1)
    client.disconnect()
    if answers and answers[0].is_failure:
        detail = f"refused the login ({answers[0]}); check mqtt.username and the password"
    elif len(answers) < 2:
        detail = "does not answer; check its port, its use of TLS, and the client certificate"
    elif answers[1].is_failure:
        detail = f"refuses {topic} ({answers[1]}); let this device write to its topics"
    else:
        yield Finding("broker", "ok", f"{broker} accepts messages")
        return
    yield Finding("broker", "fail", f"{broker} {detail}")


def _service(settings: Settings) -> Iterator[Finding]:
    with database.reading(settings.state_dir) as db:
        health = db and database.note(db, "health")
    if not health or not 0 <= time.monotonic() + 1 - health["monotonic_s"] < 2 * CHECKPOINT_S:
        fix = "try again in a moment, then see `journalctl -u edge-fer` and the disk"
        yield Finding("service", "fail", f"it runs, but has stored no recent health; {fix}")
        return
    detail = "running {version} with {models}; {events_dropped} events dropped".format(**health)
    yield Finding("service", "warn" if health["events_dropped"] else "ok", detail)
    sight = Visibility(health["status"], health["reason"])
    if health["status"] is None:
        yield Finding("camera", "fail", "the service has no picture yet; try again in a moment")
    elif sight.status == "camera_lost":
        yield Finding("camera", "fail", f"the service has lost it; {_CAMERA_FIX}")
    else:
        yield Finding("camera", "ok", "held by the service, and giving frames")
        yield Finding("face", "fail" if sight in FIXES else "ok", FIXES.get(sight, "in view"))
    backlog = f"{health['backlog']} events waiting"
    if health["broker_connected"] is None:
        yield Finding("broker", "skip", "the service has none set")
    elif health["broker_connected"] and not health["broker_fault"]:
        yield Finding("broker", "ok", f"connected, {backlog}")
    else:
        fault = health["broker_fault"] or "not connected; check the network"
        yield Finding("broker", "fail", f"{fault} ({backlog})")
