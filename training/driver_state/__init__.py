"""Trains the eye and mouth networks. `make driver-state` runs `label`, then `train`."""
