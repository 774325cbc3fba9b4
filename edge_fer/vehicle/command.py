"""Speed from any command that prints km/h, a line at a time."""

import subprocess
import time
from collections.abc import Sequence

from edge_fer.process import ChildProcess
from edge_fer.vehicle.live import WAIT_S, Readings, lines_from
from edge_fer.vehicle.speed import SpeedError, parse_kmh


def read_command(arguments: Sequence[str]) -> Readings:
    name = f"the speed command {arguments[0]}"
    try:
        # Into a pipe, Python would otherwise hold lines back until it had thousands.
        unbuffered = {"PYTHONUNBUFFERED": "1"}
        child = ChildProcess(arguments, stdout=subprocess.PIPE, environment=unbuffered)
    except OSError as error:
        raise SpeedError(f"cannot start {name} ({error.strerror}); check vehicle.speed") from error
    try:
        assert child.stdout is not None
        for line in lines_from(child.stdout.fileno()):
            child.poll()
            yield None if line is None else _reading(line, name)
        time.sleep(WAIT_S)  # Its output closes a moment before it has an exit code.
        raise SpeedError(f"{name} ended ({child.complaint()}); it must keep printing km/h")
    except TimeoutError as error:
        raise SpeedError(f"{name} was {error}; it must print and flush every second") from error
    finally:
        child.end()


def _reading(line: bytes, name: str) -> float | str:
    try:
        return parse_kmh(line.decode(errors="replace"))
    except ValueError as error:
        return f"from {name}, {error}; it must print one number a line"
