"""The whole service as a vehicle runs it: capture, decoding, the pipeline and the event store."""

import itertools
import multiprocessing
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import cv2
from msgspec.structs import replace

from edge_fer.arrays import Image
from edge_fer.bench.machine import peak_mb
from edge_fer.core_dumps import keep_memory_out_of_core_dumps
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.tracker import Tracker
from edge_fer.service.daemon import Daemon
from edge_fer.service.settings import Settings
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.choose import camera_opener
from edge_fer.sources.frame import Frame
from edge_fer.sources.live import LiveSource

_LIVE_S = 3.0
_LONGEST_S = 15.0  # A camera may take a while to give its first frame.
_JPEG_QUALITY = 85  # about what a USB camera sends


class PlayedCamera:
    """A stand-in for a USB camera. It plays JPEG frames in real time, forwards and backwards."""

    def __init__(self, jpegs: Sequence[Image], fps: float) -> None:
        self._jpegs = itertools.cycle([*jpegs, *jpegs[-2:0:-1]])
        self._counter = itertools.count()
        self._period_s = 1 / fps
        self._due_s = time.monotonic()

    def grab(self) -> None:
        self._due_s += self._period_s
        time.sleep(max(self._due_s - time.monotonic(), 0))

    def retrieve(self) -> Image:
        image = cv2.imdecode(next(self._jpegs), cv2.IMREAD_COLOR)
        assert image is not None
        # A sensor makes every frame differ. Otherwise a held frame would count as a frozen camera.
        image[0, 0, 0] = next(self._counter) % 256
        return image

    def interrupt(self) -> None:
        """Does nothing, because this camera never hangs."""

    def close(self) -> None:
        """Does nothing, because this camera holds nothing open."""


def as_jpegs(frames: Sequence[Frame], fps: float) -> list[Image]:
    """Enough frames for a live run, from among those that show a face if there are any."""
    tracker, quality = Tracker(Seat()), (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY)
    with_face = (image for time_s, image in frames if tracker.track(image, time_s))
    played = list(itertools.islice(with_face, round(_LIVE_S * fps))) or [frames[0].image]
    return [cv2.imencode(".jpg", image, quality)[1] for image in played]


def time_live(settings: Settings, fps: float, jpegs: Sequence[Image]) -> dict[str, float | None]:
    """On the real camera if the source is one, and else on the JPEGs.

    It runs in a new process, so that the CPU and the memory are the service's own.
    """
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, keep_memory_out_of_core_dumps) as child:
        return child.submit(_watch, settings, fps, jpegs).result()


def _watch(settings: Settings, fps: float, jpegs: Sequence[Image]) -> dict[str, float | None]:
    camera = replace(settings.camera, fps=fps)
    open_camera = None if camera.source is None else camera_opener(camera)
    if open_camera is None:  # The JPEGs are upright already.
        camera, open_camera = CameraSettings(fps=fps), partial(PlayedCamera, jpegs, fps)
    daemon = Daemon(replace(settings, camera=camera), replay=False)
    marks: list[tuple[float, float]] = []
    faces: list[bool] = []

    def mark(frame: Frame) -> None:
        marks.append((time.monotonic(), time.process_time()))
        faces.append(daemon.monitor.snapshot().face is not None)
        if marks[-1][0] - marks[0][0] >= _LIVE_S:
            daemon.stop()

    daemon.on_frame = mark
    timer = threading.Timer(_LONGEST_S, daemon.stop)
    timer.daemon = True
    timer.start()
    daemon.watch(LiveSource(open_camera, fps))
    if len(marks) < 2:
        return {"fps": 0.0, "core_share": 0.0, "face_share": 0.0, "peak_mb": None}
    (began_s, first_cpu_s), (ended_s, last_cpu_s) = marks[0], marks[-1]
    return {
        "fps": round((len(marks) - 1) / (ended_s - began_s), 1),
        "core_share": round((last_cpu_s - first_cpu_s) / (ended_s - began_s), 4),
        "face_share": round(sum(faces) / len(faces), 2),
        "peak_mb": peak_mb(os.getpid()),
    }
