"""The store's thread: it commits each record, and only then passes it on to the outputs."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

import msgspec

from edge_fer.events.health import Health
from edge_fer.events.record import Record
from edge_fer.events.state import TripState
from edge_fer.service import host, notes
from edge_fer.service.progress import Progress
from edge_fer.service.trip import closing_records
from edge_fer.store.database import HEALTH
from edge_fer.store.ending import ENDING, Ending
from edge_fer.store.outbox import Outbox
from edge_fer.store.retention import EXPIRE_EVERY_S

CHECKPOINT_S = 20.0
_STALLED_S = 20.0


class Recorder:
    """The queue of records to store, and the thread that stores them."""

    def __init__(
        self,
        outbox: Outbox,
        progress: Progress,
        *,
        publish: bool,
        capacity: int | None,
        max_days: float | None,
        health_s: float,
        measure_health: Callable[[TripState], Health],
        pass_on: Callable[[object], None],
    ) -> None:
        """`publish` marks records as waiting for a broker. Past `capacity`, they are dropped."""
        self._outbox = outbox
        self._progress = progress
        self._publish = publish
        self._capacity = capacity
        self._max_days = max_days
        self._expiry_due_s = 0.0
        self._health_s = health_s
        self._measure_health = measure_health
        self._pass_on = pass_on
        self._queue: deque[tuple[Record, TripState]] = deque()
        self._state = TripState()
        self._stored_failing: set[str] = set()  # the parts with a fault in the stored health
        self._wakeup = threading.Event()
        self._stopping = False
        self._turned_s = time.monotonic()
        self._health_due_s = self._checkpoint_due_s = self._turned_s + health_s
        self.health: Health | None = None
        self.error: Exception | None = None  # what ended the thread
        self._thread = threading.Thread(target=self._run, name="store", daemon=True)
        self._thread.start()

    def submit(self, record: Record, state: TripState) -> None:
        """Queues a record, without blocking. `state` is the trip's state after this record."""
        if self._capacity is not None and len(self._queue) >= self._capacity:
            self._progress.events_dropped += 1
        else:
            self._queue.append((record, state))
            self._wakeup.set()

    @property
    def caught_up(self) -> bool:
        return not self._queue or self.error is not None

    @property
    def stalled(self) -> bool:
        return time.monotonic() - self._turned_s > _STALLED_S

    def stop(self, timeout_s: float) -> bool:
        """Stores what is queued, and passes on the last health. False if the disk hangs."""
        self._stopping = True
        self._wakeup.set()
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _run(self) -> None:
        try:
            while not self._stopping:
                self._turn()
                self._wakeup.wait(self._health_due_s - time.monotonic())
                self._wakeup.clear()
            self._checkpoint_due_s = self._health_due_s = 0.0
            self._turn()
        except Exception as error:  # The frame loop raises it, so that the service restarts.
            self.error = error

    def _turn(self) -> None:
        self._turned_s = now_s = time.monotonic()
        if self._queue or now_s >= self._checkpoint_due_s:
            self._store_queued()
        if now_s >= self._expiry_due_s and (before := host.days_ago(self._max_days)):
            self._expiry_due_s = now_s + EXPIRE_EVERY_S
            self._outbox.expire(before)
        if now_s >= self._health_due_s:
            self._health_due_s = now_s + self._health_s
            self._outbox.commit()  # Writes which events were sent, and retries after a fault.
            self.health = self._measure_health(self._state)
            self._pass_on(self.health)
            if set(self.health.faults) != self._stored_failing:  # `doctor` must see it soon.
                self._checkpoint([])

    def _store_queued(self) -> None:
        # They leave the queue last, so that `caught_up` means stored and passed on.
        batch = self._queue.copy()
        if batch:
            self._state = batch[-1][1]
        self._checkpoint([record for record, _ in batch])
        for record, _ in batch:
            self._pass_on(record)
        if batch and (summary := self._state.summary()):
            self._pass_on(summary)
        for _ in batch:
            self._queue.popleft()

    def _checkpoint(self, records: Sequence[Record]) -> None:
        """One transaction: these records, and the notes that a restart or `doctor` would read."""
        outbox, progress = self._outbox, self._progress
        outbox.append(records, self._publish)
        closing = closing_records(self._state, progress.offset_s)
        encoded = [msgspec.Raw(msgspec.json.encode(record)) for record in closing]
        outbox.set_note(ENDING, Ending(encoded, self._publish))
        health = self._measure_health(self._state)
        outbox.set_note(HEALTH, health)
        if progress.resting_pose is not None:
            yaw_deg, pitch_deg = (round(float(angle), 1) for angle in progress.resting_pose)
            outbox.set_note(notes.RESTING_POSE, (yaw_deg, pitch_deg))
        outbox.commit()
        self._stored_failing = set(health.faults)
        self._checkpoint_due_s = time.monotonic() + CHECKPOINT_S
