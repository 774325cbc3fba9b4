"""What every source of speed offers."""

import re

from edge_fer.errors import EdgeFerError

MAX_KMH = 400.0


class SpeedError(EdgeFerError):
    """A live source has failed. Opening it again may help."""


class SpeedSource:
    """A source of the vehicle's speed. This base class is used when none is set."""

    name: str | None = None  # in health
    failed = False  # whether it has had to be opened again

    def kmh_at(self, offset_s: float) -> float | None:
        """The speed at this time into the trip, or None if it is unknown. It never blocks."""
        return None

    @property
    def fault(self) -> str | None:
        """Why there is no speed now, and the next step."""
        return None

    def close(self) -> None:
        """Releases what it holds."""


NO_SPEED = SpeedSource()


def parse_kmh(text: str) -> float:
    """Reads a speed in km/h. Its ValueError does not quote the text, which could be a position."""
    number = re.fullmatch(
        r"\+?([0-9]*[.,]?[0-9]+(?:e[-+]?[0-9]{1,2})?)\s*(?:km/?h|kph)?", text.strip().lower()
    )
    if number is None or (kmh := float(number[1].replace(",", "."))) > MAX_KMH:
        raise ValueError(f"the speed is not a number of km/h from 0 to {MAX_KMH:.0f}")
    return kmh
