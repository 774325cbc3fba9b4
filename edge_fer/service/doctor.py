"""Checks an installation, part by part. Every failure comes with its fix."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from edge_fer.arrays import Image
from edge_fer.driver.aiming import FIXES, aiming_advice
from edge_fer.driver.monitor import Monitor
from edge_fer.driver.thresholds import LIMIT_S
from edge_fer.errors import EdgeFerError
from edge_fer.events.health import Health
from edge_fer.events.kinds import AlertEvent
from edge_fer.outputs.broker import Broker, topic_of
from edge_fer.outputs.warnings.messages import SLEEP, WarningStart
from edge_fer.outputs.warnings.trial import try_output
from edge_fer.perception.face.seat import Seat, seat_from
from edge_fer.perception.face.tracker import Tracker
from edge_fer.service import host, notes
from edge_fer.service.bundles import check_bundle, installed_bundle
from edge_fer.service.driver_id import DriverId
from edge_fer.service.outputs import WARNING_OUTPUTS
from edge_fer.service.recorder import CHECKPOINT_S
from edge_fer.service.settings import Settings
from edge_fer.service.trip import Trip
from edge_fer.sources.choose import frames_from
from edge_fer.store import database
from edge_fer.store.outbox import is_in_use
from edge_fer.vehicle.choose import open_speed_source

_LOOK_S = 2.0
_BROKER_S = 5.0
_MIN_FREE_MB = 20
_SPEED_S = 12.0  # An OBD adapter searches for the vehicle's protocol first.

LIMIT_FIXES = {
    "eyes_hidden": "The eyes cannot be seen, so sleep cannot be detected: take off sunglasses or a "
    "low cap, and aim the camera at the whole face.",
    "mouth_hidden": "The mouth cannot be seen, so yawns cannot be detected: uncover it, or aim the "
    "camera lower and clear of the steering wheel.",
    "seat_unsure": "Two faces are of similar size, so either may be taken for the driver: set "
    "driver.seat.",
}

Verdict = Literal["ok", "warn", "fail", "skip"]


class Finding(NamedTuple):
    check: str
    verdict: Verdict
    detail: str


_NO_WARNINGS = Finding("warnings", "skip", "none is set, so the driver is not warned")
_NO_SPEED = Finding("speed", "skip", "no source is set, so a look aside is logged but never sounds")


def examine(load_settings: Callable[[], Settings], give_warnings: bool) -> Iterator[Finding]:
    try:
        settings = load_settings()
    except EdgeFerError as error:
        yield Finding("settings", "fail", str(error))
        return
    if give_warnings and not settings.warnings.any_set:
        settings = replace(settings, warnings=replace(settings.warnings, sound=True))
    yield Finding("settings", "ok", f"device {settings.device or host.default_device()}")
    checks: dict[str, Callable[[Settings], Iterator[Finding]]]
    checks = {"models": _models, "store": _store, "clock": _clock}
    if is_in_use(settings.state_dir):  # The service holds the camera, GPIO line and serial port.
        checks["service"] = partial(_service, give_warnings=give_warnings)
    else:
        checks |= {
            "camera": _camera,
            "warnings": partial(_warnings, give_warnings=give_warnings),
            "speed": _speed,
            "driver": _driver,
            "broker": _broker,
        }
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


def _watch_briefly(settings: Settings, monitor: Monitor) -> tuple[Image, float]:
    """The last frame and the frame rate. It looks for longer if a limit may be building up."""
    count, frame = 0, None
    with closing(frames_from(settings.camera, LIMIT_S + _LOOK_S)) as frames:
        for frame in frames:
            count += 1
            monitor.step(frame.image, frame.time_s)
            seen = monitor.observation
            in_doubt = seen and seen.face and (seen.hidden or seen.seat_unsure)
            if frame.time_s >= _LOOK_S and not in_doubt:
                break
    assert frame is not None
    return frame.image, (count - 1) / (frame.time_s or 1)


def _camera(settings: Settings) -> Iterator[Finding]:
    monitor = Monitor(settings=replace(settings.driver, emotion=False))
    image, fps = _watch_briefly(settings, monitor)
    height, width = image.shape[:2]
    yield Finding("camera", "ok", f"{width}×{height}, {fps:.0f} frames a second")
    seat = seat_from(settings.driver.seat)
    driver = Tracker(seat).find(image)
    advice = aiming_advice(image, driver or Tracker(Seat()).find(image), seat)
    if driver is None:
        yield Finding("face", "fail", " ".join(advice))
    else:
        yield Finding("face", "warn" if advice else "ok", " ".join(advice) or "in view")
        yield _limits(monitor.snapshot().limits)


def _limits(limits: Iterable[str]) -> Finding:
    fixes = [f"{limit}: {LIMIT_FIXES.get(limit, 'see docs/driver-state.md.')}" for limit in limits]
    return Finding("limits", "warn" if fixes else "ok", " ".join(fixes) or "none")


def _warnings(settings: Settings, give_warnings: bool) -> Iterator[Finding]:
    if not settings.warnings.any_set:
        yield _NO_WARNINGS
    for make in WARNING_OUTPUTS:
        if (output := make(settings.warnings)) is not None:
            fault = try_output(output, [trial_warning(settings)] if give_warnings else [])
            done = "gave one warning" if give_warnings else "ready; try it with --warn"
            yield Finding(output.name, "fail" if fault else "ok", fault or done)


def trial_warning(settings: Settings) -> WarningStart:
    """For an alert that is not stored. It is marked as a replay, so a command can tell."""
    trip = Trip(settings.device or host.default_device(), "doctor", True, settings.tags)
    return WarningStart(SLEEP, trip.record(AlertEvent(0, 0, "sleep", "start", "1")))


def _speed(settings: Settings) -> Iterator[Finding]:
    if settings.vehicle.speed is None:
        yield _NO_SPEED
        return
    until_s = time.monotonic() + _SPEED_S
    with closing(open_speed_source(settings.vehicle)) as source:
        while (
            (kmh := source.kmh_at(0)) is None and time.monotonic() < until_s and not source.failed
        ):
            time.sleep(0.05)
        yield _speed_finding(source.name, kmh, source.fault)


def _speed_finding(source: str | None, kmh: float | None, fault: str | None) -> Finding:
    if fault is not None:
        return Finding("speed", "fail", f"{fault}. Warnings sound as if the vehicle might move")
    if kmh is None:
        return Finding("speed", "warn", f"none from {source} yet; try again in a moment")
    return Finding("speed", "ok", f"{kmh:.0f} km/h from {source}")


def _driver(settings: Settings) -> Iterator[Finding]:
    if settings.driver_id_file is not None:
        with closing(DriverId(settings.driver_id, settings.driver_id_file)) as driver:
            detail = driver.fault or driver.current or f"no id in {settings.driver_id_file}"
            yield Finding("driver", "fail" if driver.fault else "ok", detail)


def _broker(settings: Settings) -> Iterator[Finding]:
    if settings.mqtt.url is None:
        yield Finding("broker", "skip", "none is set, so events are only stored")
        return
    broker = Broker(settings.mqtt)
    topic = topic_of(settings.device or host.default_device(), "doctor")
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
        if message is None and client.is_connected():  # Publishing sooner can hide a refused login.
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


def _service(settings: Settings, give_warnings: bool) -> Iterator[Finding]:
    with database.reading(settings.state_dir) as db:
        health = None if db is None else notes.HEALTH.read(db)
    if health is None or not 0 <= time.monotonic() + 1 - health.monotonic_s < 2 * CHECKPOINT_S:
        fix = "try again in a moment, then see `journalctl -u edge-fer` and the disk"
        yield Finding("service", "fail", f"it runs, but has stored no recent health; {fix}")
        return
    detail = (
        f"running {health.version} with {health.models}; {health.events_dropped} events dropped"
    )
    yield Finding("service", "warn" if health.events_dropped else "ok", detail)
    findings = [*_camera_of_service(health), *_connections_of_service(health)]
    if give_warnings:
        if "gpio" in health.warnings:
            detail = "the service holds the line; to try it, `sudo systemctl stop edge-fer` first"
            findings.append(Finding("gpio", "skip", detail))
        others = replace(settings, warnings=replace(settings.warnings, gpio=None))
        findings += _warnings(others, give_warnings) if others.warnings.any_set else []
    elif health.warnings:
        findings += [Finding(name, "ok", "ready; try it with --warn") for name in health.warnings]
    else:
        findings.append(_NO_WARNINGS)
    # A fault that the service reports outweighs a trial here, where the user may be root.
    by_check = {finding.check: finding for finding in findings}
    for part, fault in health.faults.items():
        if part not in by_check or by_check[part].verdict != "fail":
            by_check[part] = Finding(part, "fail", fault)
    yield from by_check.values()


def _camera_of_service(health: Health) -> Iterator[Finding]:
    if health.status is None:
        yield Finding("camera", "fail", "the service has no picture yet; try again in a moment")
    elif health.status != "camera_lost":  # which is among its faults
        yield Finding("camera", "ok", "held by the service, and giving frames")
        fixes: dict[Any, str] = dict(FIXES)
        fix = fixes.get((health.status, health.reason))
        yield Finding("face", "fail" if fix else "ok", fix or "in view")
        yield _limits(health.limits)


def _connections_of_service(health: Health) -> Iterator[Finding]:
    if health.speed_source is None:
        yield _NO_SPEED
    else:
        yield _speed_finding(health.speed_source, health.speed_kmh, health.faults.get("speed"))
    backlog = f"{health.backlog} events waiting"
    if health.broker_connected is None:
        yield Finding("broker", "skip", "the service has none set")
    elif health.broker_connected and not health.broker_fault:
        yield Finding("broker", "ok", f"connected, {backlog}")
    else:
        fault = health.broker_fault or "not connected; check the network"
        yield Finding("broker", "fail", f"{fault} ({backlog})")
