"""A replay's speeds, from a CSV of times and km/h."""

from bisect import bisect_right
from pathlib import Path

from edge_fer.errors import InputError
from edge_fer.tables import Row, read_table
from edge_fer.vehicle.speed import MAX_KMH, SpeedSource

_COLUMNS = {
    "time": "time times timesec timeseconds t ts seconds offset offsets",
    "speed": "speed speedkmh speedkph kmh kph",
}
# A later first time is a time of day or a Unix time, and the whole replay would have no speed.
_LATEST_START_S = 3600.0


def _parse(row: Row) -> tuple[float, float | None]:
    kmh = row.number("speed") if row.cells["speed"] else None
    if kmh is not None and kmh > MAX_KMH:
        raise ValueError(f"{kmh:g} is over {MAX_KMH:.0f}; write the speed in km/h")
    return row.seconds("time"), kmh


class SpeedTable(SpeedSource):
    """Speeds from a CSV file. Each holds until the next row's time, and an empty one is unknown."""

    name = "table"

    def __init__(self, path: Path) -> None:
        rows = read_table(path, _COLUMNS, ("time", "speed"), "`time_s,speed_kmh`", _parse)
        self._rows = sorted(rows, key=lambda row: row[0])
        if all(kmh is None for _, kmh in rows):
            raise InputError(f"{path} has no speeds; add rows such as `0,80`")
        if self._rows[0][0] > _LATEST_START_S:
            raise InputError(f"{path} starts over an hour in; give times in seconds into the video")

    def kmh_at(self, offset_s: float) -> float | None:
        rows_before = bisect_right(self._rows, offset_s, key=lambda row: row[0])
        return self._rows[rows_before - 1][1] if rows_before else None
