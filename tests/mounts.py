"""Bad mounts, made from any picture of a well-framed face."""

import cv2
import numpy as np

from edge_fer.driver.monitor import Monitor
from edge_fer.driver.mount.check import MountCheck
from edge_fer.driver.mount.faults import Fault
from edge_fer.driver.thresholds import DriverSettings
from tests.support import data


def framed(face, x=0.5, y=0.42, eye_gap=0.15, size=(640, 480), roll_deg=0):
    """The eyes' place is in shares of the picture, and their gap is a share of its height."""
    shape, (width, height) = face.shape, size
    eyes = (shape.left_eye + shape.right_eye) / 2
    scale = eye_gap * height / abs(shape.unit)
    placing = cv2.getRotationMatrix2D((eyes.real, eyes.imag), -roll_deg, scale)
    placing[:, 2] += (x * width - eyes.real, y * height - eyes.imag)
    return cv2.warpAffine(face.image, placing, size, borderMode=cv2.BORDER_REPLICATE)


def _painted(face, size, top, bottom):
    """With a dark bar across the face, between two heights in eye gaps below the eyes."""
    image, (width, height) = framed(face, size=size), size
    gap_px, eyes_px = 0.15 * height, 0.42 * height
    rows = slice(round(eyes_px + top * gap_px), round(eyes_px + bottom * gap_px))
    image[rows, round(width / 2 - 1.05 * gap_px) : round(width / 2 + 1.05 * gap_px)] = 25
    return image


def _two_people(face, size, share):
    half = (size[0] // 2, size[1])
    return cv2.hconcat([framed(face, eye_gap=gap, size=half) for gap in (0.13, 0.13 * share)])


def _with_borders(face, size):
    wide = framed(face, y=0.09, size=(size[0], size[0] * 9 // 16))
    return cv2.copyMakeBorder(wide, *[size[0] * 3 // 32] * 2, 0, 0, cv2.BORDER_CONSTANT)


def _noisy(image):
    noise = np.random.default_rng(0).normal(0, 3, (*image.shape[:2], 1))
    return np.clip(image + noise, 0, 255).astype(np.uint8)


def _exposed(face, size, level):
    return _noisy(cv2.convertScaleAbs(framed(face, size=size), alpha=level / face.brightness))


def _blurred(face, size):
    return _noisy(cv2.GaussianBlur(framed(face, size=size), (0, 0), size[1] / 110))


def _turned(face, size, code):
    return cv2.rotate(framed(face, size=size), code)


# Each: what makes the picture from a face and a size, and the faults that must be named.
BAD_MOUNTS = {
    "top left corner": (
        lambda face, size: framed(face, 0.09, 0.08, size=size),
        {Fault.AIM_UP, Fault.AIM_RIGHT},
    ),
    "bottom right corner": (
        lambda face, size: framed(face, 0.91, 0.78, size=size),
        {Fault.AIM_DOWN, Fault.AIM_LEFT},
    ),
    "16:9 cut at the eyebrows": (
        lambda face, size: framed(face, y=0.08, size=(size[0], size[0] * 9 // 16)),
        {Fault.AIM_UP},
    ),
    "the same, between black borders": (_with_borders, {Fault.AIM_UP}),
    "too close": (lambda face, size: framed(face, eye_gap=0.3, size=size), {Fault.TOO_CLOSE}),
    "too far": (lambda face, size: framed(face, eye_gap=24 / size[1], size=size), {Fault.TOO_FAR}),
    "crooked": (lambda face, size: framed(face, size=size, roll_deg=35), {Fault.LEANS_CLOCKWISE}),
    "on its left side": (
        lambda face, size: _turned(face, size, cv2.ROTATE_90_COUNTERCLOCKWISE),
        {Fault.NEEDS_TURN_90},
    ),
    "on its right side": (
        lambda face, size: _turned(face, size, cv2.ROTATE_90_CLOCKWISE),
        {Fault.NEEDS_TURN_270},
    ),
    "upside down": (lambda face, size: _turned(face, size, cv2.ROTATE_180), {Fault.NEEDS_TURN_180}),
    "out of focus": (_blurred, {Fault.BLURRED}),
    "eyes hidden": (lambda face, size: _painted(face, size, -0.28, 0.28), {Fault.EYES_HIDDEN}),
    "two people": (lambda face, size: _two_people(face, size, 1), {Fault.TWO_PEOPLE}),
    "a smaller second person": (lambda f, size: _two_people(f, size, 0.7), {Fault.TWO_PEOPLE}),
    "too dark": (lambda face, size: _exposed(face, size, 10), {Fault.DARK}),
    "glare": (lambda face, size: _exposed(face, size, 290), {Fault.GLARE}),
    "lens covered": (lambda face, size: np.full((*size[::-1], 3), 90, np.uint8), {Fault.COVERED}),
}


# Pointing'04's tilt and pan, as a camera in each wrong place would see a head that faces the road.
BAD_ANGLES = {
    Fault.TOO_HIGH: (-60, 0),
    Fault.TOO_LOW: (60, 0),
    Fault.TOO_FAR_RIGHT: (0, -60),
    Fault.TOO_FAR_LEFT: (0, 60),
}


def posed(person, tilt_deg, pan_deg):
    """With a margin, because some of these heads fill the picture."""
    (path,) = data("head-pose").glob(f"person{person:02}???{tilt_deg:+}{pan_deg:+}.jpg")
    return cv2.copyMakeBorder(cv2.imread(str(path)), 48, 48, 64, 64, cv2.BORDER_REPLICATE)


def checks(frames, seat="any", **camera):
    """The mount check after each of these (time, picture) pairs, behind a real monitor."""
    monitor = Monitor(settings=DriverSettings(emotion=False, seat=seat))
    check = MountCheck(monitor.recognizer.seat, **camera)
    for time_s, image in frames:
        monitor.step(image, time_s)
        check.step(image, monitor.snapshot())
        yield check


def first_verdict(image, **settings):
    """The check as it is when a camera that shows this picture gets its first verdict."""
    frames = ((time_s, image) for time_s in range(20))
    return next(check for check in checks(frames, **settings) if check.judge.state != "checking")
