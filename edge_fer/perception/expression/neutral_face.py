"""Learns the driver's neutral face, for a bundle that compares each frame with it."""

import math
from collections import deque

import numpy as np

from edge_fer.arrays import Image
from edge_fer.perception.face.shape import Shape

_READY_SAMPLES = 5
_SAMPLES = 120
# In eye distances: lips together, and no smile.
_RESTING_GAP = 0.08
_RESTING_WIDTH = 0.98


class NeutralFace:
    """The median of resting frames, so a passing frown leaves no trace in it."""

    def __init__(self) -> None:
        self._samples: deque[Image] = deque(maxlen=_SAMPLES)
        self._due_s = -math.inf
        self.pixels: Image | None = None

    def learn(self, time_s: float, shape: Shape, pixels: Image) -> None:
        if (
            time_s < self._due_s
            or shape.lip_gap > _RESTING_GAP
            or shape.mouth_width > _RESTING_WIDTH
        ):
            return
        self._samples.append(pixels)
        # Quickly at first, then over about ten minutes.
        self._due_s = time_s + min(0.1 * len(self._samples), 5.0)
        if len(self._samples) >= _READY_SAMPLES:
            self.pixels = np.median(np.array(self._samples), axis=0).astype(np.uint8)
