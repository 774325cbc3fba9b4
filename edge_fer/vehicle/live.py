"""A live source of speed, read on its own thread and reopened when it fails."""

import logging
import math
import os
import select
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

from edge_fer.vehicle.speed import SpeedError, SpeedSource

log = logging.getLogger(__name__)

STALE_S = 3.0  # gpsd gives one reading a second.
SILENCE_S = 15.0  # A source that says nothing for this long is opened again.
WAIT_S = 0.2
_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 10.0
_MAX_LINE_BYTES = 65536

# A reader yields km/h, or words on why it has none, or None after `WAIT_S` with nothing to say.
# It raises SpeedError when it must be opened again.
Readings = Generator[float | str | None, None, None]


def lines_from(descriptor: int) -> Iterator[bytes | None]:
    """Yields each line, and None at least every `WAIT_S`. Raises TimeoutError after `SILENCE_S`."""
    rest, heard_s = b"", time.monotonic()
    while time.monotonic() - heard_s < SILENCE_S:
        lines: list[bytes] = []
        if select.select([descriptor], [], [], WAIT_S)[0]:
            if not (data := os.read(descriptor, _MAX_LINE_BYTES)):
                return
            *lines, rest = (rest[-_MAX_LINE_BYTES:] + data).replace(b"\r", b"\n").split(b"\n")
        if lines:
            heard_s = time.monotonic()
        yield from filter(bytes.strip, lines)
        yield None
    raise TimeoutError(f"silent for {SILENCE_S:g} s")


class LiveSpeed(SpeedSource):
    """A live source of speed. It gives the latest reading, unless that is too old."""

    def __init__(self, name: str, read: Callable[[], Readings]) -> None:
        self.name = name
        self._read = read
        self._started_s = time.monotonic()
        self._latest = (0.0, -math.inf)  # km/h, and when it came
        self._problem: str | None = None
        self._logged: str | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="speed", daemon=True)
        self._thread.start()

    def kmh_at(self, offset_s: float) -> float | None:
        kmh, read_s = self._latest
        return kmh if time.monotonic() - read_s < STALE_S else None

    @property
    def fault(self) -> str | None:
        now_s = time.monotonic()
        if now_s - self._latest[1] < STALE_S:
            return None
        if self._problem is None and now_s - self._started_s >= STALE_S:
            return f"{self.name} gives no speed; check its device, and vehicle.speed"
        return self._problem

    def close(self) -> None:
        self._closed.set()
        self._thread.join(3 * WAIT_S)

    def _run(self) -> None:
        retry_s = _FIRST_RETRY_S
        while True:
            opened_s = time.monotonic()
            try:
                self._follow()
            except SpeedError as error:
                self._problem = str(error)
            except Exception as error:  # Serial drivers raise anything.
                self._problem = f"{self.name} failed ({error!r}); check its device"
            self.failed = True
            self._log_fault()
            worked = self._latest[1] >= opened_s
            retry_s = _FIRST_RETRY_S if worked else min(2 * retry_s, _LAST_RETRY_S)
            if self._closed.wait(retry_s):
                return

    def _follow(self) -> None:
        with closing(self._read()) as readings:
            for reading in readings:
                if self._closed.is_set():
                    return
                if isinstance(reading, str):
                    self._problem = reading
                elif reading is not None:
                    self._latest = (round(reading, 1), time.monotonic())
                    self._problem = self._logged = None
                self._log_fault()

    def _log_fault(self) -> None:
        """Once for each time that the speed is lost."""
        if self._logged is None and not self._closed.is_set() and (fault := self.fault):
            self._logged = fault
            log.warning("%s", fault)
