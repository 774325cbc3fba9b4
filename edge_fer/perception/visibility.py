"""Whether the driver can be seen in a frame, and if not, why."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.events.kinds import Status
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.window import part_around, to_grey


class Visibility(NamedTuple):
    """A status, such as `watching`, with the reason if it is `cannot_see`."""

    status: Status
    reason: str | None = None


WATCHING = Visibility("watching")
NO_DRIVER = Visibility("no_driver")
DARK = Visibility("cannot_see", "dark")
GLARE = Visibility("cannot_see", "glare")
BLOCKED = Visibility("cannot_see", "blocked")
HEAD_TURNED = Visibility("cannot_see", "head_turned")
FACE_LOST = Visibility("cannot_see", "face_lost")
CAMERA_LOST = Visibility("camera_lost")
STOPPED = Visibility("stopped")

MAX_YAW_DEG = 65.0
# A face can be read while its contrast is above the picture's noise, whatever its grey level: below
# that, most closed eyes are missed. A clean picture still needs a contrast of two grey levels.
_MIN_SIGNAL_TO_NOISE = 1.0
_MIN_NOISE = 2.0
_MIDDLE_UNITS = 1.75  # in eye distances: the eyes, nose and mouth
# A face brighter than this is not short of light, so its noise need not be measured.
_LIT_LEVEL = 60.0
GLARE_LEVEL = 235.0
# A picture without a face is dark under this level, if it is also darker than this share of the
# last picture in which the face could be read. At night, infrared lights little but the face.
_DARK_LEVEL = 20.0
_DIMMED_SHARE = 0.6
# Light must recover by this factor before it counts again, so that dusk gives one event.
_HYSTERESIS = 1.2
_GLARE_MARGIN = 5.0
_BURNT_SHARE = 0.45
# A covered lens shows shading but no edges. Untuned beyond the clips.
_MIN_DETAIL = 1.0
_LEVEL_GAP_S = 1.0
# Immerkær 1996: this filter removes the picture, and leaves six times the noise.
_NOISE_FILTER = np.array(((1, -2, 1), (-2, 4, -2), (1, -2, 1)), np.float32) / 6


def signal_to_noise(face: Face) -> float:
    """Returns the face's contrast divided by its noise.

    It is measured on the camera's own pixels, because resizing would hide the noise.
    """
    side_px = _MIDDLE_UNITS * abs(face.shape.unit)
    step = int(side_px / 64) + 1
    middle = to_grey(part_around(face.image, face.shape.centre, side_px)[0][::step, ::step])
    residue = cv2.filter2D(middle, cv2.CV_32F, _NOISE_FILTER)
    noise = cv2.norm(residue, cv2.NORM_L1) / residue.size * math.sqrt(math.pi / 2)
    signal = math.sqrt(max(cv2.meanStdDev(middle)[1].item() ** 2 - noise**2, 0))
    return signal / max(noise, _MIN_NOISE)


def is_too_dark(face: Face, margin: float) -> bool:
    return face.brightness < _LIT_LEVEL and signal_to_noise(face) < margin * _MIN_SIGNAL_TO_NOISE


def _samples(image: Image) -> Image:
    return to_grey(cv2.resize(image, (96, 72), interpolation=cv2.INTER_NEAREST))


class VisibilityJudge:
    """Decides for each frame of a stream whether the driver can be seen, with hysteresis."""

    def __init__(self) -> None:
        self._last = WATCHING
        self._readable_level = math.inf
        self._level_due_s = -math.inf

    def judge(self, image: Image, face: Face | None, time_s: float) -> Visibility:
        self._last = self._without_face(image) if face is None else self._of_face(face)
        if self._last == WATCHING and time_s >= self._level_due_s:
            self._level_due_s = time_s + _LEVEL_GAP_S
            self._readable_level = cv2.mean(_samples(image))[0]
        return self._last

    def _of_face(self, face: Face) -> Visibility:
        brightness = face.brightness
        if brightness < _LIT_LEVEL and is_too_dark(face, self._needed(1.0)):
            return DARK
        if self._is_glare(brightness):
            return GLARE
        return HEAD_TURNED if abs(face.shape.yaw_deg) > MAX_YAW_DEG else WATCHING

    def _without_face(self, image: Image) -> Visibility:
        samples = _samples(image)
        coarse = cv2.resize(samples, (16, 12), interpolation=cv2.INTER_AREA)  # averages noise away
        level = cv2.mean(coarse)[0]
        if level < self._needed(min(_DARK_LEVEL, _DIMMED_SHARE * self._readable_level)):
            return DARK
        if self._is_glare(level) or (samples >= 250).sum() > _BURNT_SHARE * samples.size:
            return GLARE
        detail = cv2.mean(cv2.absdiff(coarse, cv2.blur(coarse, (3, 3)))[1:-1, 1:-1])[0]
        if detail < _MIN_DETAIL:
            return DARK if level < _DARK_LEVEL else BLOCKED
        return NO_DRIVER

    def _needed(self, light: float) -> float:
        return light * (_HYSTERESIS if self._last == DARK else 1)

    def _is_glare(self, level: float) -> bool:
        return level > GLARE_LEVEL - (_GLARE_MARGIN if self._last == GLARE else 0)
