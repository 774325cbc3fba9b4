"""Two public-domain portraits, and a short stream made from them.

formal.jpg: Grace Hopper, by James S. Davis for the US Navy. smiling.jpg: Eileen Collins, by NASA.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.sources.frame import Frame
from edge_fer.sources.pictures import read_picture

Portrait = Literal["formal", "smiling"]

FPS = 15
# Each scene: the portrait, the point of it in the middle of the frame, the zoom, and seconds.
_SCENES: tuple[tuple[Portrait, tuple[int, int], float, int], ...] = (
    ("formal", (262, 220), 1.0, 4),
    ("smiling", (225, 125), 2.0, 3),
    ("smiling", (250, 390), 2.0, 2),  # no face
)


def portrait(name: Portrait) -> Image:
    return read_picture(Path(__file__).with_name(f"{name}.jpg"))


def demo_stream() -> Iterator[Frame]:
    """Two faces in turn, then none, swaying as in a moving car."""
    index = 0
    for name, (x, y), zoom, seconds in _SCENES:
        picture = portrait(name)
        for _ in range(seconds * FPS):
            time_s = index / FPS
            left = 320 - zoom * x + 8 * math.sin(2 * time_s)
            top = 240 - zoom * y + 4 * math.sin(3 * time_s)
            placing = np.array(((zoom, 0, left), (0, zoom, top)))
            image = cv2.warpAffine(picture, placing, (640, 480), borderMode=cv2.BORDER_REPLICATE)
            yield Frame(time_s, image)
            index += 1
