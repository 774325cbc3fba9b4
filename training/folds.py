"""Cross-validation. Nothing is chosen on a test fold: the last epoch is the one scored."""

import hashlib
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np

from edge_fer import __version__
from edge_fer.cli.data import print_problems
from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.metrics import Answer, summarise
from edge_fer.perception.expression.labels import NEUTRAL, in_usual_order
from training.batches import Sample
from training.choices import Choices
from training.fit import Trainer
from training.methods.active_regions import ActiveRegions
from training.plots import write_results
from training.prepare import Prepared, folds_of, prepare


@dataclass(frozen=True)
class Splitting:
    """The command-line options that say how the pictures are divided into folds."""

    protocol: str
    folds: int
    max_folds: int | None
    neutral_label: bool  # if False, neutral pictures serve only as the neutral channel

    @classmethod
    def taken_from(cls, flags: dict[str, Any]) -> "Splitting":
        """Removes these options from `flags`."""
        return cls(*(flags.pop(field.name) for field in fields(cls)))


class _Fold(msgspec.Struct):
    """One fold's outcome. It is saved, so that a stopped run need not train it again."""

    fingerprint: str
    answers: list[Answer]
    history: list[dict[str, float]]


def cross_validate(
    examples: Sequence[Example],
    chosen: Choices,
    splitting: Splitting,
    out: Path,
    unscored: Sequence[Example] = (),
) -> dict[str, Any]:
    """Trains and tests once for each fold, writes the results to `out` and returns them.

    `unscored` examples are trained on where their fold allows, but never tested.
    """
    examples = [example for example in examples if example.split != "test"]
    used = [e for e in examples if splitting.neutral_label or e.label != NEUTRAL]
    in_data = {example.label for example in used}
    if len(in_data) < 2:
        raise InputError("the data has only one label; give two or more")
    folds = splitting.folds
    fold_of = folds_of(used, folds, splitting.protocol == "subjects", chosen.seed)
    if splitting.protocol == "leaky-copies" and chosen.method != "active-regions":
        raise InputError(
            "--protocol leaky-copies works only with --method active-regions; choose another one"
        )
    method = chosen.make_method()
    labels = in_usual_order({*in_data, *method.inherited_labels})
    prepared = prepare(examples if method.needs_neutral else used, method, chosen.cropped)
    print_problems(prepared.problems)
    if splitting.protocol == "leaky-copies":
        prepared = _augmented_in_advance(prepared, cast(ActiveRegions, method), chosen.seed)
        method.copies, used = 1, list(prepared.kept)
        fold_of = folds_of(used, folds, False, chosen.seed)
    out.mkdir(parents=True, exist_ok=True)
    answers: dict[Example, Answer] = {}
    each_fold: list[dict[str, Any]] = []
    histories = []
    for fold in range(min(folds, splitting.max_folds or folds)):
        training = [e for e, place in zip(used, fold_of, strict=True) if place != fold]
        outside = {*training, *unscored}
        testing = [e for e in used if e in prepared.kept and e not in outside]
        samples, checks = prepared.samples(training, labels), prepared.samples(testing, labels)
        if not samples or not checks:
            raise InputError(f"fold {fold + 1} has no usable picture; lower --folds")
        trainer = Trainer(method, labels, samples, chosen.seed)
        outcome = _trained_or_saved(trainer, samples, checks, out / f"fold-{fold + 1}.json")
        answers |= zip(testing, outcome.answers, strict=True)
        summary = _summary({example: answers[example] for example in testing})
        print(f"Fold {fold + 1} of {folds}: {summary['accuracy']:.1%}", file=sys.stderr)
        histories.append(outcome.history)
        each_fold.append(
            {key: summary[key] for key in ("pictures", "accuracy", "accuracy_by")}
            | {
                "subjects": sorted({example.subject for example in testing}),
                "inputs": msgspec.to_builtins([voter.input for voter in method.voters]),
                "mistakes": {
                    e.name: answers[e].label for e in testing if answers[e].label != e.label
                },
            }
        )
    sets = dict.fromkeys(example.set_name for example in answers)
    results = {
        "method": chosen.method,
        "protocol": splitting.protocol,
        "epochs": trainer.epochs,
        "seed": chosen.seed,
        **_summary(answers),
        "fold_deviation": statistics.pstdev(fold["accuracy"] for fold in each_fold),
        "accuracy_by_set": {
            name: _summary({e: a for e, a in answers.items() if e.set_name == name})["accuracy"]
            for name in sets
        },
        "folds": each_fold,
        "problems": prepared.problems,
    }
    write_results(out, results, histories)
    return results


def describe_spread(results: dict[str, Any]) -> str:
    accuracies = [fold["accuracy"] for fold in results["folds"]]
    return (
        f"folds from {min(accuracies):.1%} to {max(accuracies):.1%}, "
        f"standard deviation {results['fold_deviation']:.1%}"
    )


def _augmented_in_advance(prepared: Prepared, method: ActiveRegions, seed: int) -> Prepared:
    """Makes each augmented copy an example of its own, so that a picture's copies are split up."""
    rng = np.random.default_rng(seed)
    copies = {
        replace(example): copy
        for example, kept in prepared.kept.items()
        for copy in method.fixed_copies(kept, rng)
    }
    return prepared._replace(kept=copies)


def _trained_or_saved(
    trainer: Trainer, samples: Sequence[Sample], checks: Sequence[Sample], path: Path
) -> _Fold:
    """Reuses the fold saved at `path` if it had the same pictures, settings and first weights."""
    facts = hashlib.sha256(f"{__version__} {trainer.fingerprint}".encode())
    for network in trainer.networks.values():
        for weights in network.get_weights():
            facts.update(weights.tobytes())
    for sample in (*samples, *checks):
        for array in (*trainer.method.pixels(sample.kept), sample.shares):
            facts.update(array.tobytes())
    if path.exists():
        saved = msgspec.json.decode(path.read_bytes(), type=_Fold)
        if saved.fingerprint == facts.hexdigest():
            return saved
    trainer.fit(checks)
    outcome = _Fold(facts.hexdigest(), trainer.answers(checks), trainer.history)
    draft = path.with_suffix(".draft")
    draft.write_bytes(msgspec.json.encode(outcome))
    draft.replace(path)
    return outcome


def _summary(answers: dict[Example, Answer]) -> dict[str, Any]:
    return summarise([example.label for example in answers], list(answers.values()))
