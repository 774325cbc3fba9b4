"""Streams of real frames, spliced from still pictures."""

from functools import cache

import numpy as np

from edge_fer import Monitor
from edge_fer.sources.pictures import read_picture
from tests.support import data, values

_NOISE = np.random.default_rng(0).normal(0, 3, (8, 1100, 1400, 1)).astype(np.int8)


def noisy(image, index):
    height, width = image.shape[:2]
    noise = _NOISE[index % 8, :height, :width]
    return (image.astype(np.int16) + noise).clip(0, 255).astype(np.uint8)


def spliced(*scenes, fps=15):
    """Each scene is (seconds, picture). Frames get a sensor's noise."""
    index, end_s = 0, 0.0
    for seconds, image in scenes:
        end_s += seconds
        copies = cache(lambda number, image=image: noisy(image, number))
        while index / fps < end_s - 1e-9:
            yield index / fps, copies(index % 8)
            index += 1


def watch(frames, monitor=None):
    monitor, events, time_s = monitor or Monitor(), [], 0.0
    for time_s, image in frames:
        events += monitor.step(image, time_s)
    return events + monitor.stop(time_s)


def labels(events):
    return [label for label in values(events, "emotion") if label != "unknown"]


def posed(person, tilt=0, pan=0):
    return read_picture(next(data("head-pose").glob(f"person{person:02}???{tilt:+}{pan:+}.jpg")))
