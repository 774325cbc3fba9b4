"""Converts a Keras network to a full-integer TFLite model."""

import contextlib
import io
import os
import warnings
from pathlib import Path
from typing import Any

from edge_fer.arrays import Floats
from edge_fer.errors import ModelError, SettingsError

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
try:
    import keras
    import tensorflow as tf
except ImportError as error:
    raise SettingsError(
        "converting needs TensorFlow; in a checkout, run `pip install '.[convert]'`"
    ) from error


def load_network(path: Path) -> Any:
    try:
        return keras.saving.load_model(path, compile=False)
    except Exception as error:  # Keras raises whatever its zip, JSON and HDF5 readers do.
        raise ModelError(
            f"{path} is missing or damaged; copy the run again, or train again"
        ) from error


def to_int8(network: Any, calibration: Floats) -> bytes:
    """`calibration` is a batch of real inputs, from which every tensor's range is taken."""
    # A fixed batch of one leaves no shape arithmetic in the model.
    crop = keras.Input(batch_shape=(1, *network.input_shape[1:]))
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(crop, network(crop)))
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([one[None]] for one in calibration)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
        # tflite-runtime 2.14 cannot load a dense layer that has a scale for each channel.
        converter._experimental_disable_per_channel_quantization_for_dense_layers = True
        return converter.convert()
