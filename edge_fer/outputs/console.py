"""Shows each event on standard output."""

import os
import sys

import msgspec

from edge_fer.events.record import Record
from edge_fer.events.words import readable_line
from edge_fer.outputs.output import Output


def write_line(descriptor: int, line: bytes) -> None:
    """Writes without buffering: a thread blocked in `print` would stop Python from exiting."""
    rest = line + b"\n"
    while rest:
        rest = rest[os.write(descriptor, rest) :]


class Console(Output[Record]):
    """The output that prints each event, as readable text or as JSON."""

    name = "console"
    accepts = (Record,)

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self.write_error: OSError | None = None  # the last one, unless the reader simply left

    def handle(self, message: Record) -> None:
        if self._as_json:
            line = msgspec.json.encode(message)
        else:
            line = readable_line(message).encode(sys.stdout.encoding, "backslashreplace")
        try:
            write_line(sys.stdout.fileno(), line)
            self.fault = None
        except OSError as error:
            self.fault = (
                f"cannot write to standard output ({error.strerror}); events are still stored, "
                "and `edge-fer events` lists them"
            )
            if not isinstance(error, BrokenPipeError):
                self.write_error = error
