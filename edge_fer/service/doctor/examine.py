"""Chooses the checks, and runs them in turn."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from edge_fer.errors import EdgeFerError
from edge_fer.service import host
from edge_fer.service.doctor.checks import (
    check_broker,
    check_camera,
    check_clock,
    check_driver,
    check_models,
    check_speed,
    check_store,
    check_warnings,
)
from edge_fer.service.doctor.findings import Finding
from edge_fer.service.doctor.running import check_service
from edge_fer.service.settings import Settings
from edge_fer.store.file import is_in_use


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
    checks = {"models": check_models, "store": check_store, "clock": check_clock}
    if is_in_use(settings.state_dir):  # The service holds the camera, GPIO line and serial port.
        checks["service"] = partial(check_service, give_warnings=give_warnings)
    else:
        checks |= {
            "camera": check_camera,
            "warnings": partial(check_warnings, give_warnings=give_warnings),
            "speed": check_speed,
            "driver": check_driver,
            "broker": check_broker,
        }
    for name, check in checks.items():
        try:
            yield from check(settings)
        except EdgeFerError as error:
            yield Finding(name, "fail", str(error))
        except OSError as error:
            yield Finding(name, "fail", f"{error}; run this with sudo")
