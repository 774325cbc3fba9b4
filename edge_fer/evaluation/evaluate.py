"""Scores a bundle on a data set, through the same code as the device."""

import threading
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, get_args

from edge_fer.arrays import Floats, Image
from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.faces import NoFaceError, find_faces
from edge_fer.evaluation.metrics import MISSED, Answer, summarise
from edge_fer.perception.expression.labels import NEUTRAL
from edge_fer.perception.expression.manifest import Manifest, VoteRule
from edge_fer.perception.expression.reader import ExpressionReader
from edge_fer.perception.expression.vote import Expression, Vote
from edge_fer.perception.face.face import Face
from edge_fer.perception.state.reader import StateReader
from edge_fer.sources.camera import CameraSettings


class Judge:
    """Turns one picture's logits into its answer, with each voter's and each rule's beside it."""

    def __init__(self, manifest: Manifest, rule: VoteRule | None = None) -> None:
        self._rule = rule or manifest.vote
        rules = get_args(VoteRule) if len(manifest.voters) > 1 else (self._rule,)
        self._votes = [Vote(manifest, rule) for rule in rules]

    def answer(self, logits: Floats, hidden: Collection[str] = ()) -> Answer:
        by_rule: dict[str, Expression] = {
            vote.rule: vote.expression(logits, vote.scores(logits, vote.seen(hidden)))
            for vote in self._votes
        }
        chosen = by_rule[self._rule]
        rules = {rule: other.emotion for rule, other in by_rule.items() if len(by_rule) > 1}
        return Answer(chosen.emotion, chosen.scores[chosen.emotion], {**chosen.votes, **rules})


def paired_with_neutral(
    examples: Sequence[Example], has_face: Sequence[bool]
) -> tuple[dict[int, int], list[str]]:
    """Pairs each example with its subject's first neutral picture, and lists those that have none.

    Pairs are given by index. The neutral picture itself is not paired, since two equal channels
    would reveal that it is neutral.
    """
    neutral_of: dict[str, int] = {}
    for index, example in enumerate(examples):
        if has_face[index] and example.label == NEUTRAL:
            neutral_of.setdefault(example.subject, index)
    if not neutral_of:
        raise InputError("no subject has a neutral picture to compare with; add one for each")
    pairs = {
        index: neutral_of[example.subject]
        for index, example in enumerate(examples)
        if has_face[index] and neutral_of.get(example.subject, index) != index
    }
    unpaired = [
        f"no neutral picture of the subject of {example.name}"
        for index, example in enumerate(examples)
        if has_face[index] and example.subject not in neutral_of
    ]
    return pairs, unpaired


class _Scorer(threading.local):
    """Scores pictures. Each thread gets its own networks."""

    def __init__(self, models: Path | None, rule: VoteRule | None) -> None:
        self.reader = ExpressionReader(models)
        self._state = StateReader()
        self._judge = Judge(self.reader.bundle.manifest, rule)

    def answer(self, face: Face) -> Answer:
        logits = self.reader.logits(self.reader.crops(face))
        return self._judge.answer(logits, self._state.read(face).hidden)

    def crops(self, face: Face) -> list[Image]:
        return self.reader.crops(face)

    def answer_beside(self, crops: list[Image], neutral: list[Image]) -> Answer:
        return self._judge.answer(self.reader.logits(crops, neutral[0]))


def evaluate(
    examples: Sequence[Example],
    models: Path | None,
    rule: VoteRule | None,
    cropped: bool,
    camera: CameraSettings | None = None,
) -> dict[str, Any]:
    """Scores the expression models on labelled examples.

    A picture that is unreadable or shows no face is listed under `problems`, and counts as wrong.
    """
    scorer = _Scorer(models, rule)
    bundle = scorer.reader.bundle
    needs_neutral = bundle.manifest.needs_neutral
    results: list[Any] = list(
        find_faces(examples, scorer.crops if needs_neutral else scorer.answer, cropped, camera)
    )
    problems = [str(result) for result in results if isinstance(result, InputError)]
    if len(problems) == len(results) and not any(isinstance(r, NoFaceError) for r in results):
        raise InputError(f"no file could be read: {problems[0]}")
    answers = {i: MISSED for i, result in enumerate(results) if isinstance(result, InputError)}
    if needs_neutral:
        pairs, unpaired = paired_with_neutral(
            examples, [i not in answers for i in range(len(results))]
        )
        problems += unpaired
        answers |= {i: scorer.answer_beside(results[i], results[j]) for i, j in pairs.items()}
    else:
        answers = dict(enumerate(results)) | answers
    if not answers:
        raise InputError(
            "no picture could be scored; give each subject a picture besides the neutral one"
        )
    summary = summarise([examples[index].label for index in answers], list(answers.values()))
    unknown = sorted({example.label for example in examples} - set(bundle.manifest.labels))
    problems += [
        f"the models have no label {label!r}, so its pictures count as wrong" for label in unknown
    ]
    return {"models": bundle.id, **summary, "problems": problems}
