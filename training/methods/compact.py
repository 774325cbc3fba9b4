"""The shipped models' method: one small network for both eyes, and one for the mouth."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers

from edge_fer.arrays import Image
from edge_fer.perception.expression.inputs import Region, RegionInput
from edge_fer.perception.expression.labels import LABELS
from edge_fer.perception.expression.manifest import Voter
from edge_fer.perception.face.face import Face, face_at
from edge_fer.perception.face.window import Window
from training.cabin import in_cabin
from training.methods.base import Method
from training.muon import ConvMuon

LOGITS_LAYER = "expression_logits"
_RED_SHARE = 0.4
# The networks learn no label frequencies, so the bundle supplies a prior: the square root of each
# label's share, which is halfway between the best prior for accuracy and the best for mean recall.
# These are its percentages in the training parts of FER+ and RAF-DB together.
_PERCENTS = dict(zip(LABELS, (7.7, 2.2, 2.3, 30.7, 13.6, 11.5, 32.0), strict=True))
_OTHER_PERCENT = 10.0


class KeptFace(NamedTuple):
    face: Face  # without its picture and mesh points
    # The window in red light alone, which is the nearest that a colour picture has to near
    # infrared: skin is pale and even, and lips are hardly darker than skin.
    red: Window | None


def _voter(region: Region, width: float, shift_xy: tuple[float, float]) -> Voter:
    recipe = RegionInput(
        region, width, shift_xy, mirrored=region == "right_eye", size_px=64, normalise="standard"
    )
    return Voter(region, "mouth.keras" if region == "mouth" else "eye.keras", recipe)


def _convolve(maps: Any, name: str, filters: int, stride: Any, kernel: Any = 3) -> Any:
    maps = layers.Conv2D(filters, kernel, stride, "same", use_bias=False, name=name)(maps)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.95, name=f"{name}_norm")(maps))


def _build_network(label_count: int) -> keras.Model:
    crop = keras.Input((64, 64, 1))
    # Four neighbouring pixels become four channels, which costs nothing and lets the int8 kernels
    # fill their lanes: this is an 8×8 convolution with a stride of 4.
    maps = _convolve(layers.Reshape((64, 16, 4))(crop), "conv_0", 32, (4, 1), (8, 2))
    for index, (filters, stride) in enumerate(((48, 2), (48, 1), (96, 2), (96, 1), (160, 2)), 1):
        maps = _convolve(maps, f"conv_{index}", filters, stride)
    features = layers.Dense(128, "relu", name="expression_dense")(layers.Flatten()(maps))
    logits = layers.Dense(label_count, name=LOGITS_LAYER)(layers.Dropout(0.2)(features))
    return keras.Model(crop, logits)


class Compact(Method):
    # The eye crops lean toward the frown lines, and the mouth's toward the nose.
    voters: tuple[Voter, ...] = (
        _voter("left_eye", 1.8, (-0.25, 0.1)),
        _voter("right_eye", 1.8, (0.25, 0.1)),
        _voter("mouth", 2.0, (0.0, -0.4)),
    )
    epochs = 30
    batch_size = 128
    learning_rate = 0.008
    joint_loss = 1.0
    balance = 0.5
    adjusts_logits = True

    def keep(self, face: Face) -> KeptFace:
        red = None
        if face.image.ndim == 3:
            red = face_at(face.image[:, :, 2].copy(), face.points_xyz, shape=face.shape).window
        return KeptFace(face._replace(image=np.empty(0), points_xyz=np.empty(0)), red)

    def pixels(self, kept: KeptFace) -> list[Image]:
        return [voter.input.pixels(kept.face) for voter in self.voters]

    def augmented(self, kept: KeptFace, copy: int, rng: np.random.Generator) -> list[Image]:
        face = kept.face
        if kept.red is not None and rng.random() < _RED_SHARE:
            face = face._replace(window=kept.red)
        pixels = self.pixels(KeptFace(in_cabin(face, rng), None))
        # One eye is mirrored already, so mirroring the face would change only the mouth.
        if rng.random() < 0.5:
            pixels[-1] = np.fliplr(pixels[-1]).copy()
        return pixels

    def networks(self, labels: tuple[str, ...]) -> dict[str, keras.Model]:
        files = dict.fromkeys(voter.file for voter in self.voters)
        return {file: _build_network(len(labels)) for file in files}

    def bias(self, labels: tuple[str, ...]) -> tuple[float, ...]:
        percents = np.array([_PERCENTS.get(label, _OTHER_PERCENT) for label in labels])
        return tuple((np.log(percents / _OTHER_PERCENT) / 2).round(4).tolist())

    def optimizer(self, rate: keras.optimizers.schedules.LearningRateSchedule) -> keras.Optimizer:
        return ConvMuon(rate, weight_decay=0.1, momentum=0.9, ns_steps=4)
