"""Runs one output on its own thread, so that a slow output delays nothing else."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from edge_fer.outputs.output import Output

log = logging.getLogger(__name__)

STUCK_S = 5.0


class OutputWorker:
    """An output's queue and thread. Past `capacity` messages, the oldest are dropped."""

    def __init__(self, output: Output[Any], capacity: int | None) -> None:
        self.output = output
        self._queue: deque[object] = deque(maxlen=capacity)
        self._working_since_s: float | None = None
        self._exception: str | None = None
        self._logged: str | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=output.name, daemon=True)
        self._thread.start()

    def offer(self, message: object) -> None:
        """Queues a message for the output. It never blocks."""
        if isinstance(message, self.output.accepts):
            self._queue.append(message)
            self.output.wakeup.set()

    @property
    def caught_up(self) -> bool:
        return not self._queue and self._working_since_s is None

    @property
    def fault(self) -> str | None:
        since_s = self._working_since_s
        if since_s is not None and time.monotonic() - since_s > STUCK_S:
            return f"the {self.output.name} output is blocked; check what it writes to"
        return self._exception or self.output.fault

    def stop(self) -> None:
        """Asks the thread to finish its queue and close the output."""
        self._stopping = True
        self.output.wakeup.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(max(timeout_s, 0))

    def _run(self) -> None:
        while True:
            stopping = self._stopping  # Read first, so that no last message is missed.
            while self._queue:
                self._working_since_s = time.monotonic()
                self._exception = None
                self._call(self.output.handle, self._queue.popleft())
            self._working_since_s = time.monotonic()
            wait_s = self._call(self.output.close if stopping else self.output.poll)
            self._working_since_s = None
            self._log_new_fault()
            if stopping:
                return
            self.output.wakeup.wait(wait_s)
            self.output.wakeup.clear()

    def _call(self, method: Callable[..., Any], *arguments: object) -> Any:
        try:
            return method(*arguments)
        except Exception as error:
            self._exception = f"the {self.output.name} output failed ({error!r}); restart edge-fer"
            return None

    def _log_new_fault(self) -> None:
        fault = self.fault
        if fault is not None and fault != self._logged:
            log.warning("%s", fault)
        self._logged = fault
