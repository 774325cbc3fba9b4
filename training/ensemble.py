"""A method's voters as one Keras model, with the loss that trains them together."""

from typing import Any

import keras
from keras import ops

from edge_fer.perception.expression.vote import summed_logits
from training.methods.base import Method


class Ensemble(keras.Model):
    """Takes one batch of crops for each voter, and gives each voter's logits."""

    def __init__(self, method: Method, networks: dict[str, keras.Model]) -> None:
        super().__init__()
        self.networks = networks
        self._method = method
        self.built = True

    def call(self, crops: list[Any], training: bool = False) -> list[Any]:
        outputs: dict[int, Any] = {}
        for file, network in self.networks.items():
            # Voters that share a network go through it as one batch.
            users = [index for index, voter in enumerate(self._method.voters) if voter.file == file]
            together = network(ops.concatenate([crops[i] for i in users]), training=training)
            outputs.update(zip(users, ops.split(together, len(users)), strict=True))
        return [outputs[index] for index in sorted(outputs)]

    def compute_loss(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None, training: bool = True
    ) -> Any:
        smoothing = self._method.label_smoothing
        shares = y["shares"] * (1 - smoothing) + smoothing / y["shares"].shape[-1]

        def cross_entropy(logits: Any) -> Any:
            log_scores = ops.log_softmax(logits + y["log_prior"])
            return -ops.mean(ops.sum(shares * log_scores, axis=-1))

        alone = sum(map(cross_entropy, y_pred)) / len(y_pred)
        return alone + self._method.joint_loss * cross_entropy(summed_logits(y_pred))
