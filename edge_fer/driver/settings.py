"""The timers and limits of driver state. docs/driver-state.md gives the source of each."""

from typing import Annotated

from msgspec import Meta, Struct

from edge_fer.errors import SettingsError
from edge_fer.perception.face.seat import SeatSetting, seat_from

Seconds = Annotated[float, Meta(gt=0, le=3600)]
Share = Annotated[float, Meta(gt=0, le=1)]
Degrees = Annotated[float, Meta(gt=0, le=90)]


class DriverSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    seat: SeatSetting = "any"
    emotion: bool = True
    min_confidence: Share = 0.6
    emotion_hold_s: Seconds = 0.4
    no_driver_s: Seconds = 0.5
    cannot_see_s: Seconds = 2.0
    microsleep_s: Seconds = 1.0
    sleep_s: Seconds = 3.0
    drowsy_share: Share = 0.15
    drowsy_window_s: Seconds = 60.0
    drowsy_yawns: Annotated[int, Meta(gt=0)] = 3
    drowsy_yawns_window_s: Seconds = 300.0
    yawn_s: Seconds = 2.0
    yawn_gap: Share = 0.5  # between the lips, in eye distances
    looking_away_s: Seconds = 3.0
    distracted_s: Seconds = 10.0
    distracted_window_s: Seconds = 30.0
    away_yaw_deg: Degrees = 25.0
    away_down_deg: Degrees = 20.0

    def __post_init__(self) -> None:
        seat_from(self.seat)
        for shorter, longer in (
            ("microsleep_s", "sleep_s"),
            ("distracted_s", "distracted_window_s"),
        ):
            if getattr(self, shorter) >= getattr(self, longer):
                raise SettingsError(f"driver.{shorter} is not below driver.{longer}; change one")
