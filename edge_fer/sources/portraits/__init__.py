"""Two public-domain portraits, and the short streams of frames that are made from them.

formal.jpg: Grace Hopper, by James S. Davis for the US Navy. smiling.jpg: Eileen Collins, by NASA.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.sources.frame import Frame
from edge_fer.sources.pictures import read_picture

Portrait = Literal["formal", "smiling"]

FPS = 15


class Shot(NamedTuple):
    """The part of a portrait that the simulated camera sees."""

    portrait: Portrait
    centre_xy: tuple[int, int]  # the point of the portrait that is in the middle of the frame
    zoom: float


FORMAL_FACE = Shot("formal", (262, 220), 1.0)
SMILING_FACE = Shot("smiling", (225, 125), 2.0)
NO_FACE = Shot("smiling", (250, 390), 2.0)  # her suit


def portrait(name: Portrait) -> Image:
    return read_picture(Path(__file__).with_name(f"{name}.jpg"))


def film(*scenes: tuple[Shot, int]) -> Iterator[Frame]:
    """Shows each shot for its number of seconds, swaying as in a moving car."""
    index = 0
    for (name, (x, y), zoom), seconds in scenes:
        picture = portrait(name)
        for _ in range(seconds * FPS):
            time_s = index / FPS
            left = 320 - zoom * x + 8 * math.sin(2 * time_s)
            top = 240 - zoom * y + 4 * math.sin(3 * time_s)
            placing = np.array(((zoom, 0, left), (0, zoom, top)))
            image = cv2.warpAffine(picture, placing, (640, 480), borderMode=cv2.BORDER_REPLICATE)
            yield Frame(time_s, image)
            index += 1


def demo_stream() -> Iterator[Frame]:
    """The sample stream of the benchmark and the tests: two faces in turn, and then no face."""
    return film((FORMAL_FACE, 4), (SMILING_FACE, 3), (NO_FACE, 2))
