"""The service's report on itself, as MQTT carries it and `doctor` reads it."""

from typing import Annotated

from msgspec import Meta, Struct

from edge_fer.events.record import SCHEMA, Seconds


class Health(Struct, frozen=True, kw_only=True):
    """The health message.

    Fields added since the first release have defaults, so old ones decode.
    """

    schema: int = SCHEMA
    device: str
    trip: str
    time: str
    clock_synced: bool
    monotonic_s: float
    uptime_s: float
    version: str
    models: str
    status: str | None
    reason: str | None
    limits: tuple[str, ...] = ()
    fps: float
    frames_dropped: int
    camera_restarts: int
    temperature_c: float | None
    backlog: int
    events_dropped: int
    store_fault: str | None
    store_set_aside: str | None
    broker_connected: bool | None  # None when no broker is set
    broker_fault: str | None
    broker_limits: tuple[str, ...] = ()  # what this broker cannot do
    events_set_aside: int = 0  # refused, too large or unreadable, and so not sent
    replay: bool = False
    seq: Annotated[int, Meta(ge=0, le=2**53)] = 0  # of the trip's last event
    offset_s: Seconds | None = None  # how far the trip has come
    settings: str | None = None  # a fingerprint, equal on vehicles that are set up alike
    speed_source: str | None = None
    speed_kmh: float | None = None
    warnings: tuple[str, ...] = ()  # the outputs that warn the driver
    faults: dict[str, str] = {}  # for each part that is failing, the cause and the next step
