"""A crash must not write a picture of the driver to the disk."""

import os
import resource
import signal
from pathlib import Path

import pytest

from tests.support import EDGE_FER, Service, program, require, wait_for

COLOUR_BGR = b"\x17\x93\xd5"
SOURCE = (
    "gst:videotestsrc is-live=true pattern=ball background-color=0xffd59317 "
    "! video/x-raw,format=BGRx,width=640,height=480"
)


def has_ended(pid):
    status = Path(f"/proc/{pid}/status")
    return not status.exists() or "zombie" in status.read_text()


@pytest.mark.parametrize("protected", [True, False])
def test_no_dump_of_the_service_or_of_gstreamer_holds_a_frame(tmp_path, protected):
    """The unprotected case shows that the search would find a frame."""
    program("gst-launch-1.0")
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    require(pattern.startswith("core"), "needs core dumps to be written to the working folder")
    allow_dumps = ["sh", "-c", f'ulimit -c unlimited && cd "{tmp_path}" && exec "$@"', "sh"]
    arguments = ("--source", SOURCE, "--state-dir", tmp_path / "state")
    service = Service(*arguments, start=(*allow_dumps, *EDGE_FER, "run", "--json"))
    try:
        service.next(status="cannot_see")  # Frames have arrived, and are too plain to hold a face.
        own = service.process.pid
        tasks = Path(f"/proc/{own}/task").iterdir()
        (gstreamer,) = (int(p) for task in tasks for p in (task / "children").read_text().split())
        os.kill(own, signal.SIGSTOP)  # Or it would start another pipeline.
        for pid in (gstreamer, own) if protected else (gstreamer,):
            assert resource.prlimit(pid, resource.RLIMIT_CORE)[0] == 0
            # A system that pipes dumps to a crash reporter ignores the limit.
            resource.prlimit(pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
            if not protected:
                Path(f"/proc/{pid}/coredump_filter").write_text("0x33")  # Linux's default
            os.kill(pid, signal.SIGABRT)
            os.kill(pid, signal.SIGCONT)
            wait_for(lambda pid=pid: has_ended(pid) and list(tmp_path.glob("core*")))
            (path,) = tmp_path.glob("core*")
            dump = path.read_bytes()
            path.unlink()
            rows = (COLOUR_BGR * 640, (COLOUR_BGR + b"\xff") * 640)
            assert any(row in dump for row in rows) != protected
    finally:
        service.end(kill=True)
