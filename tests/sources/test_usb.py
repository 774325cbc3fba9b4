"""USB cameras, through OpenCV's real V4L2 code. tests/fakes/v4l2_camera.c is the driver."""

import json
import os
import shutil
import sys
from urllib.request import urlopen

import cv2
import numpy as np
import pytest

from edge_fer.sources.camera import CameraError, CameraSettings
from edge_fer.sources.portraits import portrait
from edge_fer.sources.usb import UsbCamera
from edge_fer.sources.y16 import Y16Scale
from tests.support import REPO, command, free_port, program, wait_for

COLOUR = portrait("smiling")[:384]
GREY = cv2.cvtColor(COLOUR, cv2.COLOR_BGR2GRAY)
# LD_PRELOAD acts only on a new process. This one saves eight frames of each camera it is given.
CAPTURE = """
import os, sys, numpy as np
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.choose import camera_opener

for folder in sys.argv[1:]:
    os.environ["FAKE_V4L2"] = folder
    camera = camera_opener(CameraSettings(source=77))()
    np.save(f"{folder}/frames.npy", [camera.grab() or camera.retrieve() for _ in range(8)])
    camera.close()
"""


def jpeg(image):
    return cv2.imencode(".jpg", image)[1].tobytes()


def y16(bits, image=GREY):
    return (image.astype("<u2") << bits - 8).tobytes()


def with_noise(image):
    """Three frames, so that reading every second one does not look like a frozen camera."""
    return [cv2.subtract(image, np.full_like(image, level)) for level in range(3)]


YUYV = cv2.cvtColor(COLOUR, cv2.COLOR_BGR2YUV_YUYV).tobytes()
# What each camera offers, and the pictures that must come out of it.
CAMERAS = {
    "MJPG": ({"MJPG": [jpeg(COLOUR)], "YUYV": [bytes(len(YUYV))]}, COLOUR),
    "MJPG with broken frames": ({"MJPG": [jpeg(COLOUR), b"junk", b""]}, COLOUR),
    "mono MJPG": ({"MJPG": [jpeg(GREY)]}, GREY),
    "YUYV": ({"YUYV": [YUYV]}, COLOUR),
    "GREY": ({"GREY": [GREY.tobytes()]}, GREY),
    "GREY before Y16": ({"GREY": [GREY.tobytes()], "Y16 ": [y16(16, 0 * GREY)]}, GREY),
    "Y16 of 10 bits": ({"Y16 ": [y16(10)]}, GREY),
    "Y16 of 12 bits": ({"Y16 ": [y16(12)]}, GREY),
    "Y16 of 16 bits": ({"Y16 ": [y16(16)]}, GREY),
}


def plug_in(folder, formats):
    for fourcc, frames in formats.items():
        (folder / fourcc).mkdir(parents=True)
        for number, frame in enumerate(frames):
            (folder / fourcc / str(number)).write_bytes(frame)
    return str(folder)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """The environment in which /dev/video77 is the stand-in."""
    library = tmp_path_factory.mktemp("v4l2") / "camera.so"
    source = REPO / "tests/fakes/v4l2_camera.c"
    command("-shared", "-fPIC", "-o", library, source, "-ldl", start=[program("gcc")])
    return {"LD_PRELOAD": str(library), "FAKE_V4L2_SIZE": f"{GREY.shape[1]}x{GREY.shape[0]}"}


@pytest.fixture(scope="module")
def captured(driver, tmp_path_factory):
    root = tmp_path_factory.mktemp("cameras")
    folders = [plug_in(root / name, formats) for name, (formats, _) in CAMERAS.items()]
    command("-c", CAPTURE, *folders, start=[sys.executable], env={**os.environ, **driver})
    return root


@pytest.mark.parametrize("name", CAMERAS)
def test_each_format_gives_the_picture_that_the_camera_saw(captured, name):
    _, expected = CAMERAS[name]
    frames = np.load(captured / name / "frames.npy")
    assert (frames.shape, frames.dtype) == ((8, *expected.shape), np.uint8)
    assert max(cv2.absdiff(frame, expected).mean() for frame in frames) < 3


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_y16_brightness_does_not_pump_when_a_glint_comes_and_goes(bits):
    scale, dim = Y16Scale(), np.full((48, 64), 10 << bits - 8, np.uint16)
    glint = dim.copy()
    glint[20:30, 20:30] = 2**bits - 1
    frames = [glint] * 3 + [dim, glint] * 5 + [dim] * 50
    assert {scale.to_8_bits(frame)[0, 0] for frame in frames} == {10}


@pytest.mark.parametrize("position", [0, 5])
def test_a_garbled_y16_frame_does_not_darken_those_after_it(position):
    scale, frames = Y16Scale(), [np.full((48, 64), 400, np.uint16)] * 8
    frames.insert(position, np.full((48, 64), 65535, np.uint16))
    levels = [scale.to_8_bits(frame)[0, 0] for frame in frames]
    assert levels[position + 1 :] == [100] * (8 - position)


def test_a_y16_camera_that_starts_in_the_dark_finds_its_scale_when_light_comes():
    scale = Y16Scale()
    frames = [np.full((48, 64), level, np.uint16) for level in [100] * 5 + [3200] * 5 + [160]]
    assert [scale.to_8_bits(frame)[0, 0] for frame in frames][-4:] == [200, 200, 200, 10]


def test_an_infrared_camera_is_watched_previewed_unplugged_and_found_again(
    driver, start_service, tmp_path
):
    formats = {"Y16 ": [y16(10, frame) for frame in with_noise(GREY)]}
    folder = plug_in(tmp_path / "camera", formats)
    preview = f"preview = {{enabled = true, port = {(port := free_port())}}}"
    service = start_service("--source", "77", settings=preview, FAKE_V4L2=folder, **driver)
    service.next(status="watching")
    shown = wait_for(lambda: json.load(urlopen(f"http://127.0.0.1:{port}/now")).get("overlay"))
    picture = cv2.imdecode(np.frombuffer(urlopen(shown).read(), np.uint8), cv2.IMREAD_GRAYSCALE)
    assert picture.mean() == pytest.approx(GREY.mean(), abs=10)
    shutil.rmtree(folder)
    service.next(status="camera_lost")
    plug_in(tmp_path / "camera", formats)
    service.next(status="watching")
    assert "/dev/video77 stopped; check its cable" in service.end()


def test_record_saves_a_mono_cameras_picture(driver, tmp_path):
    folder = plug_in(tmp_path / "camera", {"GREY": [f.tobytes() for f in with_noise(GREY)]})
    flags = ("--label", "happiness", "--subject", "a", "--seconds", 0.5, "--out", tmp_path)
    command("record", "--source", 77, *flags, env={**os.environ, **driver, "FAKE_V4L2": folder})
    (clip,) = tmp_path.glob("happiness/*.avi")
    _, frame = cv2.VideoCapture(str(clip)).read()
    assert cv2.absdiff(frame[:, :, 1], GREY).mean() < 5


def test_a_denied_camera_is_explained(monkeypatch):
    def deny(*arguments):
        raise PermissionError

    with monkeypatch.context() as patch, pytest.raises(CameraError, match="video group"):
        patch.setattr(os, "open", deny)
        UsbCamera("/dev/video0", CameraSettings())
