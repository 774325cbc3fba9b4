"""Real frames through the whole pipeline."""

import cv2
import numpy as np
import pytest

from edge_fer import DriverSettings, EdgeFerError, Monitor
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.tracker import Tracker
from edge_fer.sources.portraits import portrait
from tests.driver.streams import labels, noisy, spliced, watch
from tests.support import clip, values

FPS = 15


def starts(events):
    return [event for event in events if getattr(event, "state", "") == "start"]


def mesh_on_every_frame():
    monitor = Monitor()
    monitor.recognizer.landmarks = Tracker(Seat(), mesh_age_s=0)
    return monitor


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("smile.mp4", ["neutral", "happiness"]),
        ("cry-to-smile.mp4", ["sadness", "happiness"]),
        ("drive-calm.avi", ["neutral"]),
        ("no-face.mp4", []),
    ],
)
def test_the_clips_give_their_expressions(name, expected):
    assert labels(watch(clip(name))) == expected


def test_a_face_that_goes_is_no_driver():
    assert values(watch(clip("face-then-none.mov")), "status") == [
        "watching",
        "no_driver",
        "stopped",
    ]


CHANGES = {
    "as it is": lambda image, index: image,
    "mirrored": lambda image, index: cv2.flip(image, 1),
    "grey": lambda image, index: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
    "half as bright": lambda image, index: image // 2,
    "a tenth as bright": lambda image, index: noisy(image // 10, index),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", ["drive-calm.avi", "drive-yawn.avi", "drive-talking.avi"])
def test_the_drives_give_one_yawn_and_nothing_false(name, change):
    frames = ((t, CHANGES[change](image, index)) for index, (t, image) in enumerate(clip(name)))
    events = watch(frames)
    assert set(labels(events)) <= {"neutral", "happiness"}
    if change == "a tenth as bright" and "cannot_see" in values(events, "status"):
        assert len(starts(events)) <= (name == "drive-yawn.avi")
    else:
        assert [event.alert for event in starts(events)] == ["yawn"] * (name == "drive-yawn.avi")
        assert values(events, "status") == ["watching", "stopped"]


@pytest.mark.parametrize(
    "name",
    [
        *("drive-calm.avi", "drive-yawn.avi", "drive-talking.avi", "smile.mp4", "cry-to-smile.mp4"),
        *("face-then-none.mov", "no-face.mp4"),
    ],
)
def test_following_between_meshes_changes_no_event(name):
    ours, reference = watch(clip(name)), watch(clip(name), mesh_on_every_frame())
    for field in ("emotion", "status", "alert"):
        assert values(ours, field) == values(reference, field)
        times = [[e.offset_s for e in run if e.type == field] for run in (ours, reference)]
        assert times[0] == pytest.approx(times[1], abs=0.3)


@pytest.mark.parametrize(
    ("name", "crossed"),
    [
        ("drive-calm.avi", lambda seen: seen.head.yaw_deg < 15),
        ("drive-calm.avi", lambda seen: seen.head.yaw_deg > 45),
        ("drive-yawn.avi", lambda seen: seen.mouth.opening > 0.25),
        ("face-then-none.mov", lambda seen: seen.face is None),
    ],
)
def test_a_turn_an_opening_mouth_and_a_leaving_driver_are_caught_at_once(name, crossed):
    def first_s(monitor):
        for time_s, image in clip(name):
            monitor.step(image, time_s)
            if crossed(monitor.observation):
                return time_s
        pytest.fail("it never happened")

    assert first_s(Monitor()) - first_s(mesh_on_every_frame()) <= 0.2


def test_a_still_face_that_jitters_is_one_event():
    rng, image = np.random.default_rng(0), portrait("smiling")
    frames = (
        (i / 30, noisy(np.roll(image, rng.integers(-2, 3, 2), (0, 1)), i)) for i in range(300)
    )
    assert [event.emotion for event in watch(frames) if event.type == "emotion"] == ["happiness"]


@pytest.mark.parametrize("seat", ["left", "right"])
def test_a_larger_smiling_passenger_is_never_the_driver(seat):
    passenger = cv2.resize(portrait("smiling")[25:217, 100:356], (640, 480))
    order = 1 if seat == "left" else -1
    # The driver goes while the head is still: a face that is lost in a turn counts as turned away.
    drive = [(t, image if t < 12.6 else image * 0 + 90) for t, image in clip("drive-calm.avi")[::2]]
    frames = ((t, np.hstack([image, passenger][::order])) for t, image in drive)
    events = watch(frames, Monitor(settings=DriverSettings(seat=seat)))
    assert labels(events) == ["neutral"]
    assert values(events, "status") == ["watching", "no_driver", "stopped"]


def test_a_driver_who_is_hidden_for_a_moment_is_not_swapped_for_the_passenger():
    driver, passenger = portrait("formal")[:512], portrait("smiling")
    both, hidden = np.hstack([driver, passenger]), np.hstack([driver * 0 + 90, passenger])
    monitor, lefts = Monitor(), []
    for time_s, image in spliced((2, both), (1.5, hidden), (3, both)):
        monitor.step(image, time_s)
        lefts += [box.x] if (box := monitor.observation.face) else []
    assert len(lefts) > 4.5 * FPS
    assert max(lefts) < 256


@pytest.mark.parametrize(
    ("reason", "spoil"),
    [
        ("dark", lambda image: image // 20),
        ("glare", lambda image: cv2.add(image, image * 0 + 235)),
        ("blocked", lambda image: cv2.GaussianBlur(image, (0, 0), 120)),
    ],
)
def test_cannot_see_has_its_reason_and_no_false_emotion(reason, spoil):
    image = portrait("smiling")
    events = watch(spliced((2, image), (5, spoil(image)), (2, image)))
    assert values(events, "status") == ["watching", "cannot_see", "watching", "stopped"]
    assert (values(events, "reason"), labels(events)) == ([reason], ["happiness"])


def test_covered_regions_lose_their_vote(recognizer):
    image = portrait("smiling")
    shape = recognizer.find(image).shape

    def covered(centre, half_size, colour):
        axes = tuple(round(half * abs(shape.unit)) for half in half_size)
        cv2.ellipse(image, (round(centre.real), round(centre.imag)), axes, 0, 0, 360, colour, -1)
        return recognizer.recognize(image)

    assert recognizer.recognize(image).hidden == ()
    covered(shape.left_eye, (0.45, 0.33), (20, 20, 20))
    reading = covered(shape.right_eye, (0.45, 0.33), (20, 20, 20))
    assert (reading.hidden, reading.eyes_closed) == (("left_eye", "right_eye"), 0)
    image[:] = portrait("smiling")
    assert covered(shape.mouth, (0.8, 0.5), (220, 190, 150)).hidden == ("mouth",)


def test_without_emotion_no_voter_runs_and_alerts_remain(monkeypatch):
    monitor = Monitor(settings=DriverSettings(emotion=False))
    monkeypatch.delattr(type(monitor.recognizer.expressions), "logits")
    events = watch(clip("drive-yawn.avi"), monitor)
    assert (values(events, "emotion"), values(events, "alert")) == ([], ["yawn"])


def test_an_observation_cannot_be_changed():
    monitor = Monitor()
    monitor.step(portrait("smiling"), 0.0, speed_kmh=50)
    assert (monitor.observation.speed_kmh, monitor.observation.person) == (50, 1)
    with pytest.raises(AttributeError):
        monitor.observation.eyes = None


@pytest.mark.parametrize("speed_kmh", [-1, float("nan"), float("inf")])
def test_an_impossible_speed_is_refused(speed_kmh):
    with pytest.raises(EdgeFerError, match="km/h"):
        Monitor().step(portrait("smiling"), 0.0, speed_kmh)


def test_time_that_goes_back_is_refused_and_a_new_size_is_not():
    monitor, image = Monitor(), portrait("smiling")
    monitor.step(image, 1.0)
    monitor.step(image[:60, :90], 1.1)
    with pytest.raises(EdgeFerError, match="monotonic"):
        monitor.step(image, 0.5)


@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_stream_that_changes_size_keeps_its_driver(factor):
    monitor, image = Monitor(), portrait("smiling")
    resized = cv2.resize(image, None, fx=factor, fy=factor)
    events = watch(spliced((4, image), (4, resized)), monitor)
    assert (values(events, "status"), starts(events)) == (["watching", "stopped"], [])
    assert monitor.observation.person == 1
