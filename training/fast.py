"""A copy of a network that trains faster on a processor, with the same weights."""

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


def fast_copy(network: keras.Model, bfloat16: bool) -> keras.Model:
    """`bfloat16` is quicker where the processor has instructions for it, and slow elsewhere."""

    def copy(layer: keras.Layer) -> keras.Layer:
        config = layer.get_config()
        if bfloat16 and layer is not network.layers[-1]:
            config["dtype"] = "mixed_bfloat16"
        is_norm = isinstance(layer, keras.layers.BatchNormalization)
        return (_FusedBatchNormalization if is_norm else type(layer)).from_config(config)

    fast = keras.models.clone_model(network, clone_function=copy)
    fast.set_weights(network.get_weights())
    return fast
