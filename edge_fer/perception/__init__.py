"""Turns a frame into an `Observation` of the face: its eyes, its mouth and its expression."""
