"""Y16, the 16-bit grey format of many infrared cameras and of their recordings."""

from collections import deque

import cv2

from edge_fer.arrays import Image

_SENSOR_BITS = (10, 12, 14, 16)
_AGREEING_FRAMES = 3


class Y16Scale:
    """Turns 16-bit frames into 8-bit ones.

    A Y16 camera may fill only the low 10, 12 or 14 bits, and does not say how many. The scale is
    that of the fewest bits that hold all the frames so far. It never goes back, so brightness does
    not pump: a camera that starts in the dark steps down once or twice as the light comes up.
    """

    def __init__(self) -> None:
        self._bits = _SENSOR_BITS[0]
        self._needed: deque[int] = deque(maxlen=_AGREEING_FRAMES)

    def to_8_bits(self, image: Image) -> Image:
        # Some cameras write frame data into the first or last rows, so those are left out.
        brightest = int(image[4:-4:4, ::4].max(initial=0))
        self._needed.append(next(bits for bits in _SENSOR_BITS if brightest < 1 << bits))
        bits = max(self._bits, min(self._needed))
        if len(self._needed) == _AGREEING_FRAMES:  # One garbled frame must not darken the trip.
            self._bits = bits
        return cv2.convertScaleAbs(image, alpha=2.0 ** (8 - bits))
