"""Turns what is seen in each frame into events. It is given timestamps, and reads no clock."""
