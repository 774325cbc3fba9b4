"""Cross-validation. Augmentation comes after the split, and nothing is chosen on a test fold."""

import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from edge_fer.cli.data import print_problems
from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.metrics import Answer, summarise
from edge_fer.perception.expression.labels import in_usual_order
from training.choices import Choices
from training.fit import Trainer
from training.plots import write_results
from training.prepare import folds_of, prepare


def cross_validate(
    examples: Sequence[Example],
    chosen: Choices,
    protocol: str,
    folds: int,
    max_folds: int | None,
    out: Path,
    unscored: Sequence[Example] = (),
) -> dict[str, Any]:
    """`unscored` examples are trained on where their fold allows, but never tested."""
    examples = [example for example in examples if example.split != "test"]
    in_data = {example.label for example in examples}
    if len(in_data) < 2:
        raise InputError("the data has only one label; give two or more")
    fold_of = folds_of(examples, folds, protocol == "subjects", chosen.seed)
    answers: dict[Example, Answer] = {}
    each_fold, histories = [], []
    for fold in range(min(folds, max_folds or folds)):
        training = [e for e, place in zip(examples, fold_of, strict=True) if place != fold]
        method = chosen.method_for(training)
        labels = in_usual_order({*in_data, *method.inherited_labels})
        prepared = prepare(examples, method, chosen.cropped)
        if fold == 0:
            print_problems(prepared.problems)
        outside = {*training, *unscored}
        testing = [example for example in prepared.kept if example not in outside]
        samples, checks = prepared.samples(training, labels), prepared.samples(testing, labels)
        if not samples or not checks:
            raise InputError(f"fold {fold + 1} has no usable picture; lower --folds")
        trainer = Trainer(method, labels, samples, chosen.seed)
        trainer.fit(checks)
        answers |= zip(testing, trainer.answers(checks), strict=True)
        accuracy = _summary({example: answers[example] for example in testing})["accuracy"]
        print(f"Fold {fold + 1} of {folds}: {accuracy:.1%}", file=sys.stderr)
        histories.append(trainer.history)
        each_fold.append(
            {
                "accuracy": accuracy,
                "subjects": sorted({example.subject for example in testing}),
                "inputs": msgspec.to_builtins([voter.input for voter in method.voters]),
            }
        )
    sets = dict.fromkeys(example.set_name for example in answers)
    results = {
        "method": chosen.method,
        "protocol": protocol,
        "epochs": method.epochs,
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


def _summary(answers: dict[Example, Answer]) -> dict[str, Any]:
    return summarise([example.label for example in answers], list(answers.values()))
