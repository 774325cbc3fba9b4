import pytest

from edge_fer.perception.state.reader import Direction
from tests.driver.timelines import (
    AWAY,
    CALM,
    DOWN,
    LOWERED,
    ROAD,
    alerts,
    ended,
    replay,
    seen,
    started,
)

ASIDE = Direction(ROAD.yaw_deg - 45, ROAD.pitch_deg)


def test_the_status_says_when_the_pose_is_known(fps):
    watching = [e for e in replay([(6, CALM)], fps) if getattr(e, "status", "") == "watching"]
    assert [event.pose_ready for event in watching] == [False, True]
    assert watching[1].offset_s == pytest.approx(3, abs=0.25)


@pytest.mark.parametrize(("old_s", "needed_s"), [(4, 12), (20, 60), (200, 300)])
def test_a_new_pose_wins_after_three_times_as_long_or_five_minutes(fps, old_s, needed_s):
    events = replay([(old_s, AWAY), (needed_s + 30, CALM)], fps)
    assert alerts(events) == [("looking_away", "recalibrated"), ("unresponsive", "recalibrated")]
    assert ended(events, "looking_away").offset_s == pytest.approx(old_s + needed_s, abs=1)


def test_a_moved_camera_is_put_right_though_the_driver_checks_mirrors(fps):
    events = replay([(200, AWAY)] + [(9, CALM), (1, seen(turn=40))] * 45, fps)
    assert ended(events, "looking_away").reason == "recalibrated"


@pytest.mark.parametrize(
    "down", [DOWN, seen(eyes=LOWERED, drop=40), seen(eyes=None, drop=30, turn=40)]
)
def test_a_lowered_head_never_wins(down):
    assert alerts(replay([(5, CALM), (400, down)], 5))[0] == ("looking_away", "stopped")


def test_hours_of_mirror_checks_never_win():
    events = replay([(8, CALM), (2, AWAY)] * 400 + [(4, AWAY)], 5)
    assert alerts(events) == [("looking_away", "stopped")]


@pytest.mark.parametrize("first_s", [2, 4])
def test_a_head_thrown_back_early_does_not_become_the_road(fps, first_s):
    assert alerts(replay([(first_s, CALM), (6, seen(drop=-35)), (10, CALM)], fps)) == []


def test_a_trip_that_begins_looking_up_is_put_right(fps):
    events = replay([(4, seen(drop=-50)), (30, seen(drop=-10))], fps)
    assert alerts(events)[0] == ("looking_away", "recalibrated")


@pytest.mark.parametrize(
    ("first", "remembered"),
    [
        ([(4, seen(drop=-35))], None),
        ([(4, seen(turn=-30, drop=-13))], None),
        ([(70, CALM), (220, seen(drop=-35))], None),
        ([(20, CALM), (2.2, seen(turn=-30, drop=-13))], Direction(0, 3)),
    ],
)
def test_an_estimate_that_is_too_high_never_gives_an_endless_alert(first, remembered):
    events = replay([*first, (400, CALM)], 5, remembered=remembered)
    assert {reason for _, reason in alerts(events)} <= {"recalibrated"}


@pytest.mark.parametrize("eyes", [LOWERED, None])
def test_a_collapse_before_the_pose_is_ready_is_still_alerted(fps, eyes):
    events = replay([(2, CALM), (60, seen(eyes=eyes, drop=40))], fps)
    assert alerts(events) == [("looking_away", "stopped"), ("unresponsive", "stopped")]


def test_the_remembered_pose_mends_a_wrong_first_estimate_before_any_alert(fps):
    drive = [(20, AWAY), (30, CALM), (4, AWAY)]
    events = replay(drive, fps, remembered=ROAD)
    assert started(events, "looking_away").offset_s == pytest.approx(53)


def test_a_stale_memory_raises_no_alert(fps):
    assert alerts(replay([(90, CALM)], fps, remembered=ASIDE)) == []
    assert alerts(replay([(10, CALM), (2.6, AWAY), (60, CALM)], fps, remembered=ASIDE)) == []
