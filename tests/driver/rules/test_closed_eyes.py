"""Microsleep, sleep, and what becomes of them when the driver cannot be seen."""

import pytest

from edge_fer.perception import visibility
from edge_fer.perception.state.reader import Mouth
from tests.driver.timelines import (
    CALM,
    CLOSED,
    DARK,
    DOWN,
    GONE,
    NO_FRAMES,
    PROFILE,
    SHUT,
    SUNGLASSES,
    YAWN,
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


def test_long_closures_alert_on_time_and_blinks_do_not(fps):
    assert alerts(replay([(1.6, CALM), (0.4, CLOSED)] * 30, fps)) == []
    events = replay([(4, CALM), (1.6, CLOSED), (2.4, CALM), (4, CLOSED), (2, CALM)], fps)
    assert alerts(events) == [
        ("microsleep", "recovered"),
        ("microsleep", "sleep"),
        ("sleep", "recovered"),
    ]
    start, end = started(events, "sleep"), ended(events, "sleep")
    assert (start.began_s, start.offset_s, end.began_s) == pytest.approx((8, 11, 12))
    assert (start.cause, start.duration_s) == ("eyes_closed", None)
    assert (end.cause, end.duration_s) == ("eyes_closed", pytest.approx(4))


def test_six_seconds_are_unresponsive_and_sleep_stays_open_beside_it(fps):
    events = replay([(4, CALM), (8, CLOSED), (2, CALM)], fps)
    assert alerts(events)[1:] == [("sleep", "recovered"), ("unresponsive", "recovered")]
    start = started(events, "unresponsive")
    assert (start.began_s, start.offset_s) == pytest.approx((4, 10))
    assert start.cause == "eyes_closed"
    assert ended(events, "sleep").offset_s == ended(events, "unresponsive").offset_s


def test_a_longer_sleep_timer_also_delays_unresponsive(fps):
    events = replay([(4, CALM), (8.8, CLOSED)], fps, sleep_s=8)
    assert started(events, "unresponsive").offset_s == pytest.approx(12)


def test_someone_asleep_from_the_first_frame_is_found(fps):
    start = started(replay([(4, CLOSED)], fps), "sleep")
    assert (start.began_s, start.offset_s) == pytest.approx((0, 3))


@pytest.mark.parametrize("loss", [GONE, DARK, unseen(visibility.BLOCKED), PROFILE])
def test_a_face_that_is_lost_in_a_microsleep_escalates_for_as_long_as_it_is_gone(fps, loss):
    events = replay([(4, CALM), (1.6, CLOSED), (100, loss), (2, CALM)], fps)
    assert started(events, "sleep").offset_s == pytest.approx(7)
    assert started(events, "unresponsive").offset_s == pytest.approx(10)
    assert {("sleep", "recovered"), ("unresponsive", "recovered")} <= set(alerts(events))
    assert ended(events, "sleep").began_s == pytest.approx(105.6)
    assert "no_driver" not in statuses(events)


def test_eyes_that_are_covered_in_sleep_have_not_recovered(fps):
    events = replay([(4, CALM), (4, CLOSED), (10, SUNGLASSES), (1, CLOSED)], fps)
    assert alerts(events)[1] == ("sleep", "stopped")
    events = replay([(4, CALM), (4, CLOSED), (40, SUNGLASSES), (0.4, CLOSED), (2, CALM)], fps)
    assert alerts(events) == [("microsleep", "sleep"), ("sleep", "eyes_hidden")]


@pytest.mark.parametrize("mouth", [Mouth(0.1, 0.25), Mouth(0.05, 0.5), Mouth(0.0, 0.15)])
def test_a_slack_jaw_a_laugh_or_a_smile_does_not_excuse_closed_eyes(fps, mouth):
    events = replay([(4, CALM), (4, seen("happiness", eyes=SHUT, mouth=mouth))], fps)
    assert started(events, "microsleep").offset_s == pytest.approx(5)
    assert "yawn" not in names(events)


def test_a_yawn_delays_the_alert_but_never_past_six_seconds(fps):
    assert names(replay([(4, CALM), (5, YAWN), (0.6, CLOSED), (2, CALM)], fps)) == ["yawn"]
    sleep = started(replay([(4, CALM), (12, YAWN)], fps), "sleep")
    assert (sleep.began_s, sleep.offset_s) == pytest.approx((4, 10))
    sleep = started(replay([(4, CALM), (3, YAWN), (3, CLOSED)], fps), "sleep")
    assert (sleep.began_s, sleep.offset_s) == pytest.approx((4, 8), abs=0.21)


def test_a_yawn_does_not_end_an_open_alert(fps):
    events = replay([(4, CALM), (1.6, CLOSED), (3, YAWN)], fps)
    assert started(events, "sleep").offset_s == pytest.approx(7)


def test_an_awake_look_down_is_no_sleep_and_no_drowsiness(fps):
    events = replay([(6, CALM), (5, DOWN)] * 4 + [(2, CALM)], fps)
    assert set(names(events)) == {"looking_away"}


def test_eyes_that_close_before_the_head_drops_are_sleep(fps):
    events = replay([(6, CALM), (0.8, CLOSED), (3, DOWN)], fps)
    assert started(events, "sleep").offset_s == pytest.approx(9)


def test_eyes_that_close_in_a_head_that_had_sagged_are_sleep(fps):
    events = replay([(20, CALM), (6, seen(drop=26)), (1.6, seen(eyes=SHUT, drop=26))], fps)
    assert names(events) == ["microsleep"]


@pytest.mark.parametrize("gap", [DARK, GONE, PROFILE, SUNGLASSES, NO_FRAMES])
def test_unseen_time_is_neither_closed_nor_open(fps, gap):
    assert alerts(replay([(4, CALM), (0.4, CLOSED), (1.8, gap), (0.4, CLOSED)], fps)) == []
    events = replay([(4, CALM), (0.8, CLOSED), (1, gap), (0.8, CLOSED)], fps)
    start = started(events, "microsleep")
    assert (start.began_s, start.offset_s) == pytest.approx((4, 6))


def test_surely_shut_eyes_in_a_slightly_lowered_head_are_sleep_even_when_parked(fps):
    assert "sleep" in names(replay([(6, CALM), *at(0, (5, seen(eyes=SHUT, drop=22)))], fps))


@pytest.mark.parametrize("before", [[], [(6, CALM)]])
@pytest.mark.parametrize(
    "lolling", [PROFILE, seen(eyes=None, drop=-40, visibility=visibility.HEAD_TURNED)]
)
def test_a_sleeper_whose_head_lolls_out_of_sight_escalates(fps, before, lolling):
    events = replay([*before, (2, CLOSED), (60, lolling)], fps)
    assert ("unresponsive", "stopped") in alerts(events)


def test_at_two_frames_a_second_one_open_frame_ends_a_closure():
    assert alerts(replay([(6, CALM)] + [(0.5, CLOSED), (0.5, CALM)] * 5, 2)) == []


def test_a_camera_of_one_frame_a_second_has_no_gaps():
    assert started(replay([(6, CALM), (5, CLOSED)], 1), "sleep").offset_s == 9
