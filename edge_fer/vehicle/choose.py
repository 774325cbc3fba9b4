"""From `vehicle.speed` to the source that it names."""

from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from edge_fer.errors import SettingsError
from edge_fer.vehicle import gpsd
from edge_fer.vehicle.command import read_command
from edge_fer.vehicle.live import LiveSpeed
from edge_fer.vehicle.obd import read_obd
from edge_fer.vehicle.settings import VehicleSettings, is_speed_table
from edge_fer.vehicle.speed import NO_SPEED, SpeedSource
from edge_fer.vehicle.table import SpeedTable


def open_speed_source(settings: VehicleSettings) -> SpeedSource:
    speed = settings.speed
    if speed is None:
        return NO_SPEED
    if not isinstance(speed, str):
        return LiveSpeed("command", partial(read_command, speed))
    if is_speed_table(speed):
        return SpeedTable(Path(speed))
    kind, _, place = speed.partition(":")
    if kind.lower() == "obd" and place:
        return LiveSpeed("obd", partial(read_obd, place, settings.obd_baud))
    if kind.lower() == "gpsd" and (address := _gpsd_address(place)):
        return LiveSpeed("gpsd", partial(gpsd.read_gpsd, *address))
    raise SettingsError(
        f'vehicle.speed cannot be {speed!r}; write "gpsd", "gpsd://HOST:PORT", '
        '"obd:/dev/ttyUSB0", a command as ["program", "argument"], or for a replay "speeds.csv"'
    )


def _gpsd_address(place: str) -> tuple[str, int] | None:
    try:
        parts = urlsplit("//" + place.removeprefix("//"))
        return parts.hostname or gpsd.DEFAULT_HOST, parts.port or gpsd.DEFAULT_PORT
    except ValueError:
        return None
