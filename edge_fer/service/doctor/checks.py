"""The checks that try each part directly."""

import os
import shutil
import statistics
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise

from msgspec.structs import replace

from edge_fer.driver.monitor import Monitor
from edge_fer.driver.mount.check import MountCheck
from edge_fer.driver.mount.verdict import LONGEST_CHECK_S
from edge_fer.driver.thresholds import LIMIT_S
from edge_fer.events.kinds import AlertEvent
from edge_fer.outputs.mqtt.broker import Broker, BrokerError, topic_of
from edge_fer.outputs.mqtt.connection import connect
from edge_fer.outputs.warnings.messages import SLEEP, WarningStart
from edge_fer.outputs.warnings.trial import try_output
from edge_fer.service import host
from edge_fer.service.bundles import check_bundle, installed_bundle
from edge_fer.service.doctor.findings import (
    NO_SPEED,
    NO_WARNINGS,
    Finding,
    broker_finding,
    face_finding,
    limits_finding,
    speed_finding,
)
from edge_fer.service.driver_id import DriverId
from edge_fer.service.outputs import WARNING_OUTPUTS
from edge_fer.service.settings import Settings
from edge_fer.service.trip import Trip
from edge_fer.sources.choose import frames_from
from edge_fer.store import database
from edge_fer.store.file import is_in_use
from edge_fer.vehicle.choose import open_speed_source

_LIMITS_KNOWN_S = LIMIT_S + 2.0
_MIN_FREE_MB = 20
_SPEED_S = 12.0  # An OBD adapter searches for the vehicle's protocol first.


def check_models(settings: Settings) -> Iterator[Finding]:
    bundle_id = check_bundle(settings.models or installed_bundle(settings.state_dir))
    yield Finding("models", "ok", bundle_id)


def check_store(settings: Settings) -> Iterator[Finding]:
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


def check_clock(settings: Settings) -> Iterator[Finding]:
    if host.clock_is_synced():
        yield Finding("clock", "ok", "synchronised")
    else:
        fix = "run `sudo timedatectl set-ntp true` with a network, or fit a battery clock"
        yield Finding("clock", "warn", f"not synchronised, so event times may be wrong; {fix}")


def check_camera(settings: Settings) -> Iterator[Finding]:
    """Checks the camera and its mount. It watches longer if the eyes or mouth may be hidden."""
    camera = settings.camera
    monitor = Monitor(settings=replace(settings.driver, emotion=False))
    mount = MountCheck(monitor.recognizer.seat, camera.turn, camera.mirror)
    times_s = []
    with closing(frames_from(camera, LONGEST_CHECK_S + 1)) as frames:
        for time_s, image in frames:
            times_s.append(time_s)
            monitor.step(image, time_s)
            mount.step(image, monitor.snapshot())
            seen = monitor.observation
            in_doubt = seen and seen.face and (seen.hidden or seen.seat_unsure)
            if mount.verdict.state != "checking" and (time_s >= _LIMITS_KNOWN_S or not in_doubt):
                break
    height, width = image.shape[:2]
    # The median, because on a slow board the mount check makes this loop miss some frames.
    gaps_s = [later - earlier for earlier, later in pairwise(times_s) if later > earlier]
    fps = 1 / statistics.median(gaps_s) if gaps_s else 0
    yield Finding("camera", "ok", f"{width}×{height}, {fps:.0f} frames a second")
    now = monitor.snapshot()
    yield face_finding(mount.verdict, now.status.status if now.status else None)
    if now.face is not None:
        yield limits_finding(now.limits)


def check_warnings(settings: Settings, give_warnings: bool) -> Iterator[Finding]:
    if not settings.warnings.any_set:
        yield NO_WARNINGS
    for make in WARNING_OUTPUTS:
        if (output := make(settings.warnings)) is not None:
            fault = try_output(output, [_trial_warning(settings)] if give_warnings else [])
            done = "gave one warning" if give_warnings else "ready; try it with --warn"
            yield Finding(output.name, "fail" if fault else "ok", fault or done)


def _trial_warning(settings: Settings) -> WarningStart:
    """For an alert that is not stored. It is marked as a replay, so a command can tell."""
    trip = Trip(settings.device or host.default_device(), "doctor", True, settings.tags)
    return WarningStart(SLEEP, trip.record(AlertEvent(0, 0, "sleep", "start", "1")))


def check_speed(settings: Settings) -> Iterator[Finding]:
    if settings.vehicle.speed is None:
        yield NO_SPEED
        return
    until_s = time.monotonic() + _SPEED_S
    with closing(open_speed_source(settings.vehicle)) as source:
        while (
            (kmh := source.kmh_at(0)) is None and time.monotonic() < until_s and not source.failed
        ):
            time.sleep(0.05)
        yield speed_finding(source.name, kmh, source.fault)


def check_driver(settings: Settings) -> Iterator[Finding]:
    if settings.driver_id_file is not None:
        with closing(DriverId(settings.driver_id, settings.driver_id_file)) as driver:
            detail = driver.fault or driver.current or f"no id in {settings.driver_id_file}"
            yield Finding("driver", "fail" if driver.fault else "ok", detail)


def check_broker(settings: Settings) -> Iterator[Finding]:
    if settings.mqtt.url is None:
        yield Finding("broker", "skip", "no broker is set, so events are only stored")
        return
    broker = Broker(settings.mqtt)
    topic = topic_of(settings.device or host.default_device(), "doctor")
    # The service is not running, so its id is free, and some brokers allow no other.
    client_id = settings.mqtt.client_id or f"doctor-{uuid.uuid4().hex[:12]}"
    try:
        with closing(connect(broker, client_id)) as connection:
            refusal = connection.publish(topic, b"")
    except BrokerError as error:
        yield Finding("broker", "fail", f"{broker} {error}")
        return
    if refusal is None:
        yield broker_finding(f"{broker} accepts messages", connection.limits)
    else:
        yield Finding("broker", "fail", f"{broker} {refusal.explain('a message', topic)}")
