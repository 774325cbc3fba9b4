"""What the training loop needs from a method."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import keras
import numpy as np

from edge_fer.arrays import Image
from edge_fer.perception.expression.manifest import Voter, VoteRule
from edge_fer.perception.face.face import Face


class Varied(NamedTuple):
    pixels: list[Image]  # for each voter
    hidden: tuple[bool, ...]  # for each voter: was its region painted over?
    added_lip_gap: float = 0.0  # by which a yawn was made of it


class Method(ABC):
    voters: tuple[Voter, ...]
    vote: VoteRule = "sum"
    epochs: int
    batch_size: int
    learning_rate: float
    copies = 1  # how often an epoch shows each picture
    joint_loss = 0.0  # weight of the loss on the summed scores, beside 1 for the voters' own
    balance = 0.0  # a label is shown in proportion to its share to the power of 1 − balance
    prior_weight = 0.0  # this much of the log of each label's share is taken off its logit
    needs_neutral = False

    @abstractmethod
    def keep(self, face: Face) -> Any:
        """The little that stays in memory of one picture."""

    @abstractmethod
    def pixels(self, kept: Any) -> list[Image]:
        """What each voter sees on the device."""

    @abstractmethod
    def varied(self, kept: Any, copy: int, rng: np.random.Generator) -> Varied:
        """What each voter sees in training."""

    @abstractmethod
    def networks(self, labels: tuple[str, ...]) -> dict[str, keras.Model]:
        """A network for each of the voters' files, giving logits."""

    def optimizer(self, rate: keras.optimizers.schedules.LearningRateSchedule) -> keras.Optimizer:
        return keras.optimizers.Adam(rate)
