"""Stands in for gpiod 2, on a chip whose lines are named GPIO0 to GPIO27.

A chip is a plain file. Each electrical level that is set is appended to it as `LINE=LEVEL`. As on
a Pi, one holder has it at a time, and a line keeps its level when that holder dies.
"""

import errno
import fcntl
import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from gpiod.line import Direction, Value


@dataclass
class LineSettings:
    direction: Direction = Direction.AS_IS
    active_low: bool = False
    output_value: Value = Value.INACTIVE


def Chip(path):
    Path(path).stat()
    return nullcontext(
        SimpleNamespace(
            get_info=lambda: SimpleNamespace(num_lines=28),
            get_line_info=lambda offset: SimpleNamespace(name=f"GPIO{offset}"),
        )
    )


class _Request:
    def __init__(self, path, config, consumer=None):
        self._config = config
        self._chip = os.open(path, os.O_WRONLY | os.O_APPEND)
        try:
            fcntl.flock(self._chip, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self.release()
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY)) from None
        for offset, settings in config.items():
            assert settings.direction == Direction.OUTPUT
            self.set_value(offset, settings.output_value)

    def set_value(self, line, value):
        os.write(self._chip, f"{line}={value.value ^ self._config[line].active_low}\n".encode())

    def release(self):
        os.close(self._chip)


request_lines = _Request
