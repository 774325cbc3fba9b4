"""Converts a training run to an int8 bundle. Only this part of the package needs TensorFlow."""
