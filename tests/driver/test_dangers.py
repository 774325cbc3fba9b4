"""Real faces in danger, and real faces that only seem to be."""

import cv2
import numpy as np
import pytest

from edge_fer import DriverSettings, Monitor
from edge_fer.sources.files import VideoFile
from edge_fer.sources.pictures import pictures_under, read_picture
from edge_fer.sources.portraits import portrait
from tests.driver.streams import labels, posed, spliced, watch
from tests.driver.timelines import alerts, ended, names, started, statuses
from tests.support import data, values

everyone = pytest.mark.parametrize("person", range(1, 11))


def case(name):
    return watch(VideoFile(data(f"../cases/{name}.mp4")))


def alerts_only():
    return Monitor(settings=DriverSettings(emotion=False))


def first_limit(events):
    return next((e.limits, e.offset_s) for e in events if getattr(e, "limits", ()))


def assert_collapse(events):
    assert alerts(events) == [("looking_away", "stopped"), ("unresponsive", "stopped")]
    assert started(events, "looking_away").offset_s == pytest.approx(9.3, abs=0.4)
    assert started(events, "unresponsive").offset_s <= 13
    assert "no_driver" not in statuses(events)


def assert_long_look(events, from_s, to_s):
    assert alerts(events) == [("looking_away", "recovered"), ("unresponsive", "recovered")]
    assert started(events, "looking_away").offset_s == pytest.approx(from_s + 3, abs=0.5)
    assert ended(events, "looking_away").began_s == pytest.approx(to_s, abs=0.5)


def test_collapse():
    assert_collapse(case("collapse"))


def test_slides_out_asleep():
    assert {("sleep", "stopped"), ("unresponsive", "stopped")} <= set(
        alerts(case("slides-out-asleep"))
    )


def test_long_look_aside():
    assert_long_look(case("long-look-aside"), 30, 90)


def test_looks_down_awake():
    assert alerts(case("looks-down-awake")) == [("looking_away", "recovered")]


def test_asleep_with_the_mouth_open():
    sleep = started(case("asleep-mouth-open"), "sleep")
    assert sleep.offset_s <= 6.5
    assert sleep.began_s < 0.5


def test_blinks_around_darkness():
    assert alerts(case("blinks-around-darkness")) == []


def test_passenger_first():
    assert started(case("passenger-first"), "sleep").offset_s == pytest.approx(11, abs=0.6)


def test_sunglasses():
    events = case("sunglasses")
    assert first_limit(events)[1] < 10
    assert (first_limit(events)[0], alerts(events)) == (("eyes_hidden",), [])


def test_dim_dark_skin():
    assert statuses(case("dim-dark-skin")) == ["watching", "stopped"]


def test_mouth_out_of_frame():
    events = case("mouth-out-of-frame")
    assert (first_limit(events)[0], alerts(events)) == (("mouth_hidden",), [])


def test_narrow_eyed_smile():
    events = case("narrow-eyed-smile")
    assert (labels(events), alerts(events)) == (["happiness"], [])


@everyone
def test_anyones_collapse_is_alerted_to_the_end(person, fps):
    dropping = [(0.2, posed(person, tilt)) for tilt in (-15, -30, -60)]
    drive = spliced((6, posed(person)), *dropping, (20, posed(person, -90)), fps=fps)
    assert_collapse(watch(drive, alerts_only()))


@everyone
def test_anyones_long_look_is_alerted_until_they_look_back(person, fps):
    road, aside = posed(person), posed(person, pan=60 if person % 2 else -60)
    drive = spliced((12, road), (24, aside), (5, road), fps=fps)
    assert_long_look(watch(drive, alerts_only()), 12, 36)


@everyone
def test_anyones_look_down_is_no_sleep(person, fps):
    road, halfway, down = (posed(person, tilt) for tilt in (0, -30, -60))
    drive = spliced((6, road), (0.2, halfway), (4.8, down), (0.2, halfway), (2, road), fps=fps)
    assert alerts(watch(drive, alerts_only())) == [("looking_away", "recovered")]


@everyone
@pytest.mark.parametrize("pan", [-45, 45])
def test_a_head_turned_by_45_degrees_is_looking_away(person, pan):
    events = watch(spliced((6, posed(person)), (5, posed(person, pan=pan))), alerts_only())
    assert names(events) == ["looking_away"]
    assert started(events, "looking_away").offset_s == pytest.approx(9, abs=0.5)


@pytest.mark.parametrize("name", ["0065_1.jpg", "0160_1.jpg", "0250_2.jpg"])
def test_real_closed_eyes_raise_sleep_on_time(name):
    closed = cv2.resize(read_picture(data(f"eyes/closed/{name}")), (400, 400))
    awake = cv2.resize(portrait("formal")[40:440, 60:460], (400, 400))
    events = watch(spliced((4, awake), (5, closed)))
    assert names(events) == ["microsleep", "sleep"]
    assert started(events, "sleep").offset_s == pytest.approx(7, abs=0.5)


def test_a_passenger_does_not_end_the_alert_of_a_driver_who_has_collapsed():
    def cabin(driver):
        return np.hstack([driver, posed(7)])

    dropping = [(0.2, cabin(posed(3, tilt))) for tilt in (-30, -60)]
    alone = np.hstack([posed(3), posed(7) * 0 + 150])
    gone = cabin(posed(3) * 0 + 150)
    drive = spliced((1, alone), (5, cabin(posed(3))), *dropping, (70, gone), (2, alone), fps=5)
    events = watch(drive, alerts_only())
    assert alerts(events) == [("looking_away", "recovered"), ("unresponsive", "recovered")]
    assert ended(events, "unresponsive").offset_s > 76


@pytest.mark.parametrize(("seat", "limits"), [("any", [(), ("seat_unsure",)]), ("left", [()])])
def test_two_faces_of_one_size_make_the_seat_unsure_unless_it_is_set(seat, limits):
    pair = np.hstack([posed(2), posed(4)])
    events = watch(spliced((10, pair)), Monitor(settings=DriverSettings(seat=seat)))
    assert values(events[:-1], "limits") == limits


def test_every_skin_is_watched_in_the_same_dim_light():
    for path in pictures_under(data("london/neutral")):
        monitor = alerts_only()
        monitor.step(read_picture(path) // 4, 0.0)
        assert monitor.observation.visibility.status == "watching", path
