"""The findings for a running service, read from the health that it has stored."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from edge_fer.events.health import Health
from edge_fer.service.doctor.checks import check_warnings
from edge_fer.service.doctor.findings import (
    NO_SPEED,
    NO_WARNINGS,
    Finding,
    broker_finding,
    face_finding,
    limits_finding,
    speed_finding,
)
from edge_fer.service.mount_socket import ask_service
from edge_fer.service.recorder import CHECKPOINT_S
from edge_fer.service.settings import Settings
from edge_fer.store import database


def _stored_health(settings: Settings) -> Health | None:
    with database.reading(settings.state_dir) as db:
        return None if db is None else database.HEALTH.read(db)


def check_service(settings: Settings, give_warnings: bool) -> Iterator[Finding]:
    health = _stored_health(settings)
    if health is None or not 0 <= time.monotonic() + 1 - health.monotonic_s < 2 * CHECKPOINT_S:
        fix = "try again in a moment, then see `journalctl -u edge-fer` and the disk"
        yield Finding(
            "service", "fail", f"it is running, but has not reported its health lately; {fix}"
        )
        return
    detail = (
        f"running {health.version} with {health.models}; {health.events_dropped} events dropped"
        f", {health.events_set_aside} set aside"
    )
    missing = health.events_dropped or health.events_set_aside
    yield Finding("service", "warn" if missing else "ok", detail)
    findings = [*_camera_of_service(settings, health), *_connections_of_service(health)]
    if give_warnings:
        if "gpio" in health.warnings:
            detail = "the service is using the GPIO line; run `sudo systemctl stop edge-fer` first"
            findings.append(Finding("gpio", "skip", detail))
        others = replace(settings, warnings=replace(settings.warnings, gpio=None))
        findings += check_warnings(others, give_warnings) if others.warnings.any_set else []
    elif health.warnings:
        findings += [Finding(name, "ok", "ready; try it with --warn") for name in health.warnings]
    else:
        findings.append(NO_WARNINGS)
    # A fault that the service reports outweighs a trial here, where the user may be root.
    by_check = {finding.check: finding for finding in findings}
    for part, fault in health.faults.items():
        if part not in by_check or by_check[part].verdict != "fail":
            by_check[part] = Finding(part, "fail", fault)
    yield from by_check.values()


def _camera_of_service(settings: Settings, health: Health) -> Iterator[Finding]:
    if health.status is None:
        yield Finding("camera", "fail", "the service has no picture yet; try again in a moment")
    elif health.status != "camera_lost":  # which is among its faults
        yield Finding("camera", "ok", "in use by the service, and giving frames")
        verdict = ask_service(health.trip)
        health = _stored_health(settings) or health  # The answer took a few seconds.
        if verdict is None:
            fix = "stop the service, and run this again"
            detail = f"its status is {health.status}, but it gave no verdict on the mount; {fix}"
            yield Finding("face", "warn" if health.status == "watching" else "fail", detail)
        else:
            yield face_finding(verdict, health.status)
        yield limits_finding(health.limits)


def _connections_of_service(health: Health) -> Iterator[Finding]:
    if health.speed_source is None:
        yield NO_SPEED
    else:
        yield speed_finding(health.speed_source, health.speed_kmh, health.faults.get("speed"))
    backlog = f"{health.backlog} events waiting"
    if health.broker_connected is None:
        yield Finding("broker", "skip", "the service has no broker set")
    elif health.broker_connected and not health.broker_fault:
        yield broker_finding(f"connected, {backlog}", health.broker_limits)
    else:
        fault = health.broker_fault or "not connected; check the network"
        yield Finding("broker", "fail", f"{fault} ({backlog})")
