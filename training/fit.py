"""The training loop, for every method."""

import hashlib
import math
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import keras
import msgspec
import numpy as np
from tqdm import tqdm

from edge_fer.arrays import Floats
from edge_fer.errors import ModelError
from edge_fer.evaluation.evaluate import Judge
from edge_fer.evaluation.metrics import Answer, calibration_error
from edge_fer.perception.expression.manifest import Calibration, Manifest
from edge_fer.perception.expression.vote import Vote, softmax, summed_logits
from training.batches import Batches, Sample, network_inputs
from training.ensemble import Ensemble
from training.fast import fast_copy
from training.methods.base import Method

_WARMUP_SHARE = 0.03
_SCORING_BATCH = 128


class Trainer:
    """Trains a method's networks, and scores pictures with them.

    Training runs on a faster copy, `ensemble`, whose weights go into `networks` at the end.
    """

    def __init__(
        self, method: Method, labels: tuple[str, ...], samples: Sequence[Sample], seed: int
    ) -> None:
        keras.backend.clear_session()
        keras.utils.set_random_seed(seed)
        self.method = method
        self.labels = labels
        self.networks = method.networks(labels)
        # An inherited label without pictures would be unlearned, since it is never the right
        # answer. So it is left out of the loss, and the convolutions that find it are frozen.
        unshown = ~np.any([sample.shares for sample in samples], axis=0)
        protected = unshown & np.isin(labels, method.inherited_labels)
        self.protected_labels = tuple(compress(labels, protected))
        if self.protected_labels:
            for network in self.networks.values():
                for layer in network.layers:
                    layer.trainable = isinstance(layer, keras.layers.Dense)
        fast = {file: fast_copy(net, method.bfloat16) for file, net in self.networks.items()}
        self.ensemble = Ensemble(method, fast)
        self.history: list[dict[str, float]] = []
        self._batches = Batches(method, samples, seed, left_out=protected)
        self.epochs = max(method.epochs, math.ceil(method.min_steps / self._batches.steps))
        self.calibration = Calibration(method.bias(labels), method.temperature)
        # What a checkpoint must share with the training that resumes from it.
        facts = hashlib.sha256(msgspec.json.encode((method.voters, labels, seed, self.epochs)))
        for sample in samples[:: len(samples) // 100 + 1]:
            facts.update(method.pixels(sample.kept)[0].tobytes() + sample.shares.tobytes())
        self.fingerprint = f"{len(samples)} {facts.hexdigest()}"

    def fit(self, validation: Sequence[Sample] = (), checkpoint: Path | None = None) -> None:
        """Trains for every epoch, and resumes from `checkpoint` if that file exists.

        Accuracy on `validation` is recorded, but never used to choose an epoch.
        """
        method, steps = self.method, self._batches.steps
        total = steps * self.epochs
        warmup = int(total * _WARMUP_SHARE) + 1
        rate = keras.optimizers.schedules.CosineDecay(
            0.0, total - warmup + 1, warmup_target=method.learning_rate, warmup_steps=warmup
        )
        self.ensemble.compile(method.optimizer(rate), jit_compile=False)
        self.ensemble.optimizer.build(self.ensemble.trainable_variables)
        if checkpoint is not None and checkpoint.exists():
            self._resume(checkpoint)
        done = len(self.history)
        with tqdm(desc="Training", total=total, initial=done * steps, disable=None) as progress:
            for epoch in range(done, self.epochs):
                losses = []
                for inputs, targets in self._batches.epoch(epoch):
                    self.ensemble.reset_metrics()
                    losses.append(self.ensemble.train_on_batch(inputs, targets))
                    progress.update()
                self.history.append({"loss": float(np.mean(losses))})
                if validation:
                    self.history[-1]["accuracy"] = self.accuracy(validation)
                progress.set_postfix(self.history[-1])
                if checkpoint is not None:
                    self._save(checkpoint)
        for file, network in self.networks.items():
            network.set_weights(self.ensemble.networks[file].get_weights())

    def manifest(self, name: str = "", origin: dict[str, Any] | None = None) -> Manifest:
        return Manifest(
            name=name,
            labels=self.labels,
            voters=self.method.voters,
            vote=self.method.vote,
            calibration=self.calibration,
            origin=origin or {},
        )

    def logits(self, samples: Sequence[Sample]) -> Floats:
        """Logits as (samples, voters, labels), for the crops that the device would see."""
        parts = []
        for start in range(0, len(samples), _SCORING_BATCH):
            pixels = [self.method.pixels(s.kept) for s in samples[start : start + _SCORING_BATCH]]
            outputs = self.ensemble.predict_on_batch(network_inputs(self.method, pixels))
            parts.append(np.stack(outputs, axis=1))
        return np.concatenate(parts)

    def answers(self, samples: Sequence[Sample]) -> list[Answer]:
        judge = Judge(self.manifest())
        return [judge.answer(logits) for logits in self.logits(samples)]

    def scores(self, samples: Sequence[Sample]) -> Floats:
        """Probabilities after the vote, as (samples, labels)."""
        vote = Vote(self.manifest())
        return np.array([vote.scores(logits, vote.seen(())) for logits in self.logits(samples)])

    def accuracy(self, samples: Sequence[Sample]) -> float:
        pairs = zip(samples, self.answers(samples), strict=True)
        return float(
            np.mean([s.shares[self.labels.index(a.label)] == s.shares.max() for s, a in pairs])
        )

    def calibrate(self, validation: Sequence[Sample]) -> None:
        """Picks the temperature at which confidence best matches accuracy. No label changes."""
        if self.protected_labels:
            return  # Fitted on only some of the labels, it would make the model overconfident.
        summed = summed_logits(self.logits(validation).swapaxes(0, 1)) + self.calibration.bias
        right = (summed.argmax(axis=1) == [s.shares.argmax() for s in validation]).tolist()
        temperature = min(
            np.geomspace(0.5, 4, 43).round(3).tolist(),
            key=lambda t: calibration_error(softmax(summed / t).max(axis=1).tolist(), right),
        )
        self.calibration = Calibration(self.calibration.bias, temperature)

    def _variables(self) -> list[keras.Variable]:
        networks = self.ensemble.networks.values()
        return [v for holder in (*networks, self.ensemble.optimizer) for v in holder.variables]

    def _save(self, checkpoint: Path) -> None:
        draft = checkpoint.with_suffix(".draft.npz")
        values = [variable.numpy() for variable in self._variables()]
        np.savez(draft, *values, about=msgspec.json.encode((self.fingerprint, self.history)))
        draft.replace(checkpoint)

    def _resume(self, checkpoint: Path) -> None:
        with np.load(checkpoint) as saved:
            fingerprint, self.history = msgspec.json.decode(saved["about"].item())
            values = [saved[name] for name in saved.files if name != "about"]
            same_shapes = [v.shape for v in values] == [v.shape for v in self._variables()]
            if fingerprint != self.fingerprint or not same_shapes:
                raise ModelError(
                    f"{checkpoint.parent} holds an unfinished training with other data or "
                    "settings; repeat that command to resume it, or give a new --out"
                )
            for variable, value in zip(self._variables(), values, strict=True):
                variable.assign(value)
        tqdm.write(f"Resuming after epoch {len(self.history)}")
