"""The service's latest frame and its verdict on the mount, kept only while somebody asks."""

import threading
import time
from typing import NamedTuple

from edge_fer.arrays import Image
from edge_fer.driver.monitor import Monitor, Snapshot
from edge_fer.driver.mount.check import SAMPLE_GAP_S, MountCheck, Verdict
from edge_fer.driver.mount.verdict import MAX_GAP_S
from edge_fer.sources.camera import CameraSettings

NO_PICTURE = Verdict("bad", ("No picture from the camera: check its cable and power.",))
_LINGER_S = 5.0  # The check goes on for this long after the last question.
_FIRST_FRAME_S = 0.5


class Latest(NamedTuple):
    """The newest frame, with the monitor's state after it."""

    image: Image
    snapshot: Snapshot
    monotonic_s: float

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.monotonic_s


class MountWatch:
    """Runs the mount check on a thread of its own, for the preview and `doctor` alike."""

    def __init__(self, monitor: Monitor, camera: CameraSettings) -> None:
        self._monitor = monitor
        self._camera = camera
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._has_frame, self._closed = threading.Event(), threading.Event()
        self._started_s = self._asked_s = 0.0
        self._latest: Latest | None = None
        self._verdict = Verdict()

    def offer(self, image: Image) -> None:
        """Takes a frame, after the monitor's step. It only keeps a reference, so it is quick."""
        if self._thread is not None:
            self._latest = Latest(image, self._monitor.snapshot(), time.monotonic())
            self._has_frame.set()

    def ask(self) -> tuple[Latest | None, Verdict]:
        """Returns the latest frame and the verdict. The first call starts the check.

        Call it from any thread but the frame loop's.
        """
        with self._lock:
            self._asked_s = time.monotonic()
            if self._thread is None and not self._closed.is_set():
                self._started_s, self._latest = self._asked_s, None
                self._has_frame.clear()
                self._thread = threading.Thread(target=self._run, name="mount", daemon=True)
                self._thread.start()
        self._has_frame.wait(max(self._started_s + _FIRST_FRAME_S - time.monotonic(), 0))
        latest = self._latest
        waited_s = time.monotonic() - self._started_s if latest is None else latest.age_s
        return latest, NO_PICTURE if waited_s > MAX_GAP_S else self._verdict

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            thread = self._thread
        if thread is not None:
            thread.join(MAX_GAP_S)

    def _run(self) -> None:
        try:
            seat = self._monitor.recognizer.seat
            check = MountCheck(seat, self._camera.turn, self._camera.mirror)
            while not self._closed.is_set() and time.monotonic() < self._asked_s + _LINGER_S:
                began_s = time.monotonic()
                if (latest := self._latest) is not None:
                    check.step(latest.image, latest.snapshot)
                    self._verdict = check.verdict if latest.age_s < MAX_GAP_S else Verdict()
                # It rests for as long as it worked, so that it takes half a core at most.
                self._closed.wait(max(time.monotonic() - began_s, SAMPLE_GAP_S / 2))
        finally:
            with self._lock:
                self._thread, self._latest, self._verdict = None, None, Verdict()
