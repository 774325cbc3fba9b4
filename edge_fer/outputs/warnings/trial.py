"""Tries a warning output outside the service, for `doctor`."""

import time
from collections.abc import Iterable
from contextlib import closing

from edge_fer.outputs.output import Output
from edge_fer.outputs.warnings.messages import WarningMessage, WarningStart


def try_output(output: Output[WarningMessage], warnings: Iterable[WarningStart]) -> str | None:
    """Opens the output, gives each warning in full, and closes it. Returns its fault, if any."""

    def finish() -> None:
        while (wait_s := output.poll()) is not None and output.busy:
            time.sleep(max(wait_s, 0))

    with closing(output):
        finish()
        for warning in warnings:
            output.handle(warning)
            finish()
    return output.fault
