"""The eye, mouth and follower networks, and the loss that trains them."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from edge_fer.arrays import Floats
from edge_fer.perception.int8 import FIRST_KERNEL_PX, FIRST_STRIDE_PX, unfolded
from edge_fer.perception.layout import Layout
from edge_fer.quantize.tflite import to_int8

# The first convolution's filters, the filters and stride of each 3×3 convolution after it, and the
# dense layer's width. Two eyes and a mouth take under four million multiply-adds, and the follower
# under one and a half.
_STAGES = {
    "eye": (24, ((32, 2), (48, 2), (48, 1), (64, 2)), 64),
    "mouth": (16, ((24, 2), (48, 2), (48, 1), (32, 2)), 64),
    "follower": (16, ((24, 2), (48, 2), (64, 2)), 192),
}
_MEASURE_WEIGHT = 0.25
_LARGEST_LOGIT = 7


def _convolve(maps: Any, filters: int, stride: Any, kernel: Any = 3) -> Any:
    maps = layers.Conv2D(filters, kernel, stride, "same", use_bias=False)(maps)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.97)(maps))


def build_network(layout: Layout) -> keras.Model:
    crop = keras.Input((layout.height_px, layout.width_px, 1))
    return _network(layout, crop, FIRST_STRIDE_PX, FIRST_KERNEL_PX)


def for_the_device(layout: Layout, trained: keras.Model, calibration: Floats) -> bytes:
    """The int8 form of a trained network, rearranged to take its crop unfolded."""
    windows = unfolded(np.pad(calibration[..., 0], ((0, 0), (1, 1), (1, 1))))
    inputs = windows.reshape(*windows.shape[:3], -1)
    network = _network(layout, keras.Input(inputs.shape[1:]), 1, 1)
    pairs = zip(trained.get_weights(), network.weights, strict=True)
    network.set_weights([weights.reshape(place.shape) for weights, place in pairs])
    return to_int8(network, inputs)


def _network(layout: Layout, crop: Any, first_stride: int, first_kernel: int) -> keras.Model:
    first, stages, width = _STAGES[layout.name]
    maps = _convolve(crop, first, first_stride, first_kernel)
    for filters, stride in stages:
        maps = _convolve(maps, filters, stride)
    features = layers.Dense(width, "relu")(layers.Flatten()(maps))
    count = len(layout.logits) + len(layout.measures)
    return keras.Model(crop, layers.Dense(count, name="logits")(features))


def loss_for(layout: Layout) -> Callable[[Any, Any], Any]:
    count = len(layout.logits)
    scales = np.array([*layout.measures.values()], np.float32)

    def loss(targets: Any, outputs: Any) -> Any:
        outputs = ops.cast(outputs, "float32")
        known = ops.cast(ops.logical_not(ops.isnan(targets)), "float32")
        targets = ops.nan_to_num(targets)
        logits = outputs[:, :count]
        # Generalised cross-entropy (Zhang and Sabuncu 2018) gives up on a label that is wrong.
        log_right = ops.log_sigmoid(logits * (2 * targets[:, :count] - 1))
        wrong = (1 - ops.exp(0.3 * log_right)) / 0.3
        astray = ops.sqrt((outputs[:, count:] - targets[:, count:] * scales) ** 2 + 0.05)
        losses = known * ops.concatenate((wrong, _MEASURE_WEIGHT * astray), axis=1)
        # All outputs share one int8 range, so none may grow large.
        too_large = 0.01 * ops.relu(ops.abs(outputs) - _LARGEST_LOGIT) ** 2
        return ops.sum(losses + too_large, axis=1)

    return loss
