"""Our pipeline beside the `mediapipe` package and the plain recipe, on the same frames."""

import lzma
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.bench.timer import Timing
from edge_fer.driver.monitor import Monitor
from edge_fer.perception.expression.bundle import SHIPPED_BUNDLE, Int8Model
from edge_fer.perception.expression.manifest import read_manifest
from edge_fer.perception.face.package import PackageLandmarks, open_face_mesh
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.window import to_rgb
from edge_fer.runtime import MODELS_DIR, load_interpreter
from edge_fer.sources.frame import Frame

# The active-regions paper's CNN in int8, with weights of no meaning: they do not change its cost.
PLAIN_CNN = MODELS_DIR / "plain_cnn.tflite.xz"
_ROUNDS = 3
_BATCH = 30

Step = Callable[[Image, float], Any]


def _plain_recipe() -> Step:
    landmarks = PackageLandmarks(Seat(), most_faces=1)
    content = lzma.decompress(PLAIN_CNN.read_bytes())
    models = [
        Int8Model(voter, load_interpreter(content))
        for voter in read_manifest(SHIPPED_BUNDLE).voters
    ]

    def step(image: Image, time_s: float) -> None:
        if face := landmarks.track(image, time_s):
            for model in models:
                model.run(model.voter.input.pixels(face))

    return step


def _package_alone() -> Step:
    mesh = open_face_mesh(stills=False, faces=1)
    mesh.process(np.zeros((8, 8, 3), np.uint8))  # It loads its networks on first use.
    return lambda image_rgb, time_s: mesh.process(image_rgb)


def _fitted(image: Image, width: int, height: int) -> Image:
    """As large as fits, on black."""
    scale = min(width / image.shape[1], height / image.shape[0])
    sized = cv2.resize(image, None, fx=scale, fy=scale)[:height, :width]
    below, beside = height - sized.shape[0], width - sized.shape[1]
    left = beside // 2
    return cv2.copyMakeBorder(sized, 0, below, left, beside - left, cv2.BORDER_CONSTANT)


def _emptier(frames: Sequence[Frame], monitor: Monitor) -> Callable[[Image], Image]:
    """Paints over wherever the face goes."""
    painted = np.zeros(frames[0].image.shape[:2], bool)
    for time_s, image in frames:
        if face := monitor.recognizer.landmarks.track(image, time_s):
            x, y, width, height = face.box_xywh
            painted[y : y + height, x : x + width] = True
    keep = np.where(painted, 0, 255).astype(np.uint8)
    return lambda image: cv2.bitwise_and(image, image, mask=keep)


def compare(frames: Sequence[Frame], new_monitor: Callable[[], Monitor]) -> dict[str, Any]:
    """Times each contender. They take turns, so that a change in the machine's load affects all."""

    def ours() -> Step:
        return new_monitor().step

    contenders: dict[str, tuple[Callable[[], Step], Callable[[Image], Image]]] = {
        "pipeline": (ours, np.copy),
        "pipeline_640x480": (ours, lambda image: _fitted(image, 640, 480)),
        "pipeline_1920x1080": (ours, lambda image: _fitted(image, 1920, 1080)),
        "pipeline_empty_seat": (ours, _emptier(frames, new_monitor())),
    }
    if find_spec("mediapipe"):
        contenders["mediapipe"] = (_package_alone, to_rgb)  # Its colour conversion is not counted.
        contenders["plain_recipe"] = (_plain_recipe, np.copy)

    def prepared(prepare: Callable[[Image], Image]) -> Iterator[Frame]:
        """A batch ahead, so that preparing does not empty the caches before every step."""
        for start in range(0, len(frames), _BATCH):
            yield from [Frame(t, prepare(image)) for t, image in frames[start : start + _BATCH]]

    timings = {name: Timing() for name in contenders}
    for _ in range(_ROUNDS):
        for name, (new_step, prepare) in contenders.items():
            timings[name].add(new_step(), prepared(prepare))
    return {name: timing.result() for name, timing in timings.items()}
