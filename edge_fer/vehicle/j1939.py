"""Prints a truck's speed from its J1939 bus, as a command for `vehicle.speed`. It sends nothing.

python -m edge_fer.vehicle.j1939 can0
"""

import socket
import struct
import sys
from collections.abc import Iterator

_FRAME = struct.Struct("=IB3x8s")  # SocketCAN's can_frame: id, length, data
# PGN 65265, cruise control and vehicle speed. The priority and the source address vary.
_ID, _ID_MASK = 65265 << 8, 0x3FFFF << 8
_MAX_VALID = 0xFAFF  # Above it are "error" and "not available".


def speeds_kmh(bus: socket.socket) -> Iterator[float]:
    while frame := bus.recv(_FRAME.size):
        can_id, length, data = _FRAME.unpack(frame)
        wheel_speed = int.from_bytes(data[1:3], "little")
        if can_id & _ID_MASK == _ID and length >= 3 and wheel_speed <= _MAX_VALID:
            yield wheel_speed / 256


def main(interface: str) -> None:
    with socket.socket(socket.AF_CAN, socket.SOCK_RAW, socket.CAN_RAW) as bus:
        # The kernel then drops the thousand other frames that a second brings.
        bus.setsockopt(socket.SOL_CAN_RAW, socket.CAN_RAW_FILTER, struct.pack("=II", _ID, _ID_MASK))
        bus.bind((interface,))
        for kmh in speeds_kmh(bus):
            print(f"{kmh:.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "can0")
