"""The mount check on real faces. `make mount-figures` tries many more."""

import itertools
import random
import re

import cv2
import numpy as np
import pytest

from edge_fer.driver.mount.advice import ADVICE, advice_for
from edge_fer.driver.mount.faults import TURNS, Fault, hidden_faults, placement_faults
from edge_fer.driver.mount.measure import FaceFigures, Room, measure_face
from edge_fer.perception.observation import Observation
from edge_fer.perception.state.reader import Direction, Eye, Mouth
from edge_fer.perception.visibility import WATCHING
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.portraits import portrait
from tests.mounts import BAD_MOUNTS, checks, first_verdict, framed
from tests.support import clip, data


@pytest.fixture(scope="module")
def face(recognizer):
    return recognizer.find(portrait("formal"))


@pytest.mark.parametrize("name", ["drive-calm.avi", "drive-yawn.avi"])
def test_a_mirror_mount_stays_approved_through_mirror_checks_and_a_yawn(name):
    states = (check.judge.state for check in checks(clip(name)[::8]))
    assert [state for state, _ in itertools.groupby(states)] == ["checking", "good"]


def test_dark_skin_is_not_too_dark_and_sunglasses_hide_the_eyes():
    for name, faults in (("dim-dark-skin", ()), ("sunglasses", (Fault.EYES_HIDDEN,))):
        image = cv2.VideoCapture(str(data(f"../cases/{name}.mp4"))).read()[1]
        lit = image if faults else cv2.convertScaleAbs(image, alpha=3.5)
        assert first_verdict(lit).judge.faults == faults


def test_a_high_camera_is_approved_only_while_the_lids_leave_the_eyes_in_view():
    at_the_mirror = FaceFigures(80, Room(3, 3, 4, 4), 30, -31, 0, 100, False, 0, 1)
    assert placement_faults(at_the_mirror, Eye(0, 0.27, 0, 0), 1) == set()
    assert placement_faults(at_the_mirror, Eye(0, 0.1, 0, 0), 1) == {Fault.TOO_HIGH}


def test_the_far_eye_may_be_hidden_but_not_the_near_one():
    eye = Eye(0, 0.3, 0, 0)
    only_left = {"left_eye": eye, "eyes": eye, "mouth": Mouth(0, 0), "visibility": WATCHING}
    for yaw_deg, faults in ((-30, set()), (0, {Fault.EYES_HIDDEN}), (30, {Fault.EYES_HIDDEN})):
        seen = Observation(time_s=0, head=Direction(yaw_deg, 0), **only_left)
        assert hidden_faults(seen) == faults


def test_two_people_are_fine_once_the_seat_holds_only_one(face):
    image = BAD_MOUNTS["two people"][0](face, (640, 480))
    assert first_verdict(image, seat="left").judge.state == "good"
    assert first_verdict(image, seat=(0.1, 0.1, 0.9, 0.9)).judge.faults == (Fault.TWO_PEOPLE,)


@pytest.mark.parametrize(
    ("right_deg", "set_deg", "is_mirrored"),
    [(90, 0, True), (0, 90, False), (180, 270, True), (90, 270, True)],
)
def test_the_turn_that_is_named_makes_the_picture_upright(face, right_deg, set_deg, is_mirrored):
    sensor = np.ascontiguousarray(np.rot90(framed(face, size=(400, 300)), right_deg // 90))
    image = CameraSettings(turn=set_deg, mirror=is_mirrored).upright(sensor)
    (line,) = first_verdict(image, turn_deg=set_deg, is_mirrored=is_mirrored).verdict.lines
    assert re.findall(r"camera\.turn = (\d+)", line) == [str(right_deg)]


def test_the_side_is_the_drivers_own_with_a_mirrored_and_turned_camera(face):
    # Seen from the front, the driver's right is on the picture's left.
    sensor = cv2.rotate(cv2.flip(framed(face, x=0.1), 1), cv2.ROTATE_90_COUNTERCLOCKWISE)
    image = CameraSettings(turn=90, mirror=True).upright(sensor)
    (line,) = first_verdict(image, turn_deg=90, is_mirrored=True).verdict.lines
    assert "toward the driver's right" in line


def test_a_black_cabin_around_a_lit_face_is_no_border(recognizer, face):
    image = framed(face)
    lit = cv2.ellipse(np.zeros_like(image), (320, 230), (85, 120), 0, 0, 360, (1, 1, 1), -1)
    room = measure_face(recognizer.find(image * lit)).room
    assert room == pytest.approx(measure_face(recognizer.find(image)).room, rel=0.1)


def test_every_fault_has_advice():
    assert set(ADVICE) | set(TURNS.values()) == set(Fault)
    assert len({advice_for(fault, 0, False) for fault in Fault}) == len(Fault)


@pytest.mark.parametrize("seed", range(20))
def test_following_the_advice_ends_in_approval(seed):
    rng = random.Random(seed)
    width, height = rng.choice([(640, 480), (1280, 720), (360, 640), (640, 240)])
    x, y, gap_px = rng.uniform(0, width), rng.uniform(0, height), rng.uniform(10, 250)
    for _ in range(200):
        room = Room(*(px / gap_px for px in (y, height - y, x, width - x)))
        faults = placement_faults(FaceFigures(gap_px, room, 0, 0, 0, 100, False, 0, 1), None, 1)
        assert not faults >= {Fault.AIM_UP, Fault.AIM_DOWN}
        assert not faults >= {Fault.AIM_LEFT, Fault.AIM_RIGHT}
        # The face moves in the picture against the way that the camera turns.
        x += 0.3 * gap_px * ((Fault.AIM_RIGHT in faults) - (Fault.AIM_LEFT in faults))
        y += 0.3 * gap_px * ((Fault.AIM_UP in faults) - (Fault.AIM_DOWN in faults))
        gap_px *= 1.1 ** ((Fault.TOO_FAR in faults) - (Fault.TOO_CLOSE in faults))
    assert not faults
