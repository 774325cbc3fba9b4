"""Our own method, and the shipped models': two lean networks, one of them for both eyes."""

from typing import Any

import keras
import numpy as np
from keras import layers

from edge_fer.arrays import Image
from edge_fer.perception.expression.inputs import Region, RegionInput
from edge_fer.perception.expression.manifest import EXTRAS, Voter
from edge_fer.perception.face.face import Face
from training.cabin import in_cabin
from training.methods.base import Method, Varied
from training.muon import ConvMuon


def _voter(region: Region, width: float, shift_xy: tuple[float, float], extras: bool) -> Voter:
    recipe = RegionInput(
        region, width, shift_xy, mirrored=region == "right_eye", size_px=64, normalise="standard"
    )
    file = "mouth.keras" if region == "mouth" else "eye.keras"
    return Voter(region, file, recipe, EXTRAS[region] if extras else ())


def _convolve(maps: Any, name: str, filters: int, stride: Any, kernel: Any = 3) -> Any:
    maps = layers.Conv2D(filters, kernel, stride, "same", use_bias=False, name=name)(maps)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.95, name=f"{name}_norm")(maps))


def _build_network(label_count: int, extra_count: int) -> keras.Model:
    crop = keras.Input((64, 64, 1))
    # Four neighbouring pixels become four channels, which costs nothing and lets the int8 kernels
    # fill their lanes: this is an 8×8 convolution with a stride of 4.
    maps = _convolve(layers.Reshape((64, 16, 4))(crop), "shared_0", 32, (4, 1), (8, 2))
    maps = _convolve(maps, "shared_1", 48, 2)
    maps = shared = _convolve(maps, "shared_2", 48, 1)
    for index, (filters, stride) in enumerate(((96, 2), (96, 1), (128, 2))):
        maps = _convolve(maps, f"expression_{index}", filters, stride)
    features = layers.Dense(128, "relu", name="expression_dense")(layers.Flatten()(maps))
    logits = layers.Dense(label_count, name="expression_logits")(layers.Dropout(0.2)(features))
    if not extra_count:
        return keras.Model(crop, logits)
    # A branch of its own, so that fine-tuning the expression leaves these outputs as they are.
    maps = _convolve(_convolve(shared, "extra_0", 32, 2), "extra_1", 32, 2)
    extras = layers.Dense(extra_count, name="extra_logits")(layers.Flatten()(maps))
    return keras.Model(crop, layers.Concatenate()([logits, extras]))


class Compact(Method):
    epochs = 30
    batch_size = 128
    learning_rate = 0.008
    joint_loss = 1.0
    balance = 0.5
    prior_weight = 0.5

    def __init__(self, extras: bool) -> None:
        """`extras` are the outputs for driver state, which need labels of their own."""
        # The eye crops lean toward the frown lines, and the mouth's toward the nose.
        self.voters = (
            _voter("left_eye", 1.7, (-0.2, 0.1), extras),
            _voter("right_eye", 1.7, (0.2, 0.1), extras),
            _voter("mouth", 1.8, (0.0, -0.3), extras),
        )
        self._extras = extras

    def keep(self, face: Face) -> Face:
        return face._replace(image=np.empty(0), points_xyz=np.empty(0))

    def pixels(self, kept: Face) -> list[Image]:
        return [voter.input.pixels(kept) for voter in self.voters]

    def varied(self, kept: Face, copy: int, rng: np.random.Generator) -> Varied:
        face, hidden = in_cabin(kept, rng, self._extras)
        pixels = self.pixels(face)
        # One eye is mirrored already, so mirroring the face would change only the mouth.
        if rng.random() < 0.5:
            pixels[-1] = np.fliplr(pixels[-1]).copy()
        return Varied(
            pixels,
            tuple(hidden[voter.name] for voter in self.voters),
            face.shape.lip_gap - kept.shape.lip_gap,
        )

    def networks(self, labels: tuple[str, ...]) -> dict[str, keras.Model]:
        extra_counts = {voter.file: len(voter.extra_outputs) for voter in self.voters}
        return {file: _build_network(len(labels), count) for file, count in extra_counts.items()}

    def optimizer(self, rate: keras.optimizers.schedules.LearningRateSchedule) -> keras.Optimizer:
        return ConvMuon(rate, weight_decay=0.1, momentum=0.9, ns_steps=4)
