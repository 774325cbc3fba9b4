"""Status, limits, people, and what holds on any drive."""

import math
import random

import numpy as np
import pytest
from msgspec.structs import replace

from edge_fer import DriverSettings, EdgeFerError
from edge_fer.driver import rules
from edge_fer.driver.policy import Policy
from edge_fer.driver.rules.base import Condition
from edge_fer.perception import visibility
from tests.driver.timelines import (
    AWAY,
    CALM,
    CLOSED,
    DARK,
    DOWN,
    GONE,
    LAUGH,
    NO_FRAMES,
    PROFILE,
    SMILE,
    SUNGLASSES,
    YAWN,
    alerts,
    at,
    ended,
    frames,
    replay,
    seen,
    unseen,
)
from tests.support import values


@pytest.mark.parametrize(
    ("limit", "limited"),
    [
        ("eyes_hidden", SUNGLASSES),
        ("mouth_hidden", seen(mouth=None)),
        ("seat_unsure", seen(seat_unsure=True)),
    ],
)
def test_a_limit_is_told_within_ten_seconds_and_a_passing_one_is_not(fps, limit, limited):
    events = replay([(4, CALM), (2, limited), (4, CALM), (10, limited), (4, CALM)], fps)
    assert values(events, "limits") == [(), (limit,), ()]
    (told,) = (event for event in events if getattr(event, "limits", ()))
    assert (told.status, told.began_s) == ("watching", pytest.approx(10))


def test_a_turned_head_does_not_clear_a_limit(fps):
    events = replay([(6, SUNGLASSES), (2.6, PROFILE), (6, SUNGLASSES)], fps)
    assert values(events[:-1], "limits") == [(), ("eyes_hidden",)]


def test_the_next_person_starts_afresh(fps):
    other = seen("happiness", turn=-50, person=2)
    events = replay([(10, CALM), (2, CLOSED), (10, other)], fps)
    assert alerts(events) == [("microsleep", "no_driver")]
    last = [event for event in events if event.type == "emotion"][-1]
    assert (last.previous, last.scores) == (None, pytest.approx(other.expression.scores))


@pytest.mark.parametrize(
    "clock", [math.floor, lambda t: t - 1000, lambda t: t + 1.8e9, lambda t: t // 0.5 / 2 + t / 1e3]
)
def test_sleep_is_found_on_a_coarse_negative_large_or_bursty_clock(clock):
    policy = Policy(DriverSettings())
    for now in frames([(6, CALM), (5, CLOSED)], 15):
        policy.update(replace(now, time_s=clock(now.time_s)))
    assert policy.open_alerts == ("sleep",)


@pytest.mark.parametrize("danger", [DOWN, CLOSED])
def test_a_camera_fault_ends_the_alerts_but_a_lost_driver_is_alerted_again(danger):
    policy = Policy(DriverSettings())
    for now in frames([(6, CALM), (2, danger), (8, GONE)], 15):
        policy.update(now)
    policy.interrupt(19, 16, visibility.Visibility("camera_lost"))
    assert policy.open_alerts == ()
    for now in frames([(30, NO_FRAMES), (7, GONE)], 15):
        policy.update(now)
    assert "unresponsive" in policy.open_alerts


def test_a_new_rule_needs_only_to_be_listed(fps):
    class Masked:
        def __init__(self, settings):
            pass

        def conditions(self, now):
            yield Condition("masked", now.observation.mouth is None, now.time_s)

    rules.RULES.append(Masked)
    try:
        events = replay([(1, CALM), (2, seen(mouth=None)), (1, CALM)], fps)
    finally:
        rules.RULES.remove(Masked)
    assert ended(events, "masked").duration_s == pytest.approx(2)


@pytest.mark.parametrize(
    "wrong",
    [
        *({"sleep_s": value} for value in (-1, 0.5, math.nan, math.inf, "3", None, True)),
        *({"min_confidence": 60}, {"drowsy_yawns": 0}, {"emotion": "no"}, {"gaze": "up"}),
    ],
)
def test_settings_are_checked_in_python_too(wrong):
    with pytest.raises(EdgeFerError, match=f"driver.{next(iter(wrong))}"):
        DriverSettings(**wrong)


def test_settings_take_whole_numbers_lists_and_numpy_numbers():
    assert DriverSettings(sleep_s=4, seat=[0, 0, 0.5, 1], yawn_s=np.float64(2)).sleep_s == 4


SIGHTS = [CALM, CALM, CLOSED, CLOSED, SMILE, LAUGH, YAWN, AWAY, DOWN, SUNGLASSES, PROFILE]
SIGHTS += [seen(mouth=None), seen(person=2), GONE, DARK, unseen(visibility.GLARE), NO_FRAMES]
# What must be in view for each alert to end as recovered.
EVIDENCE = {"eyes_closed": "eyes", "yawns": "mouth"}


def random_drive(seed):
    rng = random.Random(seed)
    speeds = [None] if seed % 2 else [None, 0, 6, 80, 80]
    scenes = ((rng.expovariate(0.4), rng.choice(SIGHTS)) for _ in range(80))
    return [part for scene in scenes for part in at(rng.choice(speeds), scene)]


@pytest.mark.parametrize("seed", range(16))
def test_any_drive_gives_ordered_events_and_paired_alerts(fps, seed):
    events = replay(random_drive(seed), fps)
    assert [event.offset_s for event in events] == sorted(event.offset_s for event in events)
    open_alerts, ended_s, status = {}, {}, None
    for event in events:
        assert 0 <= event.began_s <= event.offset_s
        if event.type == "status":
            status = event.status
        elif event.type == "emotion":
            assert status == "watching"
            assert event.emotion != event.previous
        elif event.state == "start":
            assert event.alert not in open_alerts
            assert event.began_s >= ended_s.get(event.alert, 0)
            assert event.alert != "unresponsive" or {"sleep", "looking_away"} & set(open_alerts)
            assert event.cause is not None
            open_alerts[event.alert] = event
        else:
            start = open_alerts.pop(event.alert)
            assert (start.alert_id, start.cause) == (event.alert_id, event.cause)
            assert event.duration_s == event.began_s - start.began_s >= 0
            ended_s[event.alert] = event.began_s
    assert ended_s
    assert not open_alerts


@pytest.mark.parametrize("seed", range(16))
def test_unknown_time_is_no_recovery_and_starts_no_sleep(fps, seed):
    drive = random_drive(seed)
    seen_at = {now.time_s: now for now in frames(drive, fps)}
    asleep_until_s = -1.0
    for event in (e for e in replay(drive, fps) if e.type == "alert" and e.reason != "stopped"):
        now = seen_at[event.offset_s]
        if event.state == "end" and event.reason is None:
            # `unresponsive` can pass from a glance to closed eyes, and `drowsy` to yawns.
            either = event.alert in ("unresponsive", "drowsy")
            assert getattr(now, "head" if either else EVIDENCE.get(event.cause, "head"))
            assert event.alert not in ("microsleep", "sleep") or now.eyes.closed < 0.5
        if event.alert in ("microsleep", "sleep"):
            if event.state == "start" and asleep_until_s < event.offset_s:
                assert now.eyes.closed > 0.5
            asleep_until_s = math.inf if event.state == "start" else event.offset_s
