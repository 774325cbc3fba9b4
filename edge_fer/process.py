"""A program that the service runs, and can end together with whatever that program started."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

_KEPT_COMPLAINT_BYTES = 300
_GRACE_S = 0.03  # short enough that the next warning still starts within 100 ms


class ChildProcess:
    """A running program, with the processes that it started."""

    def __init__(
        self,
        arguments: Sequence[str],
        *,
        stdin: bytes = b"",
        stdout: int = subprocess.DEVNULL,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """Starts a program without a shell. `stdin` must fit in a pipe. `environment` is added."""
        self._process = subprocess.Popen(
            arguments,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=subprocess.PIPE,
            env={**os.environ, **(environment or {})},
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stderr
        self.stdout = self._process.stdout
        self._stderr = self._process.stderr
        self._complaints = b""
        os.set_blocking(self._stderr.fileno(), False)
        with suppress(BrokenPipeError), self._process.stdin as pipe:  # It need not read its input.
            pipe.write(stdin)

    def poll(self) -> int | None:
        """Its exit code, or None while it runs. Call it often: it also empties standard error."""
        code = self._process.poll()
        written = self._stderr.read(65536) or b""
        self._complaints = (self._complaints + written)[-_KEPT_COMPLAINT_BYTES:]
        return code

    def complaint(self) -> str:
        """The last line that it wrote to standard error, or else its exit code."""
        code = self.poll()
        lines = self._complaints.decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else f"exit code {code}"

    def end(self) -> None:
        if self._process.poll() is None:
            self._signal_group(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_S)
            self._signal_group(signal.SIGKILL)
            self._process.wait()
        self._stderr.close()
        if self.stdout is not None:
            self.stdout.close()

    def _signal_group(self, signal_number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal_number)
