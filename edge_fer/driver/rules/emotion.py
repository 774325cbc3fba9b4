"""Smooths expression scores over time, so that an event means a settled change, not a flicker."""

import math
from typing import NamedTuple

from edge_fer.driver import thresholds
from edge_fer.driver.filters import Debouncer
from edge_fer.driver.moment import Moment
from edge_fer.perception.expression.labels import NEUTRAL, UNKNOWN

_EVERYDAY = (NEUTRAL, "happiness")


class EmotionChange(NamedTuple):
    """A change of the debounced expression, from which the policy makes an `emotion` event."""

    since_s: float
    emotion: str
    previous: str | None
    confidence: float
    scores: dict[str, float]


class Emotion:
    """The debounced expression of one person."""

    def __init__(self, settings: thresholds.DriverSettings) -> None:
        self._settings = settings
        self._label: Debouncer[str | None] = Debouncer(None)
        self._scores: dict[str, float] = {}
        self._last_s = -math.inf
        self._yawned_s = -math.inf

    @property
    def label(self) -> str | None:
        return self._label.value

    def change(self, now: Moment) -> EmotionChange | None:
        seen, time_s, previous = now.observation, now.time_s, self.label
        if "yawn" in now.alerts:
            self._yawned_s = time_s
        after_yawn = time_s - self._yawned_s < thresholds.YAWN_AFTERMATH_S and not now.asleep
        if seen.expression is None or after_yawn:
            self._restart(previous)
            return None
        scores = self._smoothed(time_s, seen.expression.scores)
        # The mouth alone can show an expression, and so can two eyes. One eye cannot.
        too_little = seen.mouth is None and not (seen.left_eye and seen.right_eye)
        label, best = UNKNOWN if too_little else self._supported(scores), max(scores.values())
        # Closed eyes read as neutral or as mildly sad, and sleep is neither.
        if seen.looks_closed and (
            label == NEUTRAL or best < thresholds.CONFIDENCE_WITH_CLOSED_EYES
        ):
            if not now.asleep:
                self._label.update(time_s, previous, 0.0)
                return None
            label = UNKNOWN
        if not self._label.update(time_s, label, self._hold_s(now, label)):
            return None
        return EmotionChange(self._label.began_s, label, previous, scores.get(label, best), scores)

    def forget(self) -> None:
        """Clears the current emotion, because the driver has gone out of view."""
        self._restart(None)

    def _restart(self, label: str | None) -> None:
        self._scores = {}
        self._label.reset(label)

    def _hold_s(self, now: Moment, label: str) -> float:
        hold_s, mouth = self._settings.emotion_hold_s, now.observation.mouth
        if label in _EVERYDAY or (now.asleep and self.label in (NEUTRAL, None)):
            return hold_s
        # The start of a yawn looks like surprise or anger, so those wait until it is clearly none.
        is_open = mouth and mouth.opening > thresholds.YAWN_OPEN_SHARE * self._settings.yawn_gap
        if is_open and not now.asleep:
            return max(hold_s, self._settings.yawn_s * (2 if now.yawning else 0.75))
        return hold_s * (thresholds.UNKNOWN_HOLDS if label == UNKNOWN else thresholds.RARE_HOLDS)

    def _smoothed(self, time_s: float, scores: dict[str, float]) -> dict[str, float]:
        kept = math.exp((self._last_s - time_s) / thresholds.EMOTION_SMOOTHING_S)
        before = self._scores or scores
        self._scores = {label: new + (before[label] - new) * kept for label, new in scores.items()}
        self._last_s = time_s
        return self._scores

    def _supported(self, scores: dict[str, float]) -> str:
        leader = max(scores, key=scores.__getitem__)
        label, needed = self.label or UNKNOWN, self._settings.min_confidence
        own = scores.get(label, 0.0)
        if scores[leader] >= needed and scores[leader] > thresholds.EMOTION_LEAD * own:
            return leader
        return label if own >= thresholds.EMOTION_RELEASE_SHARE * needed else UNKNOWN
