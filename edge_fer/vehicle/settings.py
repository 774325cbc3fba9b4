"""The `[vehicle]` table."""

from typing import Annotated

from msgspec import Meta, Struct


class VehicleSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where the speed comes from, and the speed below which the vehicle counts as parked."""

    speed: str | Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    min_speed_kmh: Annotated[float, Meta(ge=0, le=200)] = 10.0
    obd_baud: Annotated[int, Meta(ge=1200, le=2_000_000)] = 38400


def is_speed_table(speed: object) -> bool:
    """Whether `vehicle.speed` names a replay's file, and not a live source."""
    return isinstance(speed, str) and speed.lower().endswith((".csv", ".tsv", ".txt"))
