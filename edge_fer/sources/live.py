"""A live camera that always hands over its newest frame, and is reopened when it fails."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import cv2

from edge_fer.arrays import Image
from edge_fer.errors import EdgeFerError
from edge_fer.sources.camera import Camera, CameraError
from edge_fer.sources.frame import Frame

log = logging.getLogger(__name__)

LOST_S = 3.0
_WAIT_S = 0.2
_FIRST_FRAME_S = 4.5
_OPENING_S = 12.0
_CLOSING_S = 0.5
_FIRST_RETRY_S = 0.5
_LAST_RETRY_S = 10.0
# A thread that hangs inside a driver cannot be ended, so past a few only a restart frees them.
_MAX_HUNG = 3
# In the dark, a camera's noise reduction can leave no noise. Limited-range video's black is 16.
_BLACK_LEVEL = 20


def _is_frozen(image: Image, last: Image | None) -> bool:
    """A working sensor has noise, so two equal frames mean a frozen one, unless both are black."""
    if last is None or image.shape != last.shape:
        return False
    row = len(image) // 2
    equal = image[row].tobytes() == last[row].tobytes() and cv2.norm(image, last, cv2.NORM_INF) == 0
    # The mean, because a camera may print the date on its picture or have a hot pixel.
    return equal and max(cv2.mean(image)[:3]) > _BLACK_LEVEL


class _Reader(threading.Thread):
    """One opening of the camera, read until it fails or is given up."""

    def __init__(
        self, open_camera: Callable[[], Camera], fps: float, deliver: Callable[[Frame], None]
    ) -> None:
        super().__init__(name="camera", daemon=True)
        self._open_camera = open_camera
        self._period_s = 1 / fps
        self._deliver = deliver
        self._camera: Camera | None = None
        self._given_up = False
        self.error: EdgeFerError | None = None
        self.frames = 0
        self.deadline_s = time.monotonic() + _OPENING_S

    def run(self) -> None:
        try:
            self._camera = self._open_camera()
            self._read(self._camera)
        except EdgeFerError as error:
            self.error = type(error)(str(error))  # Its traceback would keep the last frame alive.
        except Exception as error:  # Drivers raise anything.
            self.error = CameraError(f"the camera failed ({error!r}); check its cable and power")
        # The error is set first, so that it is reported even if closing is slow or hangs.
        if self._camera is not None:
            with suppress(Exception):
                self._camera.close()

    def _read(self, camera: Camera) -> None:
        last, due_s = None, 0.0
        while not self._given_up:
            camera.grab()
            now_s = time.monotonic()
            # Accept a frame up to a quarter of a period early, or jitter would halve the rate.
            if now_s < due_s - self._period_s / 4 or self._given_up:
                continue
            due_s = max(due_s, now_s - self._period_s / 2) + self._period_s
            image = camera.retrieve()
            if not _is_frozen(image, last):
                last = image
                self.frames += 1
                self.deadline_s = now_s + LOST_S
                self._deliver(Frame(now_s, image))

    def give_up(self) -> float:
        """Returns the most seconds that the camera needs to stop cleanly."""
        self._given_up = True
        if self._camera is None or not self.is_alive():
            return 0.0
        return self._camera.interrupt() or 0.0


class LiveSource:
    """A camera's frames. It is opened at the first read, and again whenever it fails."""

    def __init__(self, open_camera: Callable[[], Camera], fps: float) -> None:
        self._open_camera = open_camera
        self._fps = fps
        self._arrived = threading.Condition()
        self._newest: Frame | None = None
        self._reader: _Reader | None = None
        self._hung: list[_Reader] = []
        self._retry_s = _FIRST_RETRY_S
        self._reopen_s = 0.0
        self._lost_at_s = time.monotonic() + _FIRST_FRAME_S
        self._logged = ""
        self.restarts = 0
        self.dropped = 0  # frames that a newer one replaced before they were taken

    def wait_for_first_frame(self) -> None:
        """Waits for a frame. If the camera fails, this raises the error and does not retry."""
        while True:
            failure = self._supervise()
            with self._arrived:
                if self._arrived.wait_for(lambda: self._newest, 0 if failure else _WAIT_S):
                    return
            if failure is not None:
                raise failure

    def next_frame(self, timeout_s: float = _WAIT_S) -> Frame | None:
        failure = self._supervise()
        if failure is not None and str(failure) != self._logged:
            self._logged = str(failure)
            log.warning("%s", failure)
        with self._arrived:
            self._arrived.wait_for(lambda: self._newest, timeout_s)
            frame, self._newest = self._newest, None
        if frame is not None:
            self._lost_at_s = frame.time_s + LOST_S
        return frame

    def __iter__(self) -> Iterator[Frame]:
        """Frames until the camera fails, which raises."""
        self.wait_for_first_frame()
        while (frame := self.next_frame()) or not self.lost:
            if frame is not None:
                yield frame
        raise CameraError("the camera stopped, or repeats one frame; check its cable and power")

    @property
    def lost(self) -> bool:
        return time.monotonic() >= self._lost_at_s

    def close(self) -> None:
        if self._reader is not None:
            self._reader.join(self._reader.give_up() + _CLOSING_S)

    def _deliver(self, frame: Frame) -> None:
        with self._arrived:
            self.dropped += self._newest is not None
            self._newest = frame
            self._arrived.notify()

    def _supervise(self) -> CameraError | None:
        """Starts a reader when one is due. Returns the cause if the last one has just failed."""
        now_s, reader = time.monotonic(), self._reader
        if reader is None:
            if now_s >= self._reopen_s:
                self._reader = _Reader(self._open_camera, self._fps, self._deliver)
                self._reader.start()
        elif not reader.is_alive() or now_s > reader.deadline_s:
            return self._retire(reader, now_s)
        return None

    def _retire(self, reader: _Reader, now_s: float) -> CameraError:
        error = reader.error or CameraError(
            "the camera hangs or repeats one frame; check its cable and power"
        )
        stopping_s = reader.give_up()
        self._reader = None
        self._hung = [thread for thread in (*self._hung, reader) if thread.is_alive()]
        if not isinstance(error, CameraError):  # such as a missing library
            raise error
        if len(self._hung) > _MAX_HUNG:
            raise CameraError("the camera's kernel driver hangs at every try; restart the service")
        if reader.frames > 1:
            self._retry_s, self._logged = _FIRST_RETRY_S, ""
        self._lost_at_s = now_s
        self.restarts += 1
        self._reopen_s = now_s + stopping_s + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
        return error
