"""The compact method, starting from networks that are trained already."""

from pathlib import Path

import keras

from edge_fer.arrays import Floats
from edge_fer.errors import ModelError
from edge_fer.perception.expression.manifest import read_manifest
from edge_fer.quantize.tflite import load_network
from training.methods.compact import Compact


class FineTune(Compact):
    """Only the expression branch learns. Closure shares the layers below it, and a user's
    pictures have no closure labels to keep it right."""

    learning_rate = 0.003

    def __init__(self, run: Path) -> None:
        self._run = run
        self._manifest = read_manifest(run)
        self.voters = self._manifest.voters
        self._extras = False
        if self._manifest.needs_all_points or self.voters[0].file != "eye.keras":
            raise ModelError(f"{run} is not a run of the compact method; give --from shipped")

    def networks(self, labels: tuple[str, ...]) -> dict[str, keras.Model]:
        networks = super().networks(labels)
        for file, network in networks.items():
            trained = load_network(self._run / file)
            for layer in network.layers:
                if not layer.weights:
                    continue
                weights = trained.get_layer(layer.name).get_weights()
                if layer.name == "expression_logits":
                    weights = self._for_labels(weights, layer.get_weights(), labels)
                layer.set_weights(weights)
                if self._manifest.reads_driver_state:
                    layer.trainable = layer.name.startswith("expression")
        return networks

    def _for_labels(
        self, trained: list[Floats], fresh: list[Floats], labels: tuple[str, ...]
    ) -> list[Floats]:
        """A label that was known keeps its weights; a new one starts afresh."""
        for index, label in enumerate(labels):
            if label in self._manifest.labels:
                for old, new in zip(trained, fresh, strict=True):
                    new[..., index] = old[..., self._manifest.labels.index(label)]
        return fresh
