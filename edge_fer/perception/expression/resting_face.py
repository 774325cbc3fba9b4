"""Learns how one person's face scores at rest, and judges their expressions against that.

This stops a stern resting face from reading as anger all day, and helps to find a mild expression
on a calm face.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_fer.arrays import Floats
from edge_fer.perception.expression.vote import Vote

_SAMPLE_GAP_S = 0.95
_MEMORY_SAMPLES = 1200
# A face that the networks themselves call neutral is trusted as resting after a few seconds. Any
# other must first have lasted longer than an expression does. Trust grows between the two counts.
_NEUTRAL_TRUST_SAMPLES = (1, 5)
_OTHER_TRUST_SAMPLES = (90, 150)
# At least this share of the time counts as rest, so a label must fill the other three quarters
# to be discounted.
_RESTING_SHARE = 0.25
# Each label's log odds against neutral, at rest, are moved part of the way to minus the margin.
# These four were chosen on tuning parts; docs/model-card.md names them.
_RESTING_MARGIN = 4.0
_STRENGTH = 0.5
# The limits keep a clear expression visible, and a very calm face from becoming jumpy.
_MAX_LOWERED = 3.0
_MAX_RAISED = 4.0
_TINY = 1e-9


def resting_weights(resting: Floats, neutral: int, trust: float = 1.0) -> Floats:
    """A weight for each label, from a person's scores at rest. `neutral` is that label's index."""
    log_odds = np.log((resting + _TINY) / (resting[neutral] + _TINY))
    lowered = (_STRENGTH * (log_odds + _RESTING_MARGIN)).clip(-_MAX_RAISED, _MAX_LOWERED)
    lowered[neutral] = 0
    return np.exp(-trust * lowered)


def weighted(scores: Floats, weights: Floats) -> Floats:
    products = scores * weights
    return products / products.sum()


class _Sample(NamedTuple):
    logits: Floats  # (voters, labels)
    seen: Sequence[bool]
    calm: float  # neutral's score less the best other label's


class RestingFace:
    """The median logits of one person's calm moments in the last twenty minutes."""

    def __init__(self, vote: Vote, neutral: int) -> None:
        self._vote = vote
        self._neutral = neutral
        self._samples: deque[_Sample] = deque(maxlen=_MEMORY_SAMPLES)
        self._sample_due_s = self._estimate_due_s = -math.inf
        self._logits = np.empty(0)
        self._known: Sequence[bool] = ()  # the voters that were seen at rest
        self._trust = 0.0
        self._weights: dict[tuple[bool, ...], Floats] = {}  # for each set of usable voters

    def learn(self, time_s: float, logits: Floats, seen: Sequence[bool]) -> None:
        if time_s < self._sample_due_s or not any(seen):
            return
        self._sample_due_s = time_s + _SAMPLE_GAP_S
        scores = self._vote.scores(logits, seen).tolist()
        calm = scores.pop(self._neutral) - max(scores)
        self._samples.append(_Sample(logits, seen, calm))
        if time_s >= self._estimate_due_s:
            # The longer the memory, the more an estimate costs and the less it changes.
            self._estimate_due_s = time_s + min(len(self._samples) / 10, 10)
            self._estimate()

    def scores(self, logits: Floats, seen: Sequence[bool]) -> Floats:
        """The vote's scores, corrected by what has been learned."""
        scores = self._vote.scores(logits, seen)
        usable = tuple(now and known for now, known in zip(seen, self._known, strict=False))
        if not self._trust or not any(usable):
            return scores
        if usable not in self._weights:
            resting = self._vote.scores(self._logits, usable)
            self._weights[usable] = resting_weights(resting, self._neutral, self._trust)
        return weighted(scores, self._weights[usable])

    def _estimate(self) -> None:
        calmest = sorted(self._samples, key=lambda sample: -sample.calm)
        neutral_count = sum(sample.calm > 0 for sample in calmest)
        resting = calmest[: max(neutral_count, math.ceil(len(calmest) * _RESTING_SHARE))]
        logits = np.array([sample.logits for sample in resting])
        seen = np.array([sample.seen for sample in resting])
        self._known = [bool(voter.any()) for voter in seen.T]
        self._logits = np.zeros_like(logits[0])
        for voter in np.flatnonzero(self._known):
            # The median. NumPy's own takes ten times as long on so few numbers.
            ordered = np.sort(logits[seen[:, voter], voter], axis=0)
            self._logits[voter] = (
                ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]
            ) / 2
        trust = np.interp(len(calmest), _OTHER_TRUST_SAMPLES, (0, 1))
        if 2 * neutral_count > len(resting):
            trust = np.interp(neutral_count, _NEUTRAL_TRUST_SAMPLES, (0, 1))
        self._trust, self._weights = float(trust), {}
