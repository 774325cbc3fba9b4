"""Driver state on made-up readings: (seconds, what is seen), at several frame rates."""

import random

import pytest

from edge_fer import DriverSettings, Reading
from edge_fer.driver.state import DriverState
from edge_fer.perception import visibility
from edge_fer.perception.expression.labels import LABELS
from edge_fer.perception.face.shape import Shape
from tests.support import values

pytestmark = pytest.mark.parametrize("fps", [5, 15, 30])


def seen(emotion="neutral", score=0.9, closed=0.0, yaw=30, pitch=-10, gap=0.02, width=0.8, **more):
    """The camera is at the mirror, so the resting head is turned."""
    scores = {label: score if label == emotion else (1 - score) / 6 for label in LABELS}
    scores = more.get("scores", scores)
    x = more.get("x", 0)
    shape = Shape(x + 0j, x + 60 + 0j, x + 30 + 60j, 60 + 0j, yaw, pitch, gap, width)
    hidden = more.get("hidden", ())
    return Reading(
        (0, 0, 9, 9), emotion, scores, {}, hidden, closed, yaw, pitch, gap, width, 120, shape
    )


CALM = seen()
CLOSED = seen(closed=0.99)
SMILE = seen("happiness", width=1.1, gap=0.15)
LAUGH = seen("happiness", width=1.15, gap=0.5, closed=0.99)
YAWN = seen("anger", gap=0.7, closed=0.99)
AWAY = seen(yaw=-10)
SUNGLASSES = seen(hidden=("left_eye", "right_eye"))


def replay(drive, fps, **settings):
    state = DriverState(DriverSettings(**settings), LABELS)
    events, frame, end_s, track = [], 0, 0.0, 1
    for seconds, what in drive:
        end_s += seconds
        while frame / fps < end_s - 1e-9:
            if isinstance(what, Reading):
                events += state.update(
                    frame / fps, visibility.sight_of_face(what, state.sight), what, track
                )
            else:
                events += state.update(frame / fps, what, None)
                track += 1
            frame += 1
    return events + state.interrupt(end_s, end_s, visibility.Visibility("stopped"))


def alerts(events):
    return [f"{event.alert} {event.state}" for event in events if event.type == "alert"]


def started(events, alert):
    (start,) = (e for e in events if e.type == "alert" and (e.alert, e.state) == (alert, "start"))
    return start


def test_a_change_of_expression_is_one_event_and_a_flicker_none(fps):
    events = replay([(2, CALM), (0.2, SMILE), (2, CALM), (2, SMILE), (2, CALM)], fps)
    changes = [(event.previous, event.emotion) for event in events if event.type == "emotion"]
    assert changes == [(None, "neutral"), ("neutral", "happiness"), ("happiness", "neutral")]


def test_scores_that_support_no_label_are_unknown(fps):
    events = replay([(2, CALM), (4, seen("fear", 0.25))], fps)
    assert values(events, "emotion") == ["neutral", "unknown"]


def test_two_labels_that_share_the_vote_do_not_take_turns(fps):
    def split(share):
        return seen(scores=dict.fromkeys(LABELS, 0.0) | {"neutral": share, "happiness": 1 - share})

    events = replay([(2, split(0.65))] + [(2, split(0.55)), (2, split(0.45))] * 5, fps)
    assert values(events, "emotion") == ["neutral"]


def test_long_closures_alert_on_time_and_blinks_do_not(fps):
    blinks = [(1.6, CALM), (0.4, CLOSED)] * 30
    assert alerts(replay(blinks, fps)) == []
    events = replay([(4, CALM), (1.6, CLOSED), (2.4, CALM), (4, CLOSED), (2, CALM)], fps)
    assert alerts(events) == [
        *("microsleep start", "microsleep end") * 2,
        *("sleep start", "sleep end"),
    ]
    sleep = started(events, "sleep")
    assert (sleep.began_s, sleep.offset_s) == pytest.approx((8, 11))


def test_a_sleeping_driver_is_not_neutral(fps):
    assert values(replay([(2, CALM), (5, CLOSED)], fps), "emotion") == ["neutral", "unknown"]


def test_sleep_with_an_open_mouth_is_still_sleep(fps):
    assert "sleep start" in alerts(replay([(4, CALM), (12, YAWN)], fps))


def test_laughter_and_sunglasses_raise_nothing(fps):
    assert alerts(replay([(4, CALM), (5, LAUGH), (2, CALM), (20, SUNGLASSES)], fps)) == []


def test_slow_closures_add_up_to_drowsy_and_wear_off(fps):
    events = replay([(2.2, CALM), (0.8, CLOSED)] * 18 + [(70, CALM)], fps)
    assert alerts(events) == ["drowsy start", "drowsy end"]
    assert events[-2].reason is None


def test_a_yawn_is_no_expression_and_three_are_drowsiness(fps):
    events = replay([(4, CALM), (4, YAWN)] * 3 + [(4, CALM)], fps)
    assert [a for a in alerts(events) if "start" in a] == ["yawn start"] * 3 + ["drowsy start"]
    assert values(events, "emotion") == ["neutral"]


def test_talking_is_no_yawn(fps):
    assert alerts(replay([(0.6, seen(gap=0.6)), (0.2, CALM)] * 20, fps)) == []


def test_surprise_with_a_parted_mouth_is_logged(fps):
    events = replay([(2, CALM), (2, seen("surprise", gap=0.25)), (2, CALM)], fps)
    assert values(events, "emotion") == ["neutral", "surprise", "neutral"]


@pytest.mark.parametrize("glance", [AWAY, seen(yaw=60), seen(pitch=-45)])
def test_one_long_glance_alerts_and_mirror_checks_do_not(fps, glance):
    assert alerts(replay([(4.4, CALM), (1.2, glance)] * 20, fps)) == []
    events = replay([(4, CALM), (6, glance), (2, CALM)], fps)
    assert alerts(events) == ["looking_away start", "looking_away end"]
    assert started(events, "looking_away").offset_s == pytest.approx(7)


def test_many_short_glances_are_distraction(fps):
    events = replay([(5, CALM)] + [(2, AWAY), (1, CALM)] * 7 + [(30, CALM)], fps)
    assert alerts(events) == ["distracted start", "distracted end"]


def test_a_head_that_turns_out_of_sight_is_still_looking_away(fps):
    events = replay([(4, CALM), (0.4, seen(yaw=60)), (4, visibility.NO_DRIVER), (2, CALM)], fps)
    assert alerts(events) == ["looking_away start", "looking_away end"]
    assert values(events, "status") == ["watching", "cannot_see", "watching", "stopped"]
    assert values(events, "reason") == ["head_turned"]


def test_the_status_says_when_the_pose_is_known_and_a_wrong_one_is_put_right(fps):
    events = replay([(3.4, AWAY), (60, CALM)], fps)
    watching = [event for event in events if getattr(event, "status", "") == "watching"]
    assert [event.pose_ready for event in watching] == [False, True]
    assert watching[1].offset_s < 5
    assert events[-2].offset_s < 20
    assert replay([(60, AWAY), (60, CALM)], fps)[-2].offset_s < 85


def test_a_head_thrown_back_early_does_not_become_the_road(fps):
    assert alerts(replay([(4, CALM), (6, seen(pitch=25)), (10, CALM)], fps)) == []


def test_looking_at_a_lap_does_not_become_the_road(fps):
    assert replay([(120, CALM), (40, seen(pitch=-45))], fps)[-2].reason == "stopped"


def test_a_head_that_drops_out_of_sight_is_no_empty_seat(fps):
    dropping = seen(closed=0.99, pitch=-45)
    events = replay([(4, CALM), (1.4, dropping), (6, visibility.NO_DRIVER)], fps)
    assert "no_driver" not in values(events, "status")
    assert started(events, "looking_away").offset_s == pytest.approx(7)


@pytest.mark.parametrize("loss", [visibility.NO_DRIVER, visibility.DARK, visibility.BLOCKED])
def test_losing_the_driver_ends_the_alert(fps, loss):
    *_, end, status, _ = replay([(4, CALM), (4, CLOSED), (4, loss)], fps)
    assert (end.alert, end.state, end.reason) == ("sleep", "end", loss.status)
    assert (status.status, status.reason, status.began_s) == (*loss, pytest.approx(8))


def test_the_next_person_starts_afresh(fps):
    other = seen("happiness", yaw=-20, x=400)
    events = replay([(10, CALM), (2, visibility.NO_DRIVER), (10, other)], fps)
    assert alerts(events) == []
    first = [event for event in events if event.type == "emotion"][1]
    assert (first.previous, first.scores) == (None, pytest.approx(other.scores))


def test_one_eye_is_too_little(fps):
    events = replay([(2, CALM), (4, seen("anger", hidden=("left_eye", "mouth")))], fps)
    assert values(events, "emotion") == ["neutral", "unknown"]


def test_emotion_can_be_turned_off_alone(fps):
    events = replay([(4, SMILE), (2, CLOSED)], fps, emotion=False)
    assert (values(events, "emotion"), alerts(events)) == (
        [],
        ["microsleep start", "microsleep end"],
    )


def test_a_stern_face_becomes_neutral_and_a_held_expression_does_not(fps):
    stern = seen(scores=dict.fromkeys(LABELS, 0.02) | {"anger": 0.65, "neutral": 0.25})
    assert values(replay([(70, stern)], fps), "emotion") == ["anger"]
    assert values(replay([(100, CALM), (70, stern)], fps), "emotion") == ["neutral", "anger"]
    events = replay([(200, stern), (70, seen("anger", 0.95))], fps)
    assert values(events, "emotion") == ["anger", "unknown", "neutral", "anger"]


@pytest.mark.parametrize("seed", range(15))
def test_any_drive_gives_ordered_events_and_paired_alerts(fps, seed):
    rng = random.Random(seed)
    kinds = [CALM, CALM, CLOSED, SMILE, LAUGH, YAWN, AWAY, SUNGLASSES, seen(x=500), seen(yaw=80)]
    kinds += [visibility.NO_DRIVER, visibility.DARK, visibility.GLARE]
    events = replay([(rng.expovariate(0.4), rng.choice(kinds)) for _ in range(60)], fps)
    assert [event.offset_s for event in events] == sorted(event.offset_s for event in events)
    open_alerts, ended_s, status = {}, {}, None
    for event in events:
        assert event.began_s <= event.offset_s
        if event.type == "status":
            status = event.status
            assert status in ("watching", "cannot_see") or not open_alerts
        elif event.type == "emotion":
            assert status == "watching"
            assert event.emotion != event.previous
        elif event.state == "start":
            assert open_alerts.setdefault(event.alert, event.alert_id) == event.alert_id
            assert event.began_s >= ended_s.get(event.alert, 0)
        else:
            assert open_alerts.pop(event.alert) == event.alert_id
            ended_s[event.alert] = event.began_s
    assert not open_alerts
