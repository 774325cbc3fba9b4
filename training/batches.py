"""Batches of varied training pictures. Each depends only on the seed, the epoch and its place."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.parallel import map_in_order
from training.methods.base import Method

Batch = tuple[tuple[Floats, ...], dict[str, Floats]]


class Sample(NamedTuple):
    kept: Any  # what the method keeps of the picture
    shares: Floats  # of the votes, for each label; all zero when the expression is not labelled
    closed: bool = False
    closed_weight: float = 0.0  # how far `closed` is to be believed
    sunglasses: bool = False
    mouth: tuple[float, float] = (0.0, 0.0)  # lip gap and width in eye distances; 0 if not known
    showings: int = 1  # in each epoch


def network_inputs(method: Method, pixels: Sequence[list[Image]]) -> tuple[Floats, ...]:
    """From each picture's crops to each voter's batch."""
    return tuple(
        np.stack([voter.input.normalised(crops[index]) for crops in pixels])
        for index, voter in enumerate(method.voters)
    )


class Batches:
    def __init__(self, method: Method, samples: Sequence[Sample], seed: int) -> None:
        self._method = method
        self._samples = samples
        self._seed = seed
        self._shares = np.stack([sample.shares for sample in samples])
        self._showings = np.array([sample.showings for sample in samples], float) * method.copies
        labelled = self._shares.any(axis=1)
        showings = self._shares[labelled] @ (self._shares.sum(axis=0) + 1) ** -method.balance
        self._showings[labelled] *= showings / showings.mean()
        self.steps = math.ceil(self._showings.sum() / method.batch_size)

    @property
    def label_shares(self) -> Floats:
        """How much of what the networks are shown belongs to each label."""
        shown = self._showings @ self._shares + 1
        return shown / shown.sum()

    def epoch(self, number: int) -> Iterator[Batch]:
        rng = np.random.default_rng((self._seed, number))
        counts = (self._showings + rng.random(len(self._samples))).astype(int)
        showings = [(index, copy) for index, count in enumerate(counts) for copy in range(count)]
        order = np.resize(rng.permutation(len(showings)), (self.steps, self._method.batch_size))

        def batch(step: int) -> Batch:
            rng = np.random.default_rng((self._seed, number, step + 1))
            return self._batch([showings[place] for place in order[step]], rng)

        return map_in_order(batch, range(self.steps))

    def _batch(self, showings: list[tuple[int, int]], rng: np.random.Generator) -> Batch:
        samples = [self._samples[index] for index, _ in showings]
        varied = [self._method.varied(self._samples[i].kept, copy, rng) for i, copy in showings]
        hidden = np.array([picture.hidden for picture in varied], np.float32)
        hidden[[sample.sunglasses for sample in samples], :2] = 1
        targets = {
            "labels": np.array([sample.shares for sample in samples], np.float32),
            "closed": np.array([sample.closed for sample in samples], np.float32),
            "closed_weight": np.array([sample.closed_weight for sample in samples], np.float32),
            "hidden": hidden,
            "mouth": np.array([sample.mouth for sample in samples], np.float32),
        }
        added = np.array([picture.added_lip_gap for picture in varied], np.float32)
        targets["mouth"][:, 0] += added * (targets["mouth"][:, 0] > 0)
        targets["labels"][added > 0] = 0
        return network_inputs(self._method, [picture.pixels for picture in varied]), targets
