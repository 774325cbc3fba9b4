"""Yawns, and drowsiness."""

from edge_fer.perception.state.reader import Mouth
from tests.driver.timelines import (
    CALM,
    CLOSED,
    LAUGH,
    SUNGLASSES,
    YAWN,
    alerts,
    names,
    replay,
    seen,
    started,
)
from tests.support import values

SLOW_BLINKS = [(2.2, CALM), (0.8, CLOSED)] * 18


def test_slow_closures_add_up_to_drowsy_and_wear_off(fps):
    events = replay([*SLOW_BLINKS, (70, CALM)], fps)
    assert alerts(events) == [("drowsy", "recovered")]
    assert started(events, "drowsy").cause == "eyes_closed"


def test_drowsiness_does_not_wear_off_behind_sunglasses(fps):
    assert alerts(replay([*SLOW_BLINKS, (70, SUNGLASSES)], fps)) == [("drowsy", "eyes_hidden")]


def test_a_yawn_is_no_expression_and_three_are_drowsiness(fps):
    events = replay([(4, CALM), (4, YAWN)] * 3 + [(4, CALM)], fps)
    assert names(events) == ["yawn"] * 3 + ["drowsy"]
    assert started(events, "drowsy").cause == "yawns"
    assert values(events, "emotion") == ["neutral"]


def test_talking_and_laughing_are_no_yawn(fps):
    assert alerts(replay([(0.6, seen(mouth=Mouth(0.9, 0.6))), (0.2, CALM)] * 20, fps)) == []
    assert alerts(replay([(4, CALM), (5, LAUGH)], fps)) == []


def test_a_hand_over_a_yawn_neither_splits_it_nor_is_its_end(fps):
    covered = seen(mouth=None)
    events = replay([(4, CALM), (2, YAWN), (1, covered), (2, YAWN), (2, CALM)], fps)
    assert alerts(events) == [("yawn", "recovered")]
    assert alerts(replay([(4, CALM), (2, YAWN), (5, covered)], fps)) == [("yawn", "mouth_hidden")]
