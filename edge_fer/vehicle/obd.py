"""Speed from an ELM327 OBD-II adapter on a serial port."""

import re
import time
from collections.abc import Generator
from typing import Any

from edge_fer.vehicle.live import SILENCE_S, WAIT_S, Readings
from edge_fer.vehicle.speed import SpeedError

# Reset; no echo, line feeds or headers; find the vehicle's protocol.
_SETUP = ("ATZ", "ATE0", "ATL0", "ATH0", "ATSP0")
_ASK_SPEED = "010D"
_SPEED_REPLY = re.compile(r"^ *41 ?0D ?([0-9A-F]{2})", re.MULTILINE)
_OUT_OF_RANGE = 0xFF
_PROMPT = b">"
_MAX_REPLY_BYTES = 4096
# After this many replies without a speed the adapter is reset, at ever longer intervals.
_MAX_MISSES = 5


def speed_in(reply: str) -> float | None:
    """Returns the highest speed that any control unit gave, since a low one could mute warnings."""
    speeds = {int(digits, 16) for digits in _SPEED_REPLY.findall(reply)} - {_OUT_OF_RANGE}
    return float(max(speeds)) if speeds else None


def _ask(port: Any, request: str) -> Generator[None, None, str]:
    """Yields while it waits, since a search for the protocol takes seconds. Returns the reply."""
    port.reset_input_buffer()
    port.write(f"{request}\r".encode())
    reply, until_s = b"", time.monotonic() + SILENCE_S
    while not reply.endswith(_PROMPT):
        if time.monotonic() > until_s:
            raise SpeedError(
                f"the OBD adapter on {port.name} does not answer; check its plug, and "
                "vehicle.obd_baud"
            )
        reply = reply[-_MAX_REPLY_BYTES:] + port.read_until(_PROMPT, _MAX_REPLY_BYTES)
        yield None
    return reply[:-1].replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", "replace")


def read_obd(device: str, baud: int) -> Readings:
    try:
        import serial
    except ImportError as error:
        raise SpeedError(
            "an OBD adapter needs pyserial; run `pip install '.[obd]'` in the checkout"
        ) from error
    try:
        with serial.Serial(device, baud, timeout=WAIT_S, write_timeout=1, exclusive=True) as port:
            for request in _SETUP:
                yield from _ask(port, request)
            yield from _poll_speed(port)
    except OSError as error:
        raise SpeedError(
            f"cannot use the OBD adapter on {device} ({error.strerror or error}); check its plug, "
            "and that this user is in the dialout group"
        ) from error


def _poll_speed(port: Any) -> Readings:
    misses = 0
    while misses < _MAX_MISSES:
        reply = yield from _ask(port, _ASK_SPEED)
        if (kmh := speed_in(reply)) is not None:
            misses = 0
            yield kmh
        else:
            misses += 1
            said = " ".join(reply.split())[-40:]
            yield f"the OBD adapter says {said!r} and no speed; check that the ignition is on"
        time.sleep(WAIT_S)
