"""The `[warnings]` table."""

from typing import Annotated

from msgspec import Meta, Struct


class WarningSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Which outputs warn the driver. docs/warnings.md describes each."""

    sound: bool = False
    sound_device: str | None = None
    gpio: Annotated[str, Meta(min_length=1)] | Annotated[int, Meta(ge=0)] | None = None
    gpio_active_low: bool = False
    command: tuple[str, ...] = ()

    @property
    def any_set(self) -> bool:
        return self.sound or self.gpio is not None or bool(self.command)
