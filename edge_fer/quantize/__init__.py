"""From a training run to an int8 bundle. The only part of the package that needs TensorFlow."""
