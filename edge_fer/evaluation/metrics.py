"""Accuracy, recall, confusion and calibration, from true labels and the answers given."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edge_fer.perception.expression.labels import in_usual_order

NO_FACE = "no face"
_CALIBRATION_BINS = 15


class Answer(NamedTuple):
    """The predicted label for one picture, with what each voter and each vote rule would choose."""

    label: str
    confidence: float
    others: dict[str, str]  # each voter's label, and each vote rule's


MISSED = Answer(NO_FACE, 0.0, {})


def calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, over equal bins."""
    bins = np.minimum(np.multiply(confidences, _CALIBRATION_BINS), _CALIBRATION_BINS - 1)
    gaps = np.bincount(bins.astype(int), np.subtract(confidences, right))
    return float(abs(gaps).sum() / len(right))


def summarise(truths: Sequence[str], answers: Sequence[Answer]) -> dict[str, Any]:
    """Computes the metrics. A picture in which no face was found counts as wrong."""
    pairs = list(zip(truths, answers, strict=True))
    right = [truth == answer.label for truth, answer in pairs]
    counts = Counter((truth, answer.label) for truth, answer in pairs)
    totals = Counter(truths)
    labels = in_usual_order(set(truths))
    given = in_usual_order({*truths, *(answer.label for answer in answers)})
    recall = {label: counts[label, label] / totals[label] for label in labels}
    others = dict.fromkeys(name for answer in answers for name in answer.others)
    return {
        "pictures": len(pairs),
        "accuracy": sum(right) / len(pairs),
        "mean_recall": sum(recall.values()) / len(recall),
        "recall": recall,
        "accuracy_by": {
            name: sum(answer.others.get(name) == truth for truth, answer in pairs) / len(pairs)
            for name in others
        },
        "calibration_error": calibration_error([answer.confidence for answer in answers], right),
        "confusion": {truth: {label: counts[truth, label] for label in given} for truth in labels},
    }


def describe(summary: dict[str, Any]) -> str:
    def listed(shares: dict[str, float]) -> str:
        return ", ".join(f"{name} {share:.1%}" for name, share in shares.items())

    return (
        f"{summary['pictures']} pictures: accuracy {summary['accuracy']:.1%}, "
        f"mean recall {summary['mean_recall']:.1%}, "
        f"calibration error {summary['calibration_error']:.3f}\n"
        f"Recall: {listed(summary['recall'])}\n"
        f"Accuracy by voter and rule: {listed(summary['accuracy_by'])}"
    )
