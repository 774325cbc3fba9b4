"""Data sets and metrics. Nothing here needs TensorFlow, so it all runs on the board."""
