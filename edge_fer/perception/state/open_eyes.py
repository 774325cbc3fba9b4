"""Learns how one person's open eyes read, and judges closure against that."""

import math
from collections import deque

from edge_fer.perception.state.reader import CLOSED_ABOVE, Eye, probability

_SAMPLE_GAP_S = 0.19
_MEMORY_SAMPLES = 1500  # five minutes
# Eyes teach only when they have stayed open for this long, so that a sleeper teaches nothing.
_STEADY_S = 0.6
_FULL_TRUST_SAMPLES = 10
# The usual level is that of the more open quarter of the samples, so heavy lids do not lower it.
_QUANTILE = 0.25
# The line between open and closed is a logit. For a still picture it is 0. A driver's eyes are open
# nearly all the time, so in a stream it starts higher. It rises further if that is needed to stay
# midway between this person's open eyes and the usual logit of closed ones.
_FIRST_LINE, _HIGHEST_LINE = 3.0, 4.5
_CLOSED_LOGIT = 9.0


class OpenEyes:
    """A baseline of one person's open eyes, against which closure is judged.

    Narrow eyes, or eyes behind glasses, need a higher score to count as closed than wide, clear
    ones.
    """

    def __init__(self) -> None:
        self._logits: deque[float] = deque(maxlen=_MEMORY_SAMPLES)
        self._openings: deque[float] = deque(maxlen=_MEMORY_SAMPLES)
        self._sample_due_s = self._estimate_due_s = -math.inf
        self._line = _FIRST_LINE
        self.opening: float | None = None  # this person's usual one, once it is known

    def judged(self, eyes: Eye, time_s: float) -> Eye:
        """Learns from these eyes, and returns them with their closure judged for this person."""
        logit = math.log(eyes.closed / (1 - eyes.closed))
        closed = probability(logit - self._line)
        if closed > CLOSED_ABOVE or self._sample_due_s == -math.inf:
            self._sample_due_s = time_s + _STEADY_S
        elif time_s >= self._sample_due_s:
            self._sample_due_s = time_s + _SAMPLE_GAP_S
            self._logits.append(logit)
            self._openings.append(eyes.opening)
            if time_s >= self._estimate_due_s:
                self._estimate(time_s)
        return Eye(closed, *eyes[1:])

    def _estimate(self, time_s: float) -> None:
        count = len(self._logits)
        self._estimate_due_s = time_s + count / 100  # A longer memory changes more slowly.
        place, trust = int(count * _QUANTILE), min(count / _FULL_TRUST_SAMPLES, 1.0)
        midway = (sorted(self._logits)[place] + _CLOSED_LOGIT) / 2
        line = min(max(midway, _FIRST_LINE), _HIGHEST_LINE)
        self._line = _FIRST_LINE + trust * (line - _FIRST_LINE)
        if trust == 1:
            self.opening = sorted(self._openings, reverse=True)[place]
