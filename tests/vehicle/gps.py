"""Real gpsd, fed a made-up drive by `gpsfake`."""

import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from functools import reduce
from operator import xor

from tests.support import program

# The drive's position in degrees, which gpsd gives to nine decimals.
POSITION = rb'48\.1173|11\.5166|"lat"|"lon"'


def _sentence(text):
    return f"${text}*{reduce(xor, text.encode()):02X}\r\n"


@contextmanager
def gpsd(folder, port, kmh):
    """With a `kmh` of None, the receiver has no fix."""
    log = ""
    for second in range(600):
        time = f"12{second // 60:02}{second % 60:02}.00"
        if kmh is None:
            log += _sentence(f"GPRMC,{time},V,,,,,,,040127,,,N")
            log += _sentence(f"GPGGA,{time},,,,,0,00,99.9,,,,,,")
        else:
            place = "4807.038,N,01131.000,E"
            log += _sentence(f"GPRMC,{time},A,{place},{kmh / 1.852:.3f},84.4,040127,,,A")
            log += _sentence(f"GPGGA,{time},{place},1,08,0.9,545.4,M,46.9,M,,")
    (folder / "drive.nmea").write_text(log)
    options = ["-q", "-1", "-c", "0.1", "-P", str(port), folder / "drive.nmea"]
    sockets = tempfile.TemporaryDirectory()  # A socket's path must be short.
    fake = subprocess.Popen(
        [program("/usr/bin/python3"), program("gpsfake"), *options],
        env={"PATH": f"{os.environ['PATH']}:/usr/sbin", "TMPDIR": sockets.name},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        os.killpg(fake.pid, signal.SIGTERM)  # gpsd then frees its shared memory.
        fake.kill()
        fake.wait()
        sockets.cleanup()
