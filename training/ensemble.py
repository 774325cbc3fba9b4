"""A method's voters as one Keras model, with the loss that trains them together."""

from typing import Any

import keras
from keras import ops

from edge_fer.perception.expression.manifest import TENTHS
from training.methods.base import Method


def _cross_entropy(targets: Any, logits: Any) -> Any:
    return -ops.sum(targets * ops.log_softmax(logits), axis=-1)


def _yes_or_no_loss(truth: Any, logit: Any) -> Any:
    """A yes is trusted. A no is often only assumed (some faces blink, or wear sunglasses), so it
    gets generalised cross-entropy (Zhang and Sabuncu 2018), which gives up on a wrong label."""
    loss = -truth * ops.log_sigmoid(logit) + (1 - truth) * 2 * (
        1 - ops.exp(ops.log_sigmoid(-logit) / 2)
    )
    # All of a model's outputs share one int8 scale, so none may grow large.
    return loss + 0.01 * ops.relu(ops.abs(logit) - 6) ** 2


def _extra_loss(name: str, output: Any, hidden: Any, targets: Any) -> Any:
    if name == "hidden":
        return (0.3 + hidden) * _yes_or_no_loss(hidden, output)
    if name == "closed":
        return targets["closed_weight"] * (1 - hidden) * _yes_or_no_loss(targets["closed"], output)
    length = targets["mouth"][:, int(name == "mouth_width")]
    # Open mouths are few, and are what the lip gap is for.
    weight = 0.15 * ops.sign(length) + 0.5 * ops.relu(targets["mouth"][:, 0] - 0.2)
    return weight * (1 - hidden) * ops.abs(output - length * TENTHS)


class Ensemble(keras.Model):
    """Takes one batch of crops for each voter, and gives each voter's logits."""

    def __init__(self, method: Method, labels: tuple[str, ...]) -> None:
        super().__init__()
        self.networks = method.networks(labels)
        self._method = method
        self._label_count = len(labels)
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
        seen = 1 - y["hidden"]
        logits = ops.stack([output[:, : self._label_count] for output in y_pred], axis=1)
        loss = ops.mean(seen * _cross_entropy(y["labels"][:, None], logits))
        # The same sum as the device's vote.
        count = ops.maximum(ops.sum(seen, axis=1, keepdims=True), 1)
        summed = ops.sum(logits * seen[:, :, None], axis=1) / ops.sqrt(count)
        loss += self._method.joint_loss * ops.mean(_cross_entropy(y["labels"], summed))
        for index, (voter, output) in enumerate(zip(self._method.voters, y_pred, strict=True)):
            for column, name in enumerate(voter.extra_outputs, self._label_count):
                loss += ops.mean(_extra_loss(name, output[:, column], y["hidden"][:, index], y))
        return loss
