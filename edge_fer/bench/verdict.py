"""The frame rate that a board can hold, and whether that is enough."""

import math
from typing import NamedTuple

# The alerts have been scored on real video down to this rate.
NEEDED_FPS = 10
# The service may have this share of one core. The rest is spare for a board that slows when hot.
_CORE_SHARE = 0.7
# A measured rate may fall this far short of the one that was asked for, by jitter alone.
_KEPT_UP_SHARE = 0.9
_FACE_SHARE = 0.5


class Verdict(NamedTuple):
    """The highest frame rate that this machine can sustain, and whether that is enough."""

    max_fps: int  # 0 if it could not be measured
    enough: bool
    words: str


def judge(set_fps: float, live_fps: float, core_share: float, face_share: float) -> Verdict:
    """Judges a live run by its set and reached rates, its CPU, and how often it saw a face."""
    if not live_fps:
        return Verdict(0, False, "Not enough: the camera gave no frames. Run `edge-fer doctor`.")
    if face_share < _FACE_SHARE:  # An empty seat is much less work.
        advice = "sit in front of the camera, or give a video of a driver"
        return Verdict(0, False, f"No verdict, because most frames showed no face: {advice}.")
    max_fps = math.floor(live_fps * _CORE_SHARE / core_share)
    board = f"This machine can hold about {max_fps} frames a second."
    if max_fps < NEEDED_FPS:
        advice = "set driver.emotion = false, lower camera.width and height, or use a faster board"
    elif max_fps < set_fps:
        advice = f"lower camera.fps to {max_fps} or less"
    elif live_fps < _KEPT_UP_SHARE * min(set_fps, NEEDED_FPS):
        board += f" But only {live_fps:g} arrived."
        advice = "add light or lower camera.width and height, and stop other programs"
    elif set_fps < NEEDED_FPS:
        board += f" But camera.fps is {set_fps:g}."
        advice = "raise it"
    else:
        arrived = f" Only {live_fps:g} arrived." if live_fps < _KEPT_UP_SHARE * set_fps else ""
        needs = f"the alerts need {NEEDED_FPS}, and camera.fps is {set_fps:g}"
        return Verdict(max_fps, True, f"{board}{arrived} That is enough: {needs}.")
    needed_fps = set_fps if NEEDED_FPS <= max_fps < set_fps else NEEDED_FPS
    return Verdict(max_fps, False, f"{board} That is not enough for {needed_fps:g}: {advice}.")
