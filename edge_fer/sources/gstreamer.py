"""Any GStreamer pipeline as a camera. It runs in gst-launch-1.0: pip's OpenCV has no GStreamer."""

import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.errors import EdgeFerError, SettingsError
from edge_fer.sources.camera import CameraError, CameraSettings

# Both are shorter than LiveSource's limits, so that the user sees GStreamer's own error.
_FIRST_FRAME_S, _FRAME_S = 10.0, 2.5
_STOP_S = 2.0
_KEPT_OUTPUT_BYTES = 16_384
_PARSE_ERROR = re.compile("(?:erroneous pipeline|pipeline could not be constructed): (.*)")
# In order of preference. NVIDIA's camera element prints the first, which names the true cause.
_RUN_ERRORS = (
    re.compile(r"Error generated\. .*?, \w+: ?\d+ (.*)"),
    re.compile("streaming stopped, reason (not-negotiated)"),
    re.compile(r"ERROR: from element (?:\S*/)?(.*)"),
    re.compile("(.*(?:ERROR|Error).*)"),
)


class Pipeline:
    """One run of gst-launch-1.0, which writes its frames to a pipe."""

    def __init__(
        self, description: str, size: tuple[int, int], advice: str, wrapper: Sequence[str] = ()
    ) -> None:
        """`description` ends in an element that can give BGRx at `size`, a width and a height.

        `advice` is the next step in an error message. `wrapper` is a command to start it with.
        """
        if shutil.which("gst-launch-1.0") is None:
            raise SettingsError(
                "gst-launch-1.0 is not installed; run `sudo apt install gstreamer1.0-tools`"
            )
        width, height = size
        self._advice = advice
        self._frame = np.empty((height, width, 4), np.uint8)  # BGRx rows are never padded.
        self._output = b""
        self._wait_s = _FIRST_FRAME_S
        self._kill_timer = threading.Timer(_STOP_S, self._kill)
        self._kill_timer.daemon = True
        self._stop_begun = threading.Lock()
        # Frames get a pipe of their own, because elements print text on standard output.
        reading, writing = os.pipe()
        self._frames = os.fdopen(reading, "rb")
        caps = f"video/x-raw,format=BGRx,width={width},height={height}"
        elements = shlex.split(f"{description} ! {caps} ! fdsink fd={writing} sync=false")
        try:
            self._process = subprocess.Popen(
                [*wrapper, "gst-launch-1.0", "-q", *elements],
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[writing],
                env={**os.environ, "LANGUAGE": "en"},  # Its errors are recognised by their words.
                # Ctrl+C must not reach it too: a second SIGINT ends it without its clean-up.
                start_new_session=True,
            )
        finally:
            os.close(writing)
        assert self._process.stdout is not None
        self._messages = self._process.stdout
        os.set_blocking(self._messages.fileno(), False)
        self._poller = select.poll()
        for pipe in (self._frames, self._messages):
            self._poller.register(pipe, select.POLLIN)

    @property
    def output(self) -> str:
        """The last of what it has printed."""
        return self._output.decode(errors="replace")

    def grab(self) -> None:
        if not self._frame_is_coming(self._wait_s):
            raise self._error(f"no frame came for {self._wait_s:g} s")
        if self._frames.readinto(self._frame.data) < self._frame.nbytes:
            raise self._error("the stream ended")
        self._wait_s = _FRAME_S

    def retrieve(self) -> Image:
        return cv2.cvtColor(self._frame, cv2.COLOR_BGRA2BGR)

    def interrupt(self) -> float:
        """SIGINT lets the elements release the camera. It is killed only if that takes too long."""
        if self._stop_begun.acquire(blocking=False):
            self._process.send_signal(signal.SIGINT)
            self._kill_timer.start()
        return _STOP_S

    def close(self) -> None:
        if self._frames.closed:
            return
        self.interrupt()
        # It cannot stop while it is blocked writing a frame, so read to the end.
        while self._frame_is_coming(2 * _STOP_S) and self._frames.read1(65536):
            pass
        self._process.wait()
        self._kill_timer.cancel()
        self._frames.close()
        self._messages.close()

    def _frame_is_coming(self, timeout_s: float) -> bool:
        """Collects what it prints until the frames' pipe has data or has been closed."""
        until_s = time.monotonic() + timeout_s
        while (left_s := until_s - time.monotonic()) > 0:
            ready = dict(self._poller.poll(1000 * left_s))
            if self._messages.fileno() in ready:
                printed = self._messages.read(65536)
                self._output = (self._output + (printed or b""))[-_KEPT_OUTPUT_BYTES:]
                if printed == b"":
                    self._poller.unregister(self._messages)
            if self._frames.fileno() in ready:
                return True
        return False

    def _kill(self) -> None:
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _error(self, symptom: str) -> EdgeFerError:
        if mistake := _PARSE_ERROR.search(self.output):
            return SettingsError(
                f"GStreamer cannot build the pipeline ({mistake[1].rstrip('.')}); check "
                "camera.source, which must end without a sink, and that `gst-inspect-1.0` lists "
                "each of its elements"
            )
        found = next(filter(None, (pattern.search(self.output) for pattern in _RUN_ERRORS)), None)
        cause = found[1].strip().rstrip(".")[:300] if found else symptom
        if cause == "not-negotiated":
            cause = "an element cannot give the format, size or rate that the next one asks for"
        return CameraError(f"GStreamer stopped ({cause}); {self._advice}")


def open_users_pipeline(head: str, settings: CameraSettings) -> Pipeline:
    # Square pixels, so that a picture of another shape gets borders and is not squeezed. No
    # videorate is added to drop frames early: it aborts on a stream that states no frame rate.
    return Pipeline(
        f"{head} ! videoscale ! video/x-raw,pixel-aspect-ratio=1/1 ! videoconvert",
        (settings.width, settings.height),
        "check the pipeline in camera.source, and the device, file or server that it names",
    )
