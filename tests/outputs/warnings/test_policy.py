"""When each warning is given, as timelines of alerts and speeds."""

import random
from itertools import pairwise
from typing import get_args

import pytest

from edge_fer.events.kinds import Alert, AlertEvent, EmotionEvent, StatusEvent
from edge_fer.outputs.warnings import messages
from edge_fer.outputs.warnings.policy import ALARMS, WarningPolicy
from edge_fer.service.trip import Trip

NO_SOURCE, LOST = "no source", None


def alert(name, from_s, to_s, cause="eyes_closed"):
    return [
        AlertEvent(time_s, time_s, name, state, f"{name}{from_s}", cause=cause)
        for time_s, state in ((from_s, "start"), (to_s, "end"))
    ]


def status(time_s, name="watching", reason=None, limits=()):
    return [StatusEvent(time_s, time_s, name, reason, True, limits)]


def warnings(events, speeds, fps=10, seconds=None):
    """(time, level or "stop"). `speeds` is one speed, or the speed from each time on."""
    policy = WarningPolicy(10, has_speed_source=speeds != NO_SOURCE)
    speeds = speeds if isinstance(speeds, dict) else {0: None if speeds == NO_SOURCE else speeds}
    trip, given = Trip("van", "models", replay=True), []
    events = sorted(events, key=lambda event: event.offset_s)
    for frame in range(round((seconds or events[-1].offset_s + 5) * fps)):
        time_s = frame / fps
        while events and events[0].offset_s <= time_s:
            trip.record(events.pop(0))
        speed = speeds[max(from_s for from_s in speeds if from_s <= time_s)]
        for message in policy.step(time_s, trip.state, speed):
            given.append((time_s, message.level.name if hasattr(message, "level") else "stop"))
    return given


def changes(given):
    return [now for before, now in pairwise([(0, None), *given]) if before[1] != now[1]]


COLLAPSE = alert("microsleep", 1, 3) + alert("sleep", 3, 20) + alert("unresponsive", 6, 20)
ESCALATION = [(1, "microsleep"), (3, "sleep"), (6, "unresponsive"), (20, "stop")]


@pytest.mark.parametrize("fps", [5, 15, 30])
@pytest.mark.parametrize("speeds", [80, LOST, NO_SOURCE, {0: 50, 2: 5, 4: 0}])
def test_sleep_sounds_at_once_escalates_repeats_and_stops_even_as_the_vehicle_slows(speeds, fps):
    given = warnings(COLLAPSE, speeds, fps)
    assert changes(given) == ESCALATION
    assert given[-1] == (20, "stop")
    assert max(after[0] - before[0] for before, after in pairwise(given)) <= 2
    assert len(given) <= 21


def test_more_urgent_is_higher_louder_and_no_slower():
    order = [ALARMS[name] for name in ("looking_away", "microsleep", "sleep", "unresponsive")]
    for milder, stronger in pairwise([messages.NOTICE, messages.ADVICE, *order]):
        assert milder.urgency < stronger.urgency
        assert milder.loudness < stronger.loudness
        assert milder.beeps[0].pitch_hz < stronger.beeps[0].pitch_hz
        assert sum(on_s + off_s for _, on_s, off_s in stronger.beeps) < stronger.period_s
    assert [level.period_s for level in order] == sorted((x.period_s for x in order), reverse=True)


def test_nothing_starts_while_parked_and_an_open_alert_sounds_on_moving_off():
    assert warnings(COLLAPSE + status(0, limits=("eyes_hidden",)), 9.9) == []
    assert changes(warnings(COLLAPSE, {0: 0, 12: 10})) == [(12, "unresponsive"), (20, "stop")]
    assert warnings(alert("drowsy", 1, 60), {0: 0, 30: 40}) == [(30, "advice")]


def test_a_second_closure_after_stopping_is_a_new_warning_and_silent():
    given = warnings(alert("sleep", 1, 5) + alert("sleep", 8, 12), {0: 50, 2: 0})
    assert given[-1] == (5, "stop")


def test_losing_the_speed_while_parked_does_not_silence_an_alert():
    assert warnings(alert("sleep", 1, 9), {0: 0, 5: LOST})[0] == (5, "sleep")


@pytest.mark.parametrize(
    ("speeds", "stop_s"),
    [(NO_SOURCE, 121), (LOST, 121), ({0: 80, 200: 0}, 319.9), (80, 600)],
)
def test_it_gives_up_two_minutes_after_the_vehicle_was_last_known_to_move(speeds, stop_s):
    given = warnings(alert("sleep", 1, 600), speeds)
    assert given[-1] == (pytest.approx(stop_s, abs=0.2), "stop")
    assert given[-2][0] > stop_s - 2


def test_after_giving_up_it_sounds_again_on_moving_or_for_a_new_alert():
    assert changes(warnings(alert("sleep", 1, 300), {0: LOST, 200: 30}))[2] == (200, "sleep")
    events = alert("looking_away", 1, 300, "head_down") + alert("sleep", 200, 210)
    assert changes(warnings(events, LOST))[2:] == [(200, "sleep"), (210, "stop")]


@pytest.mark.parametrize("name", ["looking_away", "unresponsive", "distracted"])
def test_only_a_look_aside_with_no_speed_source_is_silent(name):
    assert warnings(alert(name, 1, 5, "head_aside"), NO_SOURCE) == []
    assert warnings(alert(name, 1, 5, "head_aside"), LOST)[0][0] == 1
    assert warnings(alert(name, 1, 5, "head_down"), NO_SOURCE)[0][0] == 1


def test_drowsy_and_distracted_sound_once_and_never_over_an_alarm():
    both = alert("drowsy", 1, 100) + alert("distracted", 1, 100, "head_down")
    assert warnings(both, 80) == [(1, "advice"), (2, "advice")]
    given = warnings(alert("sleep", 1, 4.5) + alert("drowsy", 2, 100), 80)
    assert changes(given) == [(1, "sleep"), (4.5, "stop"), (5, "advice")]
    given = warnings(alert("drowsy", 1, 100) + alert("sleep", 1.2, 2), 80)
    assert given == [(1, "advice"), (1.2, "sleep"), (2, "stop")]


def test_a_yawn_an_emotion_and_an_empty_seat_make_no_sound():
    anger = [EmotionEvent(2, 2, "anger", None, 0.9, {})]
    statuses = status(6, limits=("mouth_hidden",)) + status(7, "cannot_see", "head_turned")
    assert warnings(alert("yawn", 1, 5) + anger + statuses + status(9, "no_driver"), 80) == []


@pytest.mark.parametrize(
    "blind",
    [
        ("watching", None, ("eyes_hidden",)),
        ("cannot_see", "dark"),
        ("cannot_see", "glare"),
        ("cannot_see", "blocked"),
        ("camera_lost",),
    ],
)
def test_one_notice_covers_a_row_of_tunnels_and_another_comes_much_later(blind):
    events = [e for s in (10, 30, 50, 200) for e in status(s, *blind) + status(s + 10)]
    assert warnings(status(0) + events, 80) == [(10, "notice"), (200, "notice")]


@pytest.mark.parametrize("seed", range(20))
def test_on_any_timeline_an_alarm_sounds_while_moving_and_only_while_its_alert_is_open(seed):
    rng, events, spans = random.Random(seed), [], []
    for name in get_args(Alert):
        times = sorted(rng.sample(range(1, 200), 4))
        for from_s, to_s in (times[:2], times[2:]):
            events += alert(name, from_s, to_s)
            spans += [(from_s, to_s, ALARMS[name].name)] if name in ALARMS else []
    speeds = {from_s: rng.choice([0, 5, 60, LOST]) for from_s in range(0, 210, 10)}
    given = warnings(events, speeds, fps=5)
    alarms = [(s, name) for s, name in given if name not in ("stop", "advice")]
    for time_s, name in alarms:
        assert any(from_s <= time_s < to_s and name == level for from_s, to_s, level in spans)
    for second in range(200):
        if speeds[second // 10 * 10] == 60 and any(a <= second < b for a, b, _ in spans):
            assert any(second - 2 <= time_s <= second for time_s, _ in alarms)
    assert [name for _, name in given if name != "advice"][-1:] in ([], ["stop"])
