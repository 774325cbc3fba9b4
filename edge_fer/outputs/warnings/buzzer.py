"""Warnings on a GPIO line, for a buzzer or a lamp."""

import subprocess
import sys
import time
from collections import deque

from edge_fer.outputs.output import Output
from edge_fer.outputs.warnings import gpio
from edge_fer.outputs.warnings.messages import WarningMessage, WarningStart, WarningStop
from edge_fer.outputs.warnings.settings import WarningSettings

_RETRY_S = 10.0


class _Guard:
    """A waiting shell that switches the line off if this process dies without `cancel`.

    A line can keep its level after its holder is killed. The shell's `read` fails when the kernel
    closes our end of the pipe, however this process ends.
    """

    def __init__(self, line: str, active_low: bool) -> None:
        switch_off = [sys.executable, "-m", gpio.__name__, line, *["active-low"] * active_low]
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _ || exec "$@"', "edge-fer-buzzer-guard", *switch_off],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # It must outlive a closed terminal.
        )

    def cancel(self) -> None:
        self._shell.communicate(b"\n")


class Buzzer(Output[WarningMessage]):
    """The output that switches a GPIO line in the rhythm of each warning."""

    name = "gpio"
    accepts = (WarningStart, WarningStop)

    def __init__(self, line: str, active_low: bool) -> None:
        super().__init__()
        self._wiring = (line, active_low)
        self._line: gpio.Line | None = None
        self._guard: _Guard | None = None
        self._switchings: deque[tuple[float, bool]] = deque()  # when, and whether to on

    def handle(self, message: WarningMessage) -> None:
        time_s = time.monotonic()
        self._switchings.clear()
        if isinstance(message, WarningStop):
            self._switchings.append((time_s, False))
            return
        for _, on_s, off_s in message.level.beeps:
            self._switchings += [(time_s, True), (time_s + on_s, False)]
            time_s += on_s + off_s

    def poll(self) -> float | None:
        try:
            if self._line is None:
                self._line = gpio.Line(*self._wiring)
                self._guard = self._guard or _Guard(*self._wiring)
            while self._switchings and self._switchings[0][0] <= time.monotonic():
                self._line.set(self._switchings.popleft()[1])
        except gpio.GpioError as error:
            self.fault = str(error)
            self._release()
            return _RETRY_S
        self.fault = None
        return self._switchings[0][0] - time.monotonic() if self._switchings else None

    @property
    def busy(self) -> bool:
        return bool(self._switchings)

    def close(self) -> None:
        if self._line is not None:
            self._line.set(False)
        self._release()
        if self._guard is not None:
            self._guard.cancel()

    def _release(self) -> None:
        self._switchings.clear()
        if self._line is not None:
            self._line.close()
        self._line = None


def from_settings(settings: WarningSettings) -> Buzzer | None:
    if settings.gpio is None:
        return None
    # A bare number is a Raspberry Pi's BCM number.
    line = f"GPIO{settings.gpio}" if str(settings.gpio).isdecimal() else str(settings.gpio)
    return Buzzer(line, settings.gpio_active_low)
