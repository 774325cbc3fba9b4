"""What the training loop needs from a method."""

from abc import ABC, abstractmethod
from typing import Any

import keras
import numpy as np

from edge_fer.arrays import Image
from edge_fer.perception.expression.manifest import Voter, VoteRule
from edge_fer.perception.face.face import Face
from training.fast import FusedAdam


class Method(ABC):
    """One way to recognise expressions: its crops, its networks and its training settings."""

    voters: tuple[Voter, ...]
    vote: VoteRule = "sum"
    epochs: int
    min_steps = 0  # a small data set gets more epochs, until training has this many batches
    batch_size: int
    learning_rate: float
    copies = 1  # how often an epoch shows each picture
    label_smoothing = 0.0  # the share of each target that is spread over all labels
    joint_loss = 0.0  # weight of the loss on the summed scores, beside 1 for the voters' own
    balance = 0.0  # a label is shown in proportion to its share to the power of 1 − balance
    # Logit adjustment (Menon et al. 2021): in training, the log of each label's share of its set is
    # added to its logit. The networks then learn no set's label frequencies.
    adjusts_logits = False
    bfloat16 = False  # see training/fast.py
    temperature = 1.0  # until the networks are calibrated
    needs_neutral = False
    inherited_labels: tuple[str, ...] = ()  # the labels that the networks know before training
    inherited_terms = ""  # the terms of use of the weights that training starts from

    @abstractmethod
    def keep(self, face: Face) -> Any:
        """Returns the part of one picture that training needs, to be kept in memory."""

    @abstractmethod
    def pixels(self, kept: Any) -> list[Image]:
        """The crop that each voter sees on the device."""

    @abstractmethod
    def augmented(self, kept: Any, copy: int, rng: np.random.Generator) -> list[Image]:
        """The crop that each voter sees in training, after augmentation."""

    @abstractmethod
    def networks(self, labels: tuple[str, ...]) -> dict[str, keras.Model]:
        """A network for each of the voters' files, giving logits."""

    def bias(self, labels: tuple[str, ...]) -> tuple[float, ...]:
        """What the bundle adds to each label's summed logit."""
        return (0.0,) * len(labels)

    def optimizer(self, rate: keras.optimizers.schedules.LearningRateSchedule) -> keras.Optimizer:
        return FusedAdam(rate)
