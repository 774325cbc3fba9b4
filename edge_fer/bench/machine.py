"""What Linux says about this processor, and about a process's memory."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path

# Each of these multiplies and adds four pairs of int8 numbers, or more, in one instruction.
_INT8_INSTRUCTIONS = {
    "avx512_vnni": "AVX-512 VNNI",
    "avx_vnni": "AVX-VNNI",
    "amx_int8": "AMX",
    "asimddp": "Arm dot product",
    "i8mm": "Arm I8MM",
}


def read_cpuinfo() -> str:
    with suppress(OSError):
        return Path("/proc/cpuinfo").read_text()
    return ""


def hardware(cpuinfo: str) -> str:
    names = re.findall(r"^(?:Model|model name)\s*: (.*)", cpuinfo, re.MULTILINE)
    return f"{(names or [platform.processor()])[-1]}, {platform.machine()}, {os.cpu_count()} cores"


def int8_instructions(cpuinfo: str) -> list[str]:
    """The int8 networks run several times faster with any of these. A Pi 4 has none."""
    words = set(cpuinfo.split())
    return [name for flag, name in _INT8_INSTRUCTIONS.items() if flag in words]


def peak_mb(pid: int) -> float | None:
    """The most memory that a process has held. getrusage would count its parent's peak too."""
    with suppress(OSError):
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return round(int(peak[1]) * 1024 / 1e6, 1)
    return None
