"""Timelines of faults, and the verdicts that they give."""

import random

import pytest

from edge_fer.driver.mount.faults import Fault
from edge_fer.driver.mount.verdict import LONGEST_CHECK_S, MountJudge

FINE, ASIDE, CUT, BLUR = set(), {Fault.TOO_FAR_LEFT}, {Fault.AIM_UP}, {Fault.BLURRED}
LOST, BLINK, HAND = {Fault.NO_FACE}, {Fault.EYES_CLOSED}, {Fault.MOUTH_HIDDEN}
YAWN = {Fault.TOO_LOW, Fault.EYES_CLOSED}  # with the head thrown back
RATES = pytest.mark.parametrize("fps", [2, 5, 30])


def changes(timeline, fps):
    """Each new verdict with its time: "good", "checking", or the set of faults."""
    judge, found, last, index = MountJudge(), [], "checking", 0
    for seconds, faults in timeline:
        for _ in range(round(seconds * fps)):
            if faults is not None:
                judge.update(index / fps, faults, is_yawning=faults is YAWN)
            assert bool(judge.faults) == (judge.state == "bad")
            if (now := set(judge.faults) or judge.state) != last:
                found.append((index / fps, last := now))
            index += 1
    return found


def verdicts(timeline, fps):
    return [verdict for _, verdict in changes(timeline, fps)]


@RATES
def test_nothing_is_approved_until_enough_has_been_seen(fps):
    assert changes([(3, FINE)], fps) == []
    assert changes([(5, FINE)], fps) == [(pytest.approx(3.5, abs=0.2), "good")]
    assert verdicts([(3, FINE), (9, CUT)], fps) == [CUT]


@RATES
@pytest.mark.parametrize("passing", [(3, ASIDE), (3, LOST), (0.5, BLINK), (6, YAWN), (6, HAND)])
@pytest.mark.parametrize("before_s", [0, 2, 6])
def test_a_mirror_check_blink_or_yawn_changes_no_verdict(fps, passing, before_s):
    assert verdicts([(before_s, FINE), passing, (8, FINE)], fps) == ["good"]
    if passing[1] not in (ASIDE, LOST):
        assert verdicts([(before_s, CUT), passing, (8, CUT)], fps) == [CUT]


@RATES
def test_a_knock_and_a_fix_each_show_within_four_seconds(fps):
    found = changes([(10, FINE), (10, CUT), (10, BLUR), (10, FINE)], fps)
    assert [verdict for _, verdict in found if verdict != CUT | BLUR] == ["good", CUT, BLUR, "good"]
    assert all(time_s % 10 <= 4 for time_s, _ in found)


@RATES
def test_a_mirror_check_adds_nothing_to_standing_advice(fps):
    assert verdicts([(6, BLUR), (2, BLUR | ASIDE), (4, BLUR), (2, LOST), (4, BLUR)], fps) == [BLUR]


@RATES
@pytest.mark.parametrize("faults", [BLINK, HAND, YAWN])
def test_what_would_pass_is_a_fault_when_it_stays(fps, faults):
    ((time_s, verdict),) = changes([(30, faults)], fps)
    assert (verdict, time_s <= 10.5) == (faults, True)


def test_a_mount_that_works_half_the_time_or_fails_in_turns_is_not_approved():
    assert verdicts([(0.4, FINE), (0.4, LOST)] * 40, 5) == [LOST]
    in_turns = [(0.4, CUT), (0.4, LOST), (0.4, BLUR)] * 20
    assert verdicts([(5, FINE), *in_turns], 5)[1:] in ([CUT], [LOST], [BLUR])


def test_a_gap_in_the_frames_starts_the_check_again():
    assert verdicts([(5, FINE), (4, None), (5, CUT)], 5) == ["good", "checking", CUT]


@pytest.mark.parametrize("seed", range(20))
def test_glances_well_apart_never_show_and_any_lasting_state_does(seed):
    rng = random.Random(seed)
    fps, timeline = rng.choice([2, 5, 15]), []
    for _ in range(10):
        timeline += [(rng.uniform(0, 2.7), rng.choice([ASIDE, LOST, BLINK, YAWN])), (5, FINE)]
    assert verdicts(timeline, fps) == ["good"]
    kinds = [FINE, ASIDE, CUT, LOST, BLINK, HAND]
    muddle = [(rng.uniform(0, 2), rng.choice(kinds)) for _ in range(40)]
    assert changes(muddle, fps)[0][0] <= 1.5 * LONGEST_CHECK_S
    assert verdicts([*muddle, (4.5, FINE)], fps)[-1] == "good"
    assert verdicts([*muddle, (4.5, BLUR)], fps)[-1] == BLUR
