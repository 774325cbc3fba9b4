"""The part that the sound and the command share: each warning runs a program."""

import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence

from edge_fer.outputs.output import Output
from edge_fer.outputs.warnings.messages import WarningMessage, WarningStart, WarningStop
from edge_fer.process import ChildProcess

HUNG_S = 5.0
_POLL_S = 0.05


class ProgramOutput(Output[WarningMessage]):
    """The base of outputs that run a program for each warning, one program at a time.

    A different warning or a stop ends the running program. A repeat of the same warning waits for
    it.
    """

    accepts = (WarningStart, WarningStop)
    fix: str  # the next step when the program fails

    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__()
        self._arguments = arguments
        self._child: ChildProcess | None = None
        self._warning: WarningStart | None = None
        self._repeat_waits = False
        self._started_s = 0.0

    @abstractmethod
    def start(self, warning: WarningStart) -> None:
        """Starts the program for this warning. A subclass does so by calling `run`."""

    def run(self, stdin: bytes, environment: Mapping[str, str] | None = None) -> None:
        self._started_s = time.monotonic()
        try:
            self._child = ChildProcess(self._arguments, stdin=stdin, environment=environment)
        except (OSError, ValueError) as error:
            self.report(f"cannot be started ({getattr(error, 'strerror', error)})")

    def report(self, what: str) -> None:
        self.fault = f"{self._arguments[0]} {what}; {self.fix}"

    def handle(self, message: WarningMessage) -> None:
        self._check_child()
        self._repeat_waits = self.busy and message == self._warning
        if not self._repeat_waits:
            self.close()
            if isinstance(message, WarningStart):
                self._warning = message
                self.start(message)

    def poll(self) -> float | None:
        self._check_child()
        if self._repeat_waits and not self.busy and self._warning is not None:
            self.handle(self._warning)
        return _POLL_S if self.busy else None

    @property
    def busy(self) -> bool:
        return self._child is not None

    def close(self) -> None:
        if self._child is not None:
            self._child.end()
        self._child = None

    def _check_child(self) -> None:
        if self._child is None:
            return
        code = self._child.poll()
        if code is None and time.monotonic() - self._started_s < HUNG_S:
            return
        if code is None:
            self.report(f"did not finish in {HUNG_S:g} s")
        elif code:
            self.report(f"failed ({self._child.complaint()})")
        else:
            self.fault = None
        self.close()
