"""The follower network, and when the tracker stops trusting it."""

import math

import cv2
import numpy as np
import pytest

from edge_fer import Monitor
from edge_fer.bench.stages import centre_error
from edge_fer.bench.timer import watch_calls
from edge_fer.perception.face.follower import Follower
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.shape import measure
from edge_fer.perception.face.tracker import Tracker
from edge_fer.sources.files import VideoFile
from edge_fer.sources.portraits import NO_FACE, SMILING_FACE, demo_stream, film, portrait
from tests.driver.streams import posed
from tests.support import clip, data


def following(image):
    follower, face = Follower(), Tracker(Seat()).track(image, 0.0)
    follower.correct(face)
    return follower, face.shape


@pytest.mark.parametrize("seed", range(8))
def test_the_parts_move_with_the_picture(seed):
    rng, image = np.random.default_rng(seed), portrait(("formal", "smiling")[seed % 2])
    follower, before = following(image)
    centre = (before.centre.real, before.centre.imag)
    moving = cv2.getRotationMatrix2D(centre, rng.uniform(-10, 10), rng.uniform(0.9, 1.1))
    moving[:, 2] += rng.uniform(-0.35, 0.35, 2) * abs(before.unit)
    after = follower.follow(cv2.warpAffine(image, moving, image.shape[1::-1])).shape
    for old, new in zip(before[:3], after[:3], strict=True):
        assert abs(complex(*moving @ (old.real, old.imag, 1)) - new) < 0.07 * abs(after.unit)
    assert after[4:6] == pytest.approx(before[4:6], abs=8)


@pytest.mark.parametrize("name", [None, "drive-calm.avi", "drive-yawn.avi", "drive-talking.avi"])
def test_it_stays_with_the_mesh(name):
    # Behind these glasses the mesh itself is a tenth of the eye distance off, in a way that depends
    # on where it looked before.
    limit = 0.08 if name == "drive-yawn.avi" else 0.035
    assert centre_error(clip(name) if name else list(demo_stream())) < limit


def test_the_pose_between_meshes_is_of_the_present_frame():
    ours, meshing = Tracker(Seat()), Tracker(Seat(), mesh_age_s=0)
    errors, stale_errors = [], []
    for time_s, image in clip("drive-calm.avi"):
        face, yaw_deg = ours.track(image, time_s), meshing.track(image, time_s).shape.yaw_deg
        if abs(stale := measure(face.points_xyz).yaw_deg - yaw_deg) > 3:
            errors.append(abs(face.shape.yaw_deg - yaw_deg))
            stale_errors.append(abs(stale))
    assert np.mean(errors) < 0.6 * np.mean(stale_errors)


@pytest.mark.parametrize("person", range(6, 11))
def test_a_face_that_is_gone_is_lost_in_the_same_frame(person):
    image = posed(person)
    cabin = cv2.resize(clip("drive-calm.avi")[0].image[:, :150], image.shape[1::-1])
    for without in (cabin, image * 0, cv2.blur(image, (99, 99))):
        tracker = Tracker(Seat())
        assert all(tracker.track(image, index / 15) for index in range(4))
        assert tracker.track(without, 4 / 15) is None


@pytest.mark.parametrize("person", range(6, 11))
def test_a_picture_that_turns_to_noise_loses_the_face_within_three_frames(person):
    """About one frame of noise in twenty passes for the face."""
    image, tracker = posed(person), Tracker(Seat())
    assert all(tracker.track(image, index / 15) for index in range(4))
    noise = np.random.default_rng(person).integers(0, 256, (6, *image.shape), np.uint8)
    faces = [tracker.track(frame, index / 15) for index, frame in enumerate(noise, 4)]
    assert not any(faces[2:])


@pytest.mark.parametrize("quality", [60, 62, 68, 70, 76, 78, 88])
def test_a_badge_that_fools_the_detector_is_not_taken_for_the_driver(quality):
    tracker = Tracker(Seat())
    for time_s, image in film((SMILING_FACE, 1), (NO_FACE, 4)):
        jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
        face = tracker.track(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), time_s)
        assert (face is not None) == (time_s < 1)


@pytest.mark.parametrize("follower_centres", [True, False])
@pytest.mark.parametrize(("later_presence", "is_face"), [(5.0, True), (-5.0, False)])
def test_a_weak_new_face_must_pass_a_second_look(follower_centres, later_presence, is_face):
    tracker = Tracker(Seat())
    fit, presences = tracker.mesh.fit_frame, iter([5.0])
    tracker.mesh.fit_frame = lambda *args: fit(*args)._replace(
        presence=next(presences, later_presence)
    )
    if not follower_centres:
        tracker.follower.centred = lambda image, rough: None
    assert (tracker.track(posed(6), 0.0) is not None) == is_face


def test_the_mesh_checks_a_closure_before_it_is_alerted():
    monitor = Monitor()
    tracker = monitor.recognizer.landmarks = Tracker(Seat(), mesh_age_s=math.inf)
    meshes, meshed_s = watch_calls(tracker.mesh, "fit_frame"), 0.0
    for time_s, image in VideoFile(data("drives/p17_31.mp4")):
        before, events = len(meshes), monitor.step(image, time_s)
        meshed_s = time_s if len(meshes) > before else meshed_s
        if alert := next((event for event in events if event.type == "alert"), None):
            break
    assert alert.alert == "microsleep"
    assert meshed_s > alert.began_s + 0.3


def test_no_frame_pays_for_both_the_mesh_and_the_expression():
    monitor = Monitor()
    meshes = watch_calls(monitor.recognizer.landmarks.mesh, "fit_frame")
    readings = watch_calls(monitor.recognizer.expressions, "logits")
    both, frames = 0, clip("drive-talking.avi")[::2]
    for time_s, image in frames:
        before = len(meshes), len(readings)
        monitor.step(image, time_s)
        both += time_s > 0 and len(meshes) > before[0] and len(readings) > before[1]
    assert both == 0
    assert 4.5 < len(readings) / frames[-1].time_s < 5.1
