import cmath

import cv2
import numpy as np
import pytest

from edge_fer import Recognizer
from edge_fer.perception.face.aligned import align
from edge_fer.perception.face.geometry import LINES
from edge_fer.perception.face.package import PackageLandmarks
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.tracker import Tracker
from edge_fer.perception.face.window import frame_window, still_window
from edge_fer.sources.files import VideoFile
from edge_fer.sources.portraits import portrait
from tests.support import clip, data

DRIVES = ["drive-calm.avi", "drive-yawn.avi", "drive-talking.avi"]


@pytest.mark.parametrize("seed", range(20))
def test_a_spot_lands_where_the_square_says(seed):
    rng = np.random.default_rng(seed)
    square = Square(
        complex(*rng.uniform(200, 400, 2)), cmath.rect(*rng.uniform((80, -3), (200, 3)))
    )
    share = complex(*rng.uniform(0.3, 0.7, 2))
    spot = square.place(np.array(share))
    y, x = np.mgrid[:600, :600] + 0.5
    image = (255 * np.exp(-(abs(x + 1j * y - spot) ** 2) / 80)).astype(np.uint8)
    mirrored = bool(seed % 2)
    window = (still_window if seed < 10 else frame_window)(image, square.centre, 300, 150)
    moments = cv2.moments(window.cut(square, 64, mirrored))
    found = complex(moments["m10"], moments["m01"]) / moments["m00"] + (0.5 + 0.5j)
    expected = complex(1 - share.real if mirrored else share.real, share.imag) * 64
    assert abs(found - expected) < 0.2


@pytest.mark.parametrize("seed", range(8))
def test_landmarks_move_with_the_picture(recognizer, seed):
    rng = np.random.default_rng(seed)
    image = portrait("formal")
    moving = cv2.getRotationMatrix2D((256, 220), rng.uniform(-30, 30), rng.uniform(0.5, 1.4))
    before = recognizer.find(image).shape
    after = recognizer.find(cv2.warpAffine(image, moving, (640, 600))).shape
    for old, new in zip(before[:3], after[:3], strict=True):
        assert abs(complex(*moving @ (old.real, old.imag, 1)) - new) < 0.07 * abs(after.unit)


def test_left_is_the_persons_own(recognizer):
    shape = recognizer.find(portrait("formal")).shape
    assert shape.left_eye.real > shape.right_eye.real


def test_a_face_that_fills_the_picture_and_a_small_one_are_found(recognizer):
    assert recognizer.recognize(cv2.resize(portrait("smiling")[72:172, 175:275], (48, 48)))
    wide = cv2.copyMakeBorder(
        portrait("smiling"), 500, 68, 1300, 108, cv2.BORDER_CONSTANT, value=90
    )
    x, y, _, _ = recognizer.recognize(wide).face
    assert (x, y) == pytest.approx((1475, 565), abs=20)


def test_the_seat_picks_the_face():
    pair = np.hstack([portrait("formal")[:512], portrait("smiling")])
    assert Recognizer(seat="right").recognize(pair).face[0] > 512
    assert Recognizer(seat="left").recognize(pair).face[0] < 512
    assert Recognizer(seat=(0, 0.7, 1, 1)).recognize(pair) is None


def test_the_aligned_face_has_its_eyes_in_place_and_opencvs_equalisation(recognizer):
    aligned = align(recognizer.find(portrait("smiling")))
    assert aligned.centres["right_eye"] == pytest.approx(115 + 120j)
    assert aligned.centres["left_eye"] == pytest.approx(285 + 120j)
    ours = cv2.LUT(aligned.grey, aligned.equalising_table())
    assert cv2.absdiff(ours, cv2.equalizeHist(aligned.grey)).max() <= 1


def test_there_are_29_lines_between_44_points():
    assert (len(set(LINES)), len({point for line in LINES for point in line})) == (29, 44)


def test_a_bright_face_in_a_dark_cabin_is_found_at_once():
    _, image = next(iter(VideoFile(data("drives/p07_08.mp4"))))
    assert Tracker(Seat()).track(image, 0.0).shape.centre.real > 500


@pytest.mark.mediapipe
@pytest.mark.parametrize("name", [*DRIVES, "smile.mp4", "cry-to-smile.mp4"])
def test_our_landmarks_are_the_packages(name):
    ours, theirs, errors = Tracker(Seat(), mesh_age_s=0), PackageLandmarks(Seat()), []
    for time_s, image in clip(name):
        face, reference = (finder.track(image, time_s).shape for finder in (ours, theirs))
        errors.append(
            [abs(face[part] - reference[part]) / abs(reference.unit) for part in range(3)]
        )
    assert np.median(errors, axis=0).max() < 0.03


@pytest.mark.mediapipe
def test_the_package_can_stand_in_for_our_landmarks():
    reading = Recognizer(landmarks="mediapipe").recognize(portrait("smiling"))
    assert reading.emotion == "happiness"
