"""One picture of a stream."""

from typing import NamedTuple

from edge_fer.arrays import Image


class Frame(NamedTuple):
    """A picture, and the time at which it was captured."""

    time_s: float  # into the file, or on the monotonic clock for a camera
    image: Image
