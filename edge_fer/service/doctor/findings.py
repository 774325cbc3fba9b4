"""What `doctor` reports, and the findings that its direct checks and the service's health share."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from edge_fer.driver.mount import check as mount

LIMIT_FIXES = {
    "eyes_hidden": "The eyes cannot be seen, so sleep cannot be detected: take off sunglasses or a "
    "low cap, and aim the camera at the whole face.",
    "mouth_hidden": "The mouth cannot be seen, so yawns cannot be detected: uncover it, or aim the "
    "camera lower and clear of the steering wheel.",
    "seat_unsure": "Two faces are of similar size, so either may be taken for the driver: set "
    "driver.seat.",
}

BROKER_LIMITS = {
    "mqtt_3.1.1": "The broker has only MQTT 3.1.1, so a refused event may count as sent.",
    "no_retain": "The broker retains no messages, so a new subscriber must wait for the next state "
    "and health messages.",
    "qos_0": "The broker acknowledges nothing, so an event may be lost on the way.",
}

Verdict = Literal["ok", "warn", "fail", "skip"]


class Finding(NamedTuple):
    """One line of `doctor`'s output: the part that was checked, the result, and the details."""

    check: str
    verdict: Verdict
    detail: str


NO_WARNINGS = Finding("warnings", "skip", "no warning is set, so the driver is not warned")
NO_SPEED = Finding(
    "speed", "skip", "no speed source is set, so looking aside is logged but makes no sound"
)


def face_finding(verdict: mount.Verdict, status: str | None) -> Finding:
    """Reports the mount check. A bad mount is a warning, or a failure if no driver is watched."""
    if verdict.state == "checking":
        detail = "too little was seen to judge the mount; look at the road for 10 s, and try again"
        return Finding("face", "warn" if status == "watching" else "fail", detail)
    if verdict.state == "good":
        return Finding("face", "ok", " ".join(verdict.lines))
    return Finding("face", "warn" if status == "watching" else "fail", " ".join(verdict.lines))


def limits_finding(limits: Iterable[str]) -> Finding:
    fixes = [f"{limit}: {LIMIT_FIXES.get(limit, 'see docs/driver-state.md.')}" for limit in limits]
    return Finding(
        "limits", "warn" if fixes else "ok", " ".join(fixes) or "nothing is reported as hidden"
    )


def broker_finding(detail: str, limits: Iterable[str]) -> Finding:
    cautions = [BROKER_LIMITS.get(limit, limit) for limit in limits]
    text = f"{detail}. {' '.join(cautions)}" if cautions else detail
    return Finding("broker", "warn" if cautions else "ok", text)


def speed_finding(source: str | None, kmh: float | None, fault: str | None) -> Finding:
    if fault is not None:
        return Finding("speed", "fail", f"{fault}. Until then, warnings sound even when parked")
    if kmh is None:
        return Finding("speed", "warn", f"no speed from {source} yet; try again in a moment")
    return Finding("speed", "ok", f"{kmh:.0f} km/h from {source}")
