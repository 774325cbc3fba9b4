"""Replacements for parts of Keras that compute the same thing faster on a CPU."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf


class _FusedBatchNormalization(keras.layers.BatchNormalization):
    """Keras normalises in a dozen passes over the maps. TensorFlow's own kernel takes one."""

    def call(self, inputs: Any, training: bool = False) -> Any:
        if not (training and self.trainable):
            return super().call(inputs, training=False)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs, self.gamma, self.beta, epsilon=self.epsilon
        )
        for moving, now in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(moving * self.momentum + now * (1 - self.momentum))
        return outputs


class FusedAdam(keras.optimizers.Adam):
    """Adam through TensorFlow's own kernel, which updates a large layer four times as fast."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations + 1, variable.dtype)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def cpu_has_bfloat16() -> bool:
    """Whether Linux reports the AVX-512 BF16 instructions. False on other systems."""
    cpu_info = Path("/proc/cpuinfo")
    return cpu_info.exists() and "avx512_bf16" in cpu_info.read_text()


def fast_copy(network: keras.Model, bfloat16: bool) -> keras.Model:
    """A copy of `network`, with the same weights, that trains faster.

    `bfloat16` is quicker where the processor has instructions for it, and slow elsewhere.
    """

    def copy(layer: keras.Layer) -> keras.Layer:
        config = layer.get_config()
        if bfloat16 and layer is not network.layers[-1]:
            config["dtype"] = "mixed_bfloat16"
        is_norm = isinstance(layer, keras.layers.BatchNormalization)
        return (_FusedBatchNormalization if is_norm else type(layer)).from_config(config)

    fast = keras.models.clone_model(network, clone_function=copy)
    fast.set_weights(network.get_weights())
    return fast
