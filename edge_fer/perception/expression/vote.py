"""Turns the voters' logits into one probability for each label."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from edge_fer.arrays import Floats
from edge_fer.perception.expression.manifest import Manifest, VoteRule

_TIE_BREAKS = {
    "majority": "left_eye",
    "majority-right-eye": "right_eye",
    "majority-mouth": "mouth",
}


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


class Vote:
    def __init__(self, manifest: Manifest, rule: VoteRule | None = None) -> None:
        self.rule = rule or manifest.vote
        # Each voter carries its part of the bias, so that all of them together carry the whole.
        self._bias = np.array(manifest.calibration.bias) / math.sqrt(len(manifest.voters))
        self._temperature = manifest.calibration.temperature
        names = [voter.name for voter in manifest.voters]
        tie_break = _TIE_BREAKS.get(self.rule)
        self._tie_break = names.index(tie_break) if tie_break in names else 0

    def choices(self, logits: Floats) -> list[int]:
        """Each voter's own label. `logits` is (voters, labels)."""
        return (logits + self._bias).argmax(axis=1).tolist()

    def scores(self, logits: Floats, seen: Sequence[bool]) -> Floats:
        """Only voters whose region is `seen` count. With none, all labels are about as likely."""
        count = sum(seen)
        if count == 0:
            return softmax(logits.mean(axis=0) / 100)
        if self.rule != "sum":
            return self._majority(logits, seen)
        # Voters see one face, so n of them know less than n times what one does.
        summed = np.dot(seen, logits + self._bias) / math.sqrt(count)
        return softmax(summed / self._temperature)

    def _majority(self, logits: Floats, seen: Sequence[bool]) -> Floats:
        """The mean scores of the voters that won, so that their label is the best one."""
        choices = {i: choice for i, choice in enumerate(self.choices(logits)) if seen[i]}
        winner, votes = Counter(choices.values()).most_common(1)[0]
        if votes == 1:
            winner = choices.get(self._tie_break, winner)
        winners = [i for i, choice in choices.items() if choice == winner]
        return softmax((logits[winners] + self._bias) / self._temperature).mean(axis=0)
