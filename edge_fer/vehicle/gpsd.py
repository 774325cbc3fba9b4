"""Speed from gpsd, over its JSON protocol."""

import socket

import msgspec

from edge_fer.events.record import UNREADABLE
from edge_fer.vehicle.live import Readings, lines_from
from edge_fer.vehicle.speed import MAX_KMH, SpeedError

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 2947
_WATCH = b'?WATCH={"enable":true,"json":true};\n'
_CONNECT_S = 3.0
_MODE_2D_FIX = 2


class _Report(msgspec.Struct):
    """The only fields that are decoded. The position never becomes a value in this program."""

    kind: str = msgspec.field(name="class")
    mode: int = 0
    speed: float | None = None  # metres a second


def _reading(line: bytes) -> float | str | None:
    try:
        report = msgspec.json.decode(line, type=_Report)
    except UNREADABLE:
        return None
    if report.kind != "TPV":
        return None
    if report.mode < _MODE_2D_FIX:
        return "gpsd has no fix; give the receiver a view of the sky"
    if report.speed is None or not 0 <= report.speed * 3.6 <= MAX_KMH:
        return None
    return report.speed * 3.6


def read_gpsd(host: str, port: int) -> Readings:
    try:
        with socket.create_connection((host, port), _CONNECT_S) as connection:
            connection.sendall(_WATCH)
            for line in lines_from(connection.fileno()):
                yield None if line is None else _reading(line)
        cause = "it closed the connection"
    except OSError as error:
        cause = error.strerror or str(error)
    raise SpeedError(
        f"no speed from gpsd at {host}:{port} ({cause}); check that it runs and has a receiver"
    )
