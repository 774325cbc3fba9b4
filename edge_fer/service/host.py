"""What the service asks of the machine: its identity, clock, temperature and systemd."""

import ctypes
import hashlib
import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path

ROOT = Path("/")
_TIME_ERROR = 5  # adjtimex(2): the clock is not synchronised
_adjtimex = getattr(ctypes.CDLL(None), "adjtimex", None)


def _read(path: Path) -> str:
    try:
        return path.read_text().strip("\0\n ")
    except (OSError, UnicodeError):
        return ""


def _identities() -> Iterator[str]:
    """The best first. Clones of one SD card share their machine id and name, but not these."""
    yield _read(ROOT / "sys/firmware/devicetree/base/serial-number").strip("0")
    for device in sorted(ROOT.glob("sys/class/net/*/device")):
        removable = "usb" in str(device.resolve())
        if _read(device.parent / "addr_assign_type") == "0" and not removable:  # burnt in
            yield _read(device.parent / "address")
    yield _read(ROOT / "etc/machine-id")
    yield socket.gethostname()


def default_device() -> str:
    identity = next(filter(None, _identities()))
    return "fer-" + hashlib.sha256(f"edge-fer {identity}".encode()).hexdigest()[:12]


def clock_is_synced() -> bool:
    """Whether the clock has been set. A board without a battery clock boots with the wrong time."""
    if (ROOT / "run/systemd/timesync/synchronized").exists():
        return True
    # chrony and ntpd tell only the kernel. All zeros asks, and sets nothing.
    return _adjtimex is not None and 0 <= _adjtimex(ctypes.create_string_buffer(512)) < _TIME_ERROR


def days_ago(days: float | None) -> datetime | None:
    """Returns the time that many days ago, or None if `days` is None or the clock is not set."""
    if days is None or not clock_is_synced():
        return None
    return datetime.now(timezone.utc) - timedelta(days=days)


def temperature_c() -> float | None:
    text = _read(ROOT / "sys/class/thermal/thermal_zone0/temp")
    return int(text) / 1000 if text else None


def under_systemd() -> bool:
    return "NOTIFY_SOCKET" in os.environ


def notify_systemd(message: str) -> None:
    if not under_systemd():
        return
    address = os.environ["NOTIFY_SOCKET"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
        sender.setblocking(False)
        sender.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)
