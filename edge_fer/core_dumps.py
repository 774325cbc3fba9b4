"""Keeps pictures of the driver out of core dumps."""

import resource
from contextlib import suppress
from pathlib import Path


def keep_memory_out_of_core_dumps() -> None:
    """Turns core dumps off for this process, and for every program that it starts afterwards."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, hard_limit))
    # Linux ignores that limit when it pipes dumps to a program such as Ubuntu's apport. An empty
    # filter leaves all of the process's data out of them. See core(5).
    with suppress(OSError):  # Other systems have no such filter.
        Path("/proc/self/coredump_filter").write_text("0")
