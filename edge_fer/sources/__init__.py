"""Frames with timestamps, from files and cameras."""
