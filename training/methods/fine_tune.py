"""The compact method, starting from networks that are trained already."""

import math
from pathlib import Path

import keras
import numpy as np

from edge_fer.errors import ModelError
from edge_fer.perception.expression.manifest import Voter, read_manifest
from edge_fer.quantize.tflite import load_network
from training.methods.compact import LOGITS_LAYER, Compact


class FineTune(Compact):
    """Fine-tuning. It keeps every label of the starting networks, and adds the data's new ones."""

    learning_rate = 0.003

    def __init__(self, run: Path) -> None:
        self._run = run
        self._start = read_manifest(run)
        if self._start.needs_all_points or self._start.voters[0].file != "eye.keras":
            raise ModelError(f"{run} is not a run of the compact method; give --from shipped")
        self.voters = tuple(Voter(v.name, v.file, v.input) for v in self._start.voters)
        self.temperature = self._start.calibration.temperature
        self.inherited_labels = self._start.labels
        self.inherited_terms = self._start.origin.get("terms", "")

    def networks(self, labels: tuple[str, ...]) -> dict[str, keras.Model]:
        return {file: self._relabelled(file, labels) for file in self._start.files}

    def _relabelled(self, file: str, labels: tuple[str, ...]) -> keras.Model:
        """The trained network with one output for each label, and no other."""
        trained = load_network(self._run / file)
        old = trained.get_layer(LOGITS_LAYER)
        new = keras.layers.Dense(len(labels), name=LOGITS_LAYER)
        network = keras.Model(trained.input, new(old.input))
        old_kernel, old_bias = old.get_weights()
        kernel, bias = new.get_weights()
        known = [labels.index(label) for label in self._start.labels]
        # The start may have another bias than ours. The layer takes up the difference.
        difference = np.subtract(self._start.calibration.bias, self.bias(self._start.labels))
        kernel[:, known] = old_kernel
        bias[known] = old_bias + difference / math.sqrt(len(self.voters))
        new.set_weights([kernel, bias])
        for layer in network.layers:
            layer.trainable = True  # An earlier run may have saved it frozen.
        return network
