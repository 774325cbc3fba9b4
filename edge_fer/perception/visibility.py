"""Whether the driver can be seen in a frame, and if not, why."""

from typing import NamedTuple

import cv2

from edge_fer.arrays import Image
from edge_fer.events.kinds import Status
from edge_fer.perception.face.window import to_grey
from edge_fer.perception.recognizer import Reading


class Visibility(NamedTuple):
    status: Status
    reason: str | None = None


WATCHING = Visibility("watching")
NO_DRIVER = Visibility("no_driver")
DARK = Visibility("cannot_see", "dark")
GLARE = Visibility("cannot_see", "glare")
BLOCKED = Visibility("cannot_see", "blocked")
HEAD_TURNED = Visibility("cannot_see", "head_turned")

# Grey levels. The darkest hundredth of 736 real cabin faces was about 24.
DARK_LEVEL = 20.0
GLARE_LEVEL = 235.0
# Light must come this far back before it counts again, so that dusk gives one event.
_LEVEL_MARGIN = 5.0
# A covered lens shows shading but no edges. Untuned beyond the clips.
_MIN_DETAIL = 1.0
MAX_YAW_DEG = 65.0


def _light(level: float, now: Visibility | None) -> Visibility | None:
    if level < DARK_LEVEL + (_LEVEL_MARGIN if now == DARK else 0):
        return DARK
    return GLARE if level > GLARE_LEVEL - (_LEVEL_MARGIN if now == GLARE else 0) else None


def sight_of_face(reading: Reading, now: Visibility | None) -> Visibility:
    turned = abs(reading.yaw_deg) > MAX_YAW_DEG
    return _light(reading.brightness, now) or (HEAD_TURNED if turned else WATCHING)


def sight_without_face(image: Image, now: Visibility | None) -> Visibility:
    sample = to_grey(cv2.resize(image, (96, 72), interpolation=cv2.INTER_NEAREST))
    coarse = cv2.resize(sample, (16, 12), interpolation=cv2.INTER_AREA)  # averages noise away
    if poor_light := _light(cv2.mean(coarse)[0], now):
        return poor_light
    if (sample >= 250).sum() > 0.45 * sample.size:
        return GLARE
    detail = cv2.mean(cv2.absdiff(coarse, cv2.blur(coarse, (3, 3)))[1:-1, 1:-1])[0]
    return BLOCKED if detail < _MIN_DETAIL else NO_DRIVER
