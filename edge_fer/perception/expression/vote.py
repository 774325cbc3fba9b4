"""Turns the voters' logits into one probability for each label, and so into an expression."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from edge_fer.arrays import Floats
from edge_fer.perception.expression.manifest import Manifest, VoteRule

_TIE_BREAKS = {
    "majority": "left_eye",
    "majority-right-eye": "right_eye",
    "majority-mouth": "mouth",
}


class Expression(Struct, frozen=True):
    """The expression that was read from one face."""

    emotion: str  # the most probable label
    scores: dict[str, float]  # label → probability
    votes: dict[str, str]  # voter → its own label


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def summed_logits(logits_by_voter: Any) -> Any:
    """Sums the voters' logits. It takes arrays on the device, and tensors in training.

    The sum is divided by √n, because n voters that see the same face are not independent.
    """
    return sum(logits_by_voter) / math.sqrt(len(logits_by_voter))


class Vote:
    """A bundle's rule for combining its voters. `logits` is always (voters, labels)."""

    def __init__(self, manifest: Manifest, rule: VoteRule | None = None) -> None:
        self.rule = rule or manifest.vote
        self._labels = manifest.labels
        self._voters = [voter.name for voter in manifest.voters]
        # Each voter carries its part of the bias, so that all of them together carry the whole.
        self._bias = np.array(manifest.calibration.bias) / math.sqrt(len(self._voters))
        self._temperature = manifest.calibration.temperature
        tie_break = _TIE_BREAKS.get(self.rule)
        self._tie_break = self._voters.index(tie_break) if tie_break in self._voters else 0

    def seen(self, hidden: Collection[str]) -> list[bool]:
        """For each voter, whether its region is in view."""
        return [name not in hidden for name in self._voters]

    def expression(self, logits: Floats, scores: Floats) -> Expression:
        labels, choices = self._labels, self.choices(logits)
        return Expression(
            labels[scores.argmax()],
            dict(zip(labels, scores.tolist(), strict=True)),
            {name: labels[choice] for name, choice in zip(self._voters, choices, strict=True)},
        )

    def choices(self, logits: Floats) -> list[int]:
        """The index of each voter's own label."""
        return (logits + self._bias).argmax(axis=1).tolist()

    def scores(self, logits: Floats, seen: Sequence[bool]) -> Floats:
        """Returns each label's probability, from the voters whose region is `seen`.

        If no region is seen, all labels are about equally likely.
        """
        if not any(seen):
            return softmax(logits.mean(axis=0) / 100)
        if self.rule != "sum":
            return self._majority(logits, seen)
        rows = list(itertools.compress(logits + self._bias, seen))
        return softmax(summed_logits(rows) / self._temperature)

    def _majority(self, logits: Floats, seen: Sequence[bool]) -> Floats:
        """The mean scores of the voters that won, so that their label is the best one."""
        choices = {i: choice for i, choice in enumerate(self.choices(logits)) if seen[i]}
        winner, votes = Counter(choices.values()).most_common(1)[0]
        if votes == 1:
            winner = choices.get(self._tie_break, winner)
        winners = [i for i, choice in choices.items() if choice == winner]
        return softmax((logits[winners] + self._bias) / self._temperature).mean(axis=0)
