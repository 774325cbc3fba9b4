"""Learns how one person's face scores at rest, and judges their expressions against that.

A stern resting face is then not anger all day, and a mild expression on a calm face is found.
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


def relative_to_rest(scores: Floats, resting: Floats, neutral: int, trust: float = 1.0) -> Floats:
    """`scores` corrected by the same person's `resting` scores. `neutral` is that label's index."""
    log_odds = np.log((resting + _TINY) / (resting[neutral] + _TINY))
    lowered = (_STRENGTH * (log_odds + _RESTING_MARGIN)).clip(-_MAX_RAISED, _MAX_LOWERED)
    lowered[neutral] = 0
    weighted = scores * np.exp(-trust * lowered)
    return weighted / weighted.sum()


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

    def learn(self, time_s: float, logits: Floats, seen: Sequence[bool]) -> None:
        if time_s < self._sample_due_s or not any(seen):
            return
        self._sample_due_s = time_s + _SAMPLE_GAP_S
        scores = self._vote.scores(logits, seen)
        calm = scores[self._neutral] - np.delete(scores, self._neutral).max()
        self._samples.append(_Sample(logits, seen, calm))
        if time_s >= self._estimate_due_s:
            # The longer the memory, the more an estimate costs and the less it changes.
            self._estimate_due_s = time_s + min(len(self._samples) / 10, 10)
            self._estimate()

    def scores(self, logits: Floats, seen: Sequence[bool]) -> Floats:
        """The vote's scores, corrected by what has been learned."""
        scores = self._vote.scores(logits, seen)
        usable = [now and known for now, known in zip(seen, self._known, strict=False)]
        if not self._trust or not any(usable):
            return scores
        resting = self._vote.scores(self._logits, usable)
        return relative_to_rest(scores, resting, self._neutral, self._trust)

    def _estimate(self) -> None:
        calmest = sorted(self._samples, key=lambda sample: -sample.calm)
        neutral_count = sum(sample.calm > 0 for sample in calmest)
        resting = calmest[: max(neutral_count, math.ceil(len(calmest) * _RESTING_SHARE))]
        logits = np.array([sample.logits for sample in resting])
        seen = np.array([sample.seen for sample in resting])
        self._known = [bool(voter.any()) for voter in seen.T]
        self._logits = np.zeros_like(logits[0])
        for voter in np.flatnonzero(self._known):
            self._logits[voter] = np.median(logits[seen[:, voter], voter], axis=0)
        trust = np.interp(len(calmest), _OTHER_TRUST_SAMPLES, (0, 1))
        if 2 * neutral_count > len(resting):
            trust = np.interp(neutral_count, _NEUTRAL_TRUST_SAMPLES, (0, 1))
        self._trust = float(trust)
