"""How long a new process takes to give its first event from a file, and its memory then."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import edge_fer
from edge_fer.bench.machine import peak_mb
from edge_fer.errors import EdgeFerError

_COMMAND = (sys.executable, "-m", "edge_fer")
# `python -m` imports from its working folder first. From this one, it finds this copy of edge-fer.
_FOLDER = Path(edge_fer.__file__).parent.parent
_MEMORY_S = 5.0


def time_start(run_flags: Sequence[str]) -> dict[str, float | None]:
    """Paths among the flags must be absolute."""
    began_s = time.perf_counter()
    subprocess.run([*_COMMAND, "--help"], capture_output=True, check=True, cwd=_FOLDER)
    help_s = time.perf_counter() - began_s

    began_s, command = time.perf_counter(), [*_COMMAND, "run", "--json", *run_flags]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, cwd=_FOLDER) as run:
        assert run.stdout and run.stderr
        if not run.stdout.readline():
            raise EdgeFerError(run.stderr.read().decode().strip().removeprefix("Error: "))
        first_s, peak = time.perf_counter() - began_s, None
        while run.poll() is None and time.perf_counter() - began_s < _MEMORY_S:
            peak = peak_mb(run.pid) or peak
            time.sleep(0.02)
        run.terminate()
        run.communicate()
    return {"help_s": round(help_s, 3), "first_result_s": round(first_s, 3), "peak_mb": peak}
