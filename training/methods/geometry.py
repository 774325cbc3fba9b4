"""The geometry-visualization method: one CNN on the whole face, with lines drawn on it."""

import keras
import numpy as np
from keras import layers

from edge_fer.arrays import Image
from edge_fer.perception.expression.inputs import GeometryInput
from edge_fer.perception.expression.manifest import Voter
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.geometry import LINES
from training.fast import cpu_has_bfloat16
from training.methods.base import Method


class Geometry(Method):
    epochs = 45
    batch_size = 30
    learning_rate = 0.001  # The paper prints 0.3, which is taken to be a misprint.
    bfloat16 = cpu_has_bfloat16()

    def __init__(self, lines: bool, neutral_channel: bool) -> None:
        recipe = GeometryInput(
            LINES if lines else (), neutral_channel, size_px=32, normalise="standard"
        )
        self.voters = (Voter("face", "face.keras", recipe),)
        self.needs_neutral = neutral_channel

    def keep(self, face: Face) -> Image:
        return self.voters[0].input.pixels(face)

    def pixels(self, kept: Image) -> list[Image]:
        return [kept]

    def augmented(self, kept: Image, copy: int, rng: np.random.Generator) -> list[Image]:
        return [kept]  # The paper has no augmentation.

    def networks(self, labels: tuple[str, ...]) -> dict[str, keras.Model]:
        maps = face = keras.Input((32, 32, 1 + self.needs_neutral))
        for filters, kernel in ((64, 5), (128, 3), (128, 3)):
            maps = layers.Conv2D(filters, kernel, activation="relu")(maps)
        # The paper does not give the dense layer's size.
        features = layers.Dense(128, "relu")(layers.Flatten()(layers.MaxPooling2D(2)(maps)))
        return {"face.keras": keras.Model(face, layers.Dense(len(labels))(features))}
