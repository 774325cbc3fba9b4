import pytest

from edge_fer.perception.expression.labels import LABELS
from edge_fer.perception.state.reader import Mouth
from tests.driver.timelines import (
    CALM,
    CLOSED,
    SMILE,
    replay,
    seen,
)
from tests.support import values


def test_a_change_of_expression_is_one_event_and_a_flicker_none(fps):
    events = replay([(2, CALM), (0.2, SMILE), (2, CALM), (2, SMILE), (2, CALM)], fps)
    changes = [(event.previous, event.emotion) for event in events if event.type == "emotion"]
    assert changes == [(None, "neutral"), ("neutral", "happiness"), ("happiness", "neutral")]


@pytest.mark.parametrize(
    "unclear", [seen("fear", 0.25), CLOSED, seen("anger", left_eye=None, mouth=None)]
)
def test_weak_scores_a_sleeping_face_and_one_eye_alone_are_unknown(fps, unclear):
    assert values(replay([(2, CALM), (5, unclear)], fps), "emotion") == ["neutral", "unknown"]


def test_two_labels_that_share_the_vote_do_not_take_turns(fps):
    def split(share):
        return seen(scores=dict.fromkeys(LABELS, 0.0) | {"neutral": share, "happiness": 1 - share})

    events = replay([(2, split(0.65))] + [(2, split(0.55)), (2, split(0.45))] * 5, fps)
    assert values(events, "emotion") == ["neutral"]


def test_surprise_with_a_parted_mouth_is_logged(fps):
    events = replay([(2, CALM), (2, seen("surprise", mouth=Mouth(0.1, 0.25))), (2, CALM)], fps)
    assert values(events, "emotion") == ["neutral", "surprise", "neutral"]
