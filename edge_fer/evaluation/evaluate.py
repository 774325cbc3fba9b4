"""Scores a bundle on a data set, through the same code as the device."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.faces import find_faces
from edge_fer.evaluation.metrics import MISSED, Answer, summarise
from edge_fer.perception.expression.labels import NEUTRAL
from edge_fer.perception.expression.manifest import Manifest, VoteRule
from edge_fer.perception.expression.vote import Vote
from edge_fer.perception.face.face import Face
from edge_fer.perception.recognizer import Recognizer


class Judge:
    """Turns one picture's logits into its answer, with each voter's and each rule's beside it."""

    def __init__(self, manifest: Manifest, rule: VoteRule | None = None) -> None:
        self._manifest = manifest
        self._vote = Vote(manifest, rule)
        rules = get_args(VoteRule) if len(manifest.voters) > 1 else ()
        self._rules = [Vote(manifest, other) for other in rules]

    def answer(self, outputs: Sequence[Floats], hidden: Sequence[str] = ()) -> Answer:
        labels, voters = self._manifest.labels, self._manifest.voters
        logits = np.array([output[: len(labels)] for output in outputs[: len(voters)]])
        seen = [voter.name not in hidden for voter in voters]
        choices = zip(voters, self._vote.choices(logits), strict=True)
        others = {voter.name: labels[choice] for voter, choice in choices}
        others |= {vote.rule: labels[vote.scores(logits, seen).argmax()] for vote in self._rules}
        scores = self._vote.scores(logits, seen)
        return Answer(labels[scores.argmax()], float(scores.max()), others)


def paired_with_neutral(
    examples: Sequence[Example], has_face: Sequence[bool]
) -> tuple[dict[int, int], list[str]]:
    """For each example's index, that of its subject's first neutral face; and who has none.

    That first picture is not paired: beside itself, it would give its label away.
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
    def __init__(self, models: Path | None, rule: VoteRule | None) -> None:
        self.recognizer = Recognizer(models, vote=rule)
        self._judge = Judge(self.recognizer.bundle.manifest, rule)

    def answer(self, face: Face) -> Answer:
        outputs = self.recognizer.run(self.recognizer.crops(face))
        return self._judge.answer(outputs, self.recognizer.reading(face, outputs).hidden)

    def crops(self, face: Face) -> list[Image]:
        return self.recognizer.crops(face)

    def answer_beside(self, crops: list[Image], neutral: list[Image]) -> Answer:
        self.recognizer.neutral_pixels = neutral[0]
        return self._judge.answer(self.recognizer.run(crops))


def evaluate(
    examples: Sequence[Example], models: Path | None, rule: VoteRule | None, cropped: bool
) -> dict[str, Any]:
    """An unreadable or faceless picture is listed under `problems`, and counts as wrong."""
    scorer = _Scorer(models, rule)
    bundle = scorer.recognizer.bundle
    needs_neutral = bundle.manifest.needs_neutral
    results: list[Any] = list(
        find_faces(examples, scorer.crops if needs_neutral else scorer.answer, cropped)
    )
    problems = [str(result) for result in results if isinstance(result, InputError)]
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
        raise InputError("no picture could be scored; give each subject more than a neutral one")
    summary = summarise([examples[index].label for index in answers], list(answers.values()))
    unknown = sorted({example.label for example in examples} - set(bundle.manifest.labels))
    problems += [f"the bundle has no label {label!r}; those count as wrong" for label in unknown]
    return {"models": bundle.id, **summary, "problems": problems}
