"""One GPIO output line, through libgpiod 2. Run as a program, it switches a line off.

python -m edge_fer.outputs.warnings.gpio LINE [active-low]
"""

import sys
from pathlib import Path
from typing import Any

from edge_fer.errors import EdgeFerError

DEVICES = Path("/dev")


class GpioError(EdgeFerError):
    """The line cannot be found, taken or set."""


class Line:
    """An output line, held until it is closed. It starts switched off."""

    def __init__(self, name: str, active_low: bool) -> None:
        """`name` is the line's name, such as GPIO17 or PQ.06, or CHIP:NUMBER, as gpiochip0:17."""
        try:
            import gpiod
            from gpiod.line import Direction, Value
        except ImportError as error:  # Debian 12's own package is version 1, and has no `line`.
            raise GpioError(
                "warnings.gpio needs gpiod 2; run `pip install '.[gpio]'` in the checkout"
            ) from error
        self._name = name
        self._values = {True: Value.ACTIVE, False: Value.INACTIVE}
        settings = gpiod.LineSettings(
            direction=Direction.OUTPUT, active_low=active_low, output_value=Value.INACTIVE
        )
        try:
            chip, self._offset = _find(gpiod, name)
            self._request = gpiod.request_lines(chip, {self._offset: settings}, consumer="edge-fer")
        except PermissionError as error:
            raise GpioError(
                f"no permission to use the GPIO line {name}; add this user to the gpio group"
            ) from error
        except (OSError, ValueError) as error:
            raise GpioError(
                f"cannot take the GPIO line {name} ({error}); see `gpioinfo` for its name, and "
                "stop any other program that holds it"
            ) from error

    def set(self, on: bool) -> None:
        try:
            self._request.set_value(self._offset, self._values[on])
        except OSError as error:
            raise GpioError(
                f"cannot set the GPIO line {self._name} ({error}); check its device"
            ) from error

    def close(self) -> None:
        self._request.release()


def _find(gpiod: Any, name: str) -> tuple[str, int]:
    """Names are safer than numbers: a chip's number differs between boards and kernels."""
    chip_name, _, number = name.rpartition(":")
    if chip_name and number.isdecimal():
        return str(DEVICES / chip_name), int(number)
    for path in sorted(DEVICES.glob("gpiochip*")):
        with gpiod.Chip(str(path)) as chip:
            for offset in range(chip.get_info().num_lines):
                if chip.get_line_info(offset).name == name:
                    return str(path), offset
    raise GpioError(f"there is no GPIO line named {name}; set warnings.gpio to one from `gpioinfo`")


if __name__ == "__main__":
    Line(sys.argv[1], active_low=sys.argv[2:] == ["active-low"]).close()
