"""`looking_away` and `distracted`, with and without the vehicle's speed."""

import pytest

from edge_fer.perception import visibility
from edge_fer.perception.observation import Box
from tests.driver.timelines import (
    AWAY,
    CALM,
    CLOSED,
    DARK,
    DOWN,
    GONE,
    LOWERED,
    PROFILE,
    SHUT,
    SUNGLASSES,
    alerts,
    at,
    ended,
    names,
    replay,
    seen,
    started,
    statuses,
    unseen,
)

TURNING_OUT = [(0.4, seen(turn=22))]
DROPPING_OUT = [(0.2, seen(drop=10)), (0.2, seen(eyes=LOWERED, drop=18))]


@pytest.mark.parametrize(
    ("glance", "cause"), [(AWAY, "head_aside"), (PROFILE, "head_aside"), (DOWN, "head_down")]
)
def test_one_long_glance_alerts_and_mirror_checks_do_not(fps, glance, cause):
    assert alerts(replay([(4.4, CALM), (1.2, glance)] * 20, fps)) == []
    events = replay([(4, CALM), (5, glance), (2, CALM)], fps)
    assert alerts(events) == [("looking_away", "recovered")]
    start = started(events, "looking_away")
    assert (start.offset_s, start.cause) == (pytest.approx(7), cause)


def test_no_look_back_within_three_seconds_is_unresponsive(fps):
    events = replay([(30, CALM), (60, AWAY), (15, CALM)], fps)
    assert alerts(events) == [("looking_away", "recovered"), ("unresponsive", "recovered")]
    assert started(events, "unresponsive").offset_s == pytest.approx(36)
    assert ended(events, "looking_away").duration_s == pytest.approx(60)


def test_a_glance_ends_when_the_head_faces_the_road_even_in_sunglasses(fps):
    events = replay([(4, SUNGLASSES), (4, seen(eyes=None, turn=-45)), (2, SUNGLASSES)], fps)
    assert alerts(events) == [("looking_away", "recovered")]


def test_many_short_glances_are_distraction(fps):
    events = replay([(5, CALM)] + [(2, AWAY), (1, CALM)] * 7 + [(30, CALM)], fps)
    assert alerts(events) == [("distracted", "recovered")]


def test_the_eyes_alone_can_look_down_and_by_choice_aside(fps):
    phone, window = seen(eyes=LOWERED, drop=5, glance=(0, 28)), seen(turn=10, glance=(35, 0))
    events = replay([(6, CALM), (4, phone), (2, CALM)], fps)
    assert started(events, "looking_away").cause == "head_down"
    assert names(replay([(6, CALM)] + [(2, phone), (1, CALM)] * 7, fps)) == ["distracted"]
    assert alerts(replay([(6, CALM), (4, phone)], fps, gaze="off")) == []
    assert alerts(replay([(6, CALM), (4, window)], fps)) == []
    assert names(replay([(6, CALM), (4, window)], fps, gaze="all")) == ["looking_away"]


def test_a_driver_who_leans_toward_the_camera_may_turn_further(fps):
    near = Box(180, 80, 180, 220)
    assert alerts(replay([(6, CALM), (5, seen(turn=30, face=near))], fps)) == []
    assert names(replay([(6, CALM), (5, seen(turn=40, face=near))], fps)) == ["looking_away"]


def test_a_misread_last_pose_does_not_hide_a_drop(fps):
    drive = [(6, CALM), (0.2, DOWN), (0.2, CALM), (10, GONE)]
    assert "unresponsive" in names(replay(drive, fps))


def test_a_head_that_drops_out_of_view_is_alerted_for_as_long_as_it_is_gone(fps):
    events = replay([(6, CALM), *DROPPING_OUT, (400, GONE)], fps)
    assert alerts(events) == [("looking_away", "stopped"), ("unresponsive", "stopped")]
    start = started(events, "unresponsive")
    assert (start.offset_s, start.cause) == (pytest.approx(12.4), "head_down")
    assert statuses(events) == ["watching", "head_turned", "stopped"]


@pytest.mark.parametrize("stray", [seen(eyes=None, drop=10), seen(eyes=None, turn=50, drop=35)])
def test_a_stray_sighting_does_not_end_a_collapse(fps, stray):
    events = replay([(6, CALM), (1, DOWN), (10, GONE), (0.2, stray), (60, GONE)], fps)
    assert alerts(events) == [("looking_away", "stopped"), ("unresponsive", "stopped")]


def test_a_look_aside_that_becomes_a_collapse_starts_again_with_that_cause(fps):
    events = replay([(30, CALM), (7, AWAY), (20, DOWN)], fps)
    assert [reason for _, reason in alerts(events)] == ["head_down"] * 2 + ["stopped"] * 2
    assert events[-2].cause == "head_down"


def test_closed_eyes_in_a_head_that_is_turned_and_lowered_are_a_drop(fps):
    events = replay([(30, CALM), (10, seen(eyes=SHUT, turn=50, drop=35))], fps)
    assert started(events, "unresponsive").cause == "head_down"


def test_darkness_is_a_collapse_only_if_the_head_was_down_as_it_fell(fps):
    assert alerts(replay([(6, CALM), (0.2, seen(drop=16)), (0.2, CALM), (30, DARK)], fps)) == []
    assert "unresponsive" in names(replay([(6, CALM), (0.4, DOWN), (30, DARK)], fps))


def test_a_face_that_sinks_out_of_the_picture_is_a_collapse(fps):
    sinking = [(0.2, seen(eyes=None, face=Box(200, top, 130, 160))) for top in (150, 200, 250)]
    assert "unresponsive" in names(replay([(6, SUNGLASSES), *sinking, (20, GONE)], fps))


def test_a_face_that_turns_out_of_view_may_be_a_driver_getting_out(fps):
    events = replay([(4, CALM), *TURNING_OUT, (4, GONE), (2, CALM)], fps)
    assert alerts(events) == [("looking_away", "recovered")]
    events = replay([(4, CALM), *TURNING_OUT, (30, GONE)], fps)
    assert alerts(events) == [("looking_away", "no_driver")]
    assert statuses(events) == ["watching", "head_turned", "no_driver", "stopped"]
    assert ended(events, "looking_away").offset_s == pytest.approx(14.8, abs=0.3)


def test_a_quick_turn_is_a_glance_though_the_face_is_lost_early(fps):
    events = replay([(4, CALM), (0.2, seen(turn=13)), (4, GONE), (2, CALM)], fps)
    assert alerts(events) == [("looking_away", "recovered")]


def test_nobody_gets_out_of_a_moving_vehicle(fps):
    events = replay(at(80, (4, CALM), *TURNING_OUT, (30, GONE)), fps)
    assert alerts(events) == [("looking_away", "stopped"), ("unresponsive", "stopped")]
    assert {event.speed_kmh for event in events} == {80}


def test_a_face_that_just_goes_is_an_empty_seat(fps):
    events = replay([(4, CALM), (30, GONE)], fps)
    assert (alerts(events), statuses(events)) == ([], ["watching", "no_driver", "stopped"])


@pytest.mark.parametrize("before", [[], [(4, CALM)]])
@pytest.mark.parametrize("loss", [GONE, unseen(visibility.BLOCKED)])
def test_a_moving_vehicle_with_no_face_is_alerted(fps, before, loss):
    events = replay(at(50, *before, (20, loss), (2, CALM)), fps)
    assert alerts(events) == [("looking_away", "recovered"), ("unresponsive", "recovered")]
    assert {event.cause for event in events if event.type == "alert"} == {"no_face"}


def test_darkness_or_a_lost_speed_is_no_missing_face(fps):
    assert alerts(replay(at(50, (4, CALM), (20, DARK)), fps)) == []
    assert alerts(replay([*at(50, (4, CALM), (1, GONE)), (20, GONE)], fps)) == []


def test_a_glance_that_darkness_hides_neither_recovers_nor_escalates(fps):
    events = replay([(4, CALM), (4, AWAY), (20, DARK)], fps)
    assert alerts(events) == [("looking_away", "cannot_see")]


def test_a_parked_driver_may_look_anywhere_but_closed_eyes_are_logged(fps):
    drive = [*at(50, (5, CALM)), *at(0, (60, AWAY), (2, CALM), (2, CLOSED), (1, CALM))]
    events = replay([*drive, *at(80, (10, CALM), (3.4, AWAY))], fps)
    assert names(events) == ["microsleep", "looking_away"]
    assert started(events, "looking_away").offset_s == pytest.approx(83)


@pytest.mark.parametrize("danger", [DROPPING_OUT, TURNING_OUT, [(2, CLOSED)], []])
def test_an_alert_goes_on_as_the_vehicle_slows_until_it_has_stood_empty(fps, danger):
    drive = [*at(80, (6, CALM), *danger, (4, GONE)), *at(6, (20, GONE)), *at(0, (20, GONE))]
    end = ended(replay(drive, fps), "unresponsive")
    stopped_s = sum(seconds for seconds, _ in drive) - 20
    assert (end.reason, end.offset_s) == ("no_driver", pytest.approx(stopped_s + 5, abs=0.7))
