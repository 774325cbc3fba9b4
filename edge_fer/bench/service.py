"""The service as a whole: its start, its memory, and its share of a core on a live camera."""

import itertools
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from edge_fer.arrays import Image
from edge_fer.errors import EdgeFerError
from edge_fer.service.daemon import Daemon
from edge_fer.service.settings import Settings
from edge_fer.sources.camera import Camera
from edge_fer.sources.frame import Frame
from edge_fer.sources.live import LiveSource

_COMMAND = (sys.executable, "-m", "edge_fer")
_LIVE_S = 3.0
_MEMORY_S = 5.0


def time_start(run_flags: Sequence[str]) -> dict[str, float | None]:
    """From starting a new process to its first event, and the most memory that it then holds."""
    began_s = time.perf_counter()
    subprocess.run([*_COMMAND, "--help"], capture_output=True, check=True)
    help_s = time.perf_counter() - began_s

    began_s = time.perf_counter()
    command = [*_COMMAND, "run", "--json", *run_flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert run.stdout and run.stderr
        if not run.stdout.readline():
            raise EdgeFerError(run.stderr.read().decode().strip().removeprefix("Error: "))
        first_s = time.perf_counter() - began_s
        # Not getrusage: there a child starts with its parent's peak.
        status, peak_mb = Path(f"/proc/{run.pid}/status"), None
        while run.poll() is None and time.perf_counter() - began_s < _MEMORY_S:
            if status.exists() and (peak := re.search(r"VmHWM:\s*(\d+)", status.read_text())):
                peak_mb = round(int(peak[1]) * 1024 / 1e6, 1)
            time.sleep(0.02)
        run.terminate()
        run.communicate()
    return {"help_s": round(help_s, 3), "first_result_s": round(first_s, 3), "peak_mb": peak_mb}


class PlayedCamera:
    """Plays frames to and fro in real time, as a camera would give them."""

    def __init__(self, frames: Sequence[Frame], fps: float) -> None:
        length_s = frames[-1].time_s - frames[0].time_s
        skip = max(round((len(frames) - 1) / length_s / fps), 1) if length_s else 1
        images = [frame.image for frame in frames[::skip]]
        self._images = itertools.cycle(images + images[-2:0:-1])
        self._period_s = 1 / fps
        self._due_s = time.monotonic()

    def grab(self) -> None:
        self._due_s += self._period_s
        time.sleep(max(self._due_s - time.monotonic(), 0))

    def retrieve(self) -> Image:
        return next(self._images)

    def interrupt(self) -> None:
        """It never hangs."""

    def close(self) -> None:
        """It holds nothing."""


def time_live(settings: Settings, open_camera: Callable[[], Camera]) -> dict[str, float]:
    """The whole service, store and all, from its first frame on."""
    daemon = Daemon(settings, replay=False)
    marks: list[tuple[float, float]] = []
    daemon.on_frame = lambda frame: marks.append((time.monotonic(), time.process_time()))
    timer = threading.Timer(_LIVE_S + 1, daemon.stop)
    timer.daemon = True
    timer.start()
    daemon.watch(LiveSource(open_camera, settings.camera.fps))
    if len(marks) < 2:
        return {"fps": 0.0, "core_share": 0.0}
    (began_s, first_cpu_s), (ended_s, last_cpu_s) = marks[0], marks[-1]
    return {
        "fps": round((len(marks) - 1) / (ended_s - began_s), 1),
        "core_share": round((last_cpu_s - first_cpu_s) / (ended_s - began_s), 4),
    }
