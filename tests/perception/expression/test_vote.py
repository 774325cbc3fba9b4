import numpy as np
import pytest
from msgspec.structs import replace

from edge_fer.evaluation.metrics import MISSED, Answer, calibration_error, summarise
from edge_fer.perception.expression.bundle import SHIPPED_BUNDLE
from edge_fer.perception.expression.manifest import Calibration, read_manifest
from edge_fer.perception.expression.vote import Vote

MANIFEST = replace(read_manifest(SHIPPED_BUNDLE), calibration=Calibration((0.0,) * 7, 1.0))
ALL = [True] * 3


def logits(*choices):
    return np.array([np.eye(7)[label] * strength for label, strength in choices])


def test_one_sure_voter_wins_the_sum_but_not_the_majority():
    votes = logits((0, 1), (0, 1), (3, 9))
    assert Vote(MANIFEST).scores(votes, ALL).argmax() == 3
    assert Vote(MANIFEST, "majority").scores(votes, ALL).argmax() == 0


@pytest.mark.parametrize(
    ("rule", "winner"), [("majority", 0), ("majority-right-eye", 1), ("majority-mouth", 2)]
)
def test_a_three_way_split_goes_to_the_named_voter(rule, winner):
    assert Vote(MANIFEST, rule).scores(logits((0, 1), (1, 2), (2, 3)), ALL).argmax() == winner


@pytest.mark.parametrize("rule", ["sum", "majority", "majority-mouth"])
def test_a_hidden_voter_changes_nothing_and_scores_are_probabilities(rule):
    rng, vote = np.random.default_rng(0), Vote(MANIFEST, rule)
    for _ in range(200):
        votes, seen = rng.normal(0, 4, (3, 7)), rng.random(3) < 0.6
        scores = vote.scores(votes, seen.tolist())
        assert scores.sum() == pytest.approx(1)
        votes[~seen] = rng.normal(0, 4, (3, 7))[~seen]
        assert vote.scores(votes, seen.tolist()) == pytest.approx(
            scores, abs=0 if seen.any() else 0.03
        )
        assert seen.any() or scores.max() < 0.2


def test_a_missed_face_counts_as_wrong():
    happy = Answer("happiness", 1.0, {"mouth": "happiness"})
    summary = summarise(["happiness"] * 3 + ["fear"], [happy, happy, MISSED, happy])
    assert (summary["accuracy"], summary["accuracy_by"]) == (0.5, {"mouth": 0.5})
    assert summary["mean_recall"] == pytest.approx(1 / 3)
    assert summary["confusion"]["happiness"] == {"fear": 0, "happiness": 2, "no face": 1}


def test_calibration_error_weighs_each_bins_gap():
    assert calibration_error([0.9, 0.9, 0.5, 0.5], [True, False, True, False]) == pytest.approx(0.2)
