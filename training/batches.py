"""Batches of augmented training pictures. Each depends only on the seed, epoch and step."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.parallel import map_in_order
from training.methods.base import Method

Batch = tuple[tuple[Floats, ...], dict[str, Floats]]

_IMPOSSIBLE = -100.0  # as a log probability


class Sample(NamedTuple):
    """One picture, ready to train or test on."""

    kept: Any  # what the method keeps of the picture
    shares: Floats  # each label's share of the labellers' votes
    set_name: str = "all"
    repeats: float = 1.0  # how often an epoch shows it, before rare labels are favoured


def network_inputs(method: Method, pixels: Sequence[list[Image]]) -> tuple[Floats, ...]:
    """Stacks the pictures' crops into one normalised batch for each voter."""
    return tuple(
        np.stack([voter.input.normalised(crops[index]) for crops in pixels])
        for index, voter in enumerate(method.voters)
    )


class Batches:
    """Draws each epoch's batches from the samples."""

    def __init__(
        self, method: Method, samples: Sequence[Sample], seed: int, left_out: Floats
    ) -> None:
        """`left_out` is True for each label that is to take no part in the loss."""
        self._method = method
        self._samples = samples
        self._seed = seed
        self._shares = np.array([sample.shares for sample in samples], np.float32)
        self._repeats = np.array([sample.repeats for sample in samples], float) * method.copies
        self._log_priors = np.zeros_like(self._shares)
        set_names = np.array([sample.set_name for sample in samples])
        for name in np.unique(set_names):
            self._balance(set_names == name)
        self._log_priors[:, left_out] = _IMPOSSIBLE
        self.steps = math.ceil(self._repeats.sum() / method.batch_size)

    def _balance(self, in_set: Floats) -> None:
        """Shows a set's rare labels more often, and notes the imbalance that is left."""
        shares = self._shares[in_set]
        favour = shares @ (shares.sum(axis=0) + 1) ** -self._method.balance
        self._repeats[in_set] *= favour / favour.mean()
        if self._method.adjusts_logits:
            shown = self._repeats[in_set] @ shares
            present = shown > 0
            log_prior = np.log(shown[present] / shown[present].mean())
            self._log_priors[np.ix_(in_set, present)] = log_prior

    def epoch(self, number: int) -> Iterator[Batch]:
        rng = np.random.default_rng((self._seed, number))
        counts = (self._repeats + rng.random(len(self._samples))).astype(int)
        shown = [(index, copy) for index, count in enumerate(counts) for copy in range(count)]
        order = np.resize(rng.permutation(len(shown)), (self.steps, self._method.batch_size))

        def batch(step: int) -> Batch:
            rng = np.random.default_rng((self._seed, number, step + 1))
            return self._batch([shown[place] for place in order[step]], rng)

        return map_in_order(batch, range(self.steps))

    def _batch(self, shown: list[tuple[int, int]], rng: np.random.Generator) -> Batch:
        pixels = [self._method.augmented(self._samples[i].kept, copy, rng) for i, copy in shown]
        indices = [index for index, _ in shown]
        targets = {"shares": self._shares[indices], "log_prior": self._log_priors[indices]}
        return network_inputs(self._method, pixels), targets
