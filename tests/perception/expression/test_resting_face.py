"""Timelines of one person's logits, and real faces through a stream."""

import numpy as np
import pytest
from msgspec.structs import replace

from edge_fer.perception.expression.bundle import SHIPPED_BUNDLE
from edge_fer.perception.expression.labels import LABELS
from edge_fer.perception.expression.manifest import Calibration, read_manifest
from edge_fer.perception.expression.reader import ExpressionStream
from edge_fer.perception.expression.resting_face import RestingFace
from edge_fer.perception.expression.vote import Vote
from edge_fer.sources.pictures import read_picture
from edge_fer.sources.portraits import portrait
from tests.support import data

VOTE = Vote(replace(read_manifest(SHIPPED_BUNDLE), calibration=Calibration((0.0,) * 7, 1.0)))
ALL, MOUTH_ONLY = [True] * 3, [False, False, True]


def face(**log_odds):
    """Three voters whose sum gives these log odds against neutral."""
    summed = [(log_odds | {"neutral": 0}).get(label, -8.0) for label in LABELS]
    return np.array([summed] * 3) / np.sqrt(3)


CALM, STERN, ANGRY = face(), face(anger=1), face(anger=6)


def labels(timeline, rate_hz):
    """The labels given, without repeats. A stretch is its seconds, its logits, and who sees it."""
    resting, time_s, given = RestingFace(VOTE, LABELS.index("neutral")), 0.0, []
    for seconds, logits, seen in ((*stretch, ALL)[:3] for stretch in timeline):
        for _ in range(round(seconds * rate_hz)):
            time_s += 1 / rate_hz
            resting.learn(time_s, logits, seen)
            label = LABELS[resting.scores(logits, seen).argmax()]
            given += [label] * (given[-1:] != [label])
    return given


@pytest.fixture(params=[2, 5])
def rate_hz(request):
    return request.param


def test_a_stern_face_becomes_neutral_and_real_anger_still_shows(rate_hz):
    assert labels([(200, STERN), (70, ANGRY)], rate_hz) == ["anger", "neutral", "anger"]


def test_an_expression_from_the_first_frame_is_not_taken_for_rest(rate_hz):
    assert labels([(80, STERN)], rate_hz) == ["anger"]
    assert labels([(600, face(sadness=6))], rate_hz) == ["sadness"]


def test_an_expression_held_after_a_calm_start_stays(rate_hz):
    assert labels([(100, CALM), (250, STERN)], rate_hz) == ["neutral", "anger"]


def test_the_same_look_is_an_expression_on_one_person_and_not_on_another(rate_hz):
    assert labels([(10, CALM), (2, face(sadness=-0.3))], rate_hz) == ["neutral", "sadness"]
    downcast = [(10, face(sadness=-0.3)), (2, face(sadness=0.3))]
    assert labels(downcast, rate_hz) == ["neutral"]


def test_what_a_hidden_voter_gave_is_never_learned(rate_hz):
    behind_sunglasses = CALM + [[1], [1], [0]] * np.eye(7)[0] * 30
    timeline = [(60, behind_sunglasses, MOUTH_ONLY), (5, STERN)]
    assert labels(timeline, rate_hz) == ["neutral", "anger"]


def test_a_stream_learns_only_at_rest_and_then_agrees_with_a_given_neutral_face(recognizer):
    reader = recognizer.expressions
    calm = recognizer.find(read_picture(min(data("london/neutral").iterdir())))
    smile, stream = recognizer.find(portrait("smiling")), ExpressionStream(reader)
    for time_s in range(10):
        assert stream.read(calm, (), time_s, at_rest=False) == reader.read(calm, ())
    for time_s in range(10, 20):
        stream.read(calm, (), time_s)
    learned = stream.read(smile, (), 20, at_rest=False)
    assert learned == reader.read(smile, (), neutral=calm) != reader.read(smile, ())
    assert learned.emotion == "happiness"
