"""One picture of a stream."""

from typing import NamedTuple

from edge_fer.arrays import Image


class Frame(NamedTuple):
    time_s: float  # into the file, or on the monotonic clock for a camera
    image: Image
