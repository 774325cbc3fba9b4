import pytest

from edge_fer.perception.state.open_eyes import OpenEyes
from edge_fer.perception.state.reader import Eye

WIDE, NARROW = Eye(0.005, 0.32, 0, 0), Eye(0.7, 0.13, 0, 0)
DOUBTFUL, SHUT = Eye(0.97, 0.08, 0, 0), Eye(0.999, 0.0, 0, 0)


def after(*history):
    """Returns the learner, and whether doubtful eyes are then judged closed."""
    open_eyes, frame = OpenEyes(), 0
    for seconds, eyes in history:
        for _ in range(round(seconds * 15)):
            open_eyes.judged(eyes, (frame := frame + 1) / 15)
    assert open_eyes.judged(SHUT, frame / 15).closed > 0.5
    return open_eyes, open_eyes.judged(DOUBTFUL, frame / 15).closed > 0.5


def test_doubtful_eyes_are_closed_until_this_persons_are_known_to_be_narrow():
    assert [after(*history)[1] for history in ([], [(5, WIDE)], [(5, NARROW)])] == [
        True,
        True,
        False,
    ]


def test_a_sleeper_whose_eyes_are_misread_now_and_then_teaches_nothing():
    open_eyes, is_closed = after(*[(1, SHUT), (0.3, NARROW)] * 60)
    assert (open_eyes.opening, is_closed) == (None, True)


def test_heavy_lids_do_not_become_the_usual_opening():
    open_eyes, is_closed = after((100, WIDE), (150, NARROW))
    assert (open_eyes.opening, is_closed) == (pytest.approx(WIDE.opening), True)
