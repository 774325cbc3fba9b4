"""Learns how this driver's face scores at rest, so that a stern face is not anger all day."""

import math
from collections import deque

import numpy as np

from edge_fer.arrays import Floats
from edge_fer.perception.expression.labels import NEUTRAL

# Nothing is corrected until the driver has been watched for longer than an expression lasts.
_FROM_S = 90
_FULL_S = 150
_MEMORY_S = 1200
# "At rest" is the calmest quarter of the time, so a label must fill the rest to be discounted.
_RESTING_QUANTILE = 0.25
# At rest each label should trail neutral by this many logits. No more than the second number is
# ever taken off, so a clear expression still shows.
_RESTING_MARGIN = 1.5
_MAX_CORRECTION = 3.0


class Baseline:
    def __init__(self, labels: tuple[str, ...]) -> None:
        self._neutral = labels.index(NEUTRAL) if NEUTRAL in labels else None
        self._leads: deque[Floats] = deque(maxlen=_MEMORY_S)  # over neutral, one a second
        self._sampled_s = -math.inf
        self._samples = 0
        self._factors: Floats | None = None

    def corrected(self, time_s: float, scores: Floats) -> Floats:
        if self._neutral is not None and time_s - self._sampled_s >= 0.99:
            self._sampled_s = time_s
            self._learn(scores, self._neutral)
        if self._factors is None:
            return scores
        weighted = scores * self._factors
        return weighted / weighted.sum()

    def _learn(self, scores: Floats, neutral: int) -> None:
        logits = np.log(scores + 1e-6)
        self._leads.append(logits - logits[neutral])
        self._samples += 1
        if self._samples > _FROM_S and self._samples % 10 == 0:
            resting = np.quantile(np.array(self._leads), _RESTING_QUANTILE, axis=0)
            correction = (resting + _RESTING_MARGIN).clip(0, _MAX_CORRECTION)
            correction[neutral] = 0
            trust = min((self._samples - _FROM_S) / (_FULL_S - _FROM_S), 1)
            self._factors = np.exp(-trust * correction)
