"""Smooths the scores over time, so that an event means a settled change and not a flicker."""

import math

import numpy as np

from edge_fer.arrays import Floats
from edge_fer.driver.baseline import Baseline
from edge_fer.driver.settings import DriverSettings
from edge_fer.driver.timeline import Settled
from edge_fer.events.kinds import EmotionEvent
from edge_fer.perception.expression.labels import NEUTRAL, UNKNOWN
from edge_fer.perception.recognizer import Reading

_SMOOTHING_S = 0.25
# A label stays until its score falls to this share of what it took to get in.
_RELEASE = 0.6
# Holds, as multiples of the setting. Talking and squinting pass through every other label.
_HOLDS = {NEUTRAL: 1.0, "happiness": 1.0, UNKNOWN: 4.0}
_OTHER_HOLD = 2.0
_WITH_CLOSED_EYES = 0.8


class Expression:
    def __init__(self, settings: DriverSettings, labels: tuple[str, ...]) -> None:
        self._settings = settings
        self._labels = labels
        self._baseline = Baseline(labels)
        self._settled: Settled[str | None] = Settled(None)
        self._scores: Floats | None = None
        self._last_s = 0.0

    @property
    def label(self) -> str | None:
        return self._settled.value

    def update(
        self, time_s: float, reading: Reading, asleep: bool, may_be_yawn: bool
    ) -> EmotionEvent | None:
        scores = self._smoothed(time_s, reading)
        # The mouth alone can show an expression, and so can two eyes. One eye cannot.
        too_little = "mouth" in reading.hidden and len(reading.hidden) > 1
        previous = self._settled.value
        seen = UNKNOWN if too_little else self._supported(scores)
        # Closed eyes read as neutral or as mildly sad, and sleep is neither.
        if reading.eyes_look_closed and (seen == NEUTRAL or max(scores) < _WITH_CLOSED_EYES):
            if not asleep:
                self._settled.update(time_s, previous, 0.0)
                return None
            seen = UNKNOWN
        hold_s = self._settings.emotion_hold_s * (1 if asleep else _HOLDS.get(seen, _OTHER_HOLD))
        if may_be_yawn and seen not in (NEUTRAL, "happiness"):
            hold_s = math.inf
        if not self._settled.update(time_s, seen, hold_s):
            return None
        by_label = dict(zip(self._labels, scores, strict=True))
        confidence = by_label.get(seen, max(scores))
        return EmotionEvent(time_s, self._settled.began_s, seen, previous, confidence, by_label)

    def _smoothed(self, time_s: float, reading: Reading) -> list[float]:
        scores = self._baseline.corrected(time_s, np.array([*reading.scores.values()]))
        if self._scores is not None:
            scores += (self._scores - scores) * math.exp((self._last_s - time_s) / _SMOOTHING_S)
        self._scores, self._last_s = scores, time_s
        return scores.tolist()

    def _supported(self, scores: list[float]) -> str:
        best, now = max(scores), self._settled.value
        if best >= self._settings.min_confidence:
            leader = self._labels[scores.index(best)]
            # Between two labels that share the vote, the one already given keeps it.
            if now not in self._labels or best > 1.3 * scores[self._labels.index(now)]:
                return leader
        if now in self._labels and (
            scores[self._labels.index(now)] >= _RELEASE * self._settings.min_confidence
        ):
            return now
        return UNKNOWN

    def forget_recent(self) -> None:
        """Drops what the last frames showed, and keeps the label that was given."""
        self._scores = None
        self._settled.reset(self._settled.value)

    def interrupt(self) -> None:
        self._scores = None
        self._settled.reset(None)
