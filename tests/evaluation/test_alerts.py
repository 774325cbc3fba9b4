"""Scoring alerts against labelled spans."""

import shutil
from pathlib import Path

import pytest

from edge_fer.evaluation.alerts import score_clip, summarise
from edge_fer.evaluation.spans import Clip, Span, has_alert_labels
from edge_fer.events.kinds import AlertEvent
from tests.support import command, data, json_lines, refusal

HEADER = "video,start,end,label,subject\n"


def scored(spans, *alerts):
    events = [
        AlertEvent(time_s, time_s, alert, state, str(number))
        for number, (alert, *times_s) in enumerate(alerts)
        for time_s, state in zip(times_s, ("start", "end"), strict=True)
    ]
    return summarise([score_clip(Clip(Path("a.mp4"), "a", [Span(*s) for s in spans]), events, 60)])


@pytest.mark.parametrize(
    ("span", "alert", "found_missed_false"),
    [
        (("eyes_closed", 10, 11.3), ("microsleep", 11, 11.5), (1, 0, 0)),
        (("eyes_closed", 10, 11.2), ("microsleep", 11, 11.5), (0, 0, 0)),
        (("eyes_closed", 10, 14), ("unresponsive", 15, 16), (1, 0, 0)),
        (("eyes_closed", 10, 14), ("sleep", 15.1, 16), (0, 1, 1)),
        (("eyes_closed", 10, 14), ("microsleep", 10.2, 10.9), (0, 1, 0)),
        (("eyes_closed", 10, 14), ("sleep", 5, 12), (1, 0, 1)),
        (("eyes_closed", 10, 14), ("looking_away", 12, 14), (0, 1, 1)),
        (("looking_away", 10, 14), ("unresponsive", 13, 14), (1, 0, 0)),
        (("yawn", 10, 14), ("microsleep", 12, 13), (0, 1, 0)),
        (("unsure", 10, 14), ("yawn", 14.9, 16), (0, 0, 0)),
        (("unsure", 10, 14), ("drowsy", 30, 40), (0, 0, 0)),
    ],
)
def test_the_rules(span, alert, found_missed_false):
    result = scored([span], alert)
    assert (result["found"], result["missed"], result["false"]) == found_missed_false


def test_the_delay_and_the_rate_leave_unsure_time_out():
    spans = [("yawn", 2, 6), ("unsure", 20, 40), ("unsure", 30, 50)]
    result = scored(spans, ("yawn", 3.5, 6), ("yawn", 55, 57))
    assert (result["median_delay_s"], result["false_per_hour"]) == (1.5, 120)
    assert result["by_alert"]["yawn"]["false"] == result["by_subject"]["a"]["false"] == 1
    assert [(e["verdict"], e["start_s"]) for e in result["errors"]] == [("false", 55)]


@pytest.mark.parametrize(
    ("labels", "expressions", "for_alerts"),
    [
        (["Eyes closed", "none"], ["neutral"], True),
        (["yawn", "phone"], ["neutral"], True),
        (["yawn", "neutral"], ["neutral", "yawn"], False),
        (["yawn"], ["neutral", "yawn"], False),
        (["happy"], ["neutral", "happiness"], False),
    ],
)
def test_a_label_that_the_bundle_has_is_an_expression(tmp_path, labels, expressions, for_alerts):
    (tmp_path / "spans.csv").write_text(HEADER + "".join(f"a.mp4,1,2,{x},a\n" for x in labels))
    assert has_alert_labels(tmp_path / "spans.csv", expressions) == for_alerts


@pytest.fixture
def spans(tmp_path):
    shutil.copy(data("clips/drive-yawn.avi"), tmp_path / "yawn.avi")
    return tmp_path / "spans.csv"


def test_the_command_lists_each_error_and_each_unreadable_clip(spans):
    spans.write_text(HEADER + "yawn.avi,4.5,9.5,yawn,a\nyawn.avi,0,3,eyes_closed,a\nb.avi,,,none,b")
    done = command("evaluate", spans)
    assert "missed eyes_closed in" in done.stdout
    assert "b.avi: No such file" in done.stderr
    (result,) = json_lines("evaluate", spans)
    assert result["by_alert"]["yawn"]["found"] == result["missed"] == len(result["problems"]) == 1


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("yawn.avi,1,4,yawn,a\nyawn.avi,5,6,phone,a", "line 3: 'phone' is not an alert label"),
        ("yawn.avi,,,yawn,a", "the start is missing"),
        ("yawn.avi,45,95,yawn,a", "before a span ends"),
        ("b.avi,1,4,yawn,a", "no clip could be scored"),
    ],
)
def test_a_mistake_is_named(spans, rows, cause):
    spans.write_text(HEADER + rows)
    assert cause in refusal("evaluate", spans)


def test_the_drives_give_their_events_and_few_false_alerts():
    (result,) = json_lines("evaluate", data("drives/spans.csv"))
    assert result["found"] + result["missed"] == 20
    assert result["found"] >= 18
    assert result["false"] <= 3


@pytest.mark.mediapipe
def test_the_plain_script_can_be_scored():
    flags = ("--contender", "plain-script", "--only", "p21")
    (result,) = json_lines("evaluate", data("drives/spans.csv"), *flags)
    assert result["by_alert"]["yawn"]["found"] == 1
    assert result["by_alert"]["eyes_closed"]["found"] >= 1
