"""From a face to its expression, in a still picture or in a stream."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.errors import InputError
from edge_fer.perception.expression.bundle import SHIPPED_BUNDLE, Bundle
from edge_fer.perception.expression.inputs import with_neutral
from edge_fer.perception.expression.labels import NEUTRAL
from edge_fer.perception.expression.manifest import VoteRule
from edge_fer.perception.expression.neutral_face import NeutralFace
from edge_fer.perception.expression.resting_face import RestingFace, resting_weights, weighted
from edge_fer.perception.expression.vote import Expression, Vote
from edge_fer.perception.face.face import Face

__all__ = ["Expression", "ExpressionReader", "ExpressionStream"]


class ExpressionReader:
    """Runs a bundle's voters on a face. Not for sharing between threads: give each its own."""

    def __init__(self, models: Path | None = None, vote: VoteRule | None = None) -> None:
        self.bundle = Bundle(SHIPPED_BUNDLE if models is None else models)
        self.labels = self.bundle.manifest.labels
        self.vote = Vote(self.bundle.manifest, vote)
        self.needs_neutral = self.bundle.manifest.needs_neutral
        # A bundle that takes the neutral face as an input has made the comparison already.
        self.corrects_for_rest = NEUTRAL in self.labels and not self.needs_neutral

    def crops(self, face: Face) -> list[Image]:
        """Returns the crop of the face that each voter reads."""
        return [model.voter.input.pixels(face) for model in self.bundle.models]

    def logits(self, crops: Sequence[Image], neutral_crop: Image | None = None) -> Floats:
        """Runs the voters, and returns their logits with the shape (voters, labels)."""
        if self.needs_neutral:
            if neutral_crop is None:
                raise InputError(
                    "this bundle compares with a neutral face; give one with --neutral PICTURE"
                )
            crops = [with_neutral(crop, neutral_crop) for crop in crops]
        pairs = zip(self.bundle.models, crops, strict=True)
        return np.array([model.run(crop)[: len(self.labels)] for model, crop in pairs])

    def read(self, face: Face, hidden: Collection[str], neutral: Face | None = None) -> Expression:
        """Returns the face's expression. The regions in `hidden` have no vote.

        `neutral` is the same person's relaxed face, to compare with.
        """
        neutral_crops = None if neutral is None else self.crops(neutral)
        logits = self.logits(self.crops(face), neutral_crops[0] if neutral_crops else None)
        seen = self.vote.seen(hidden)
        scores = self.vote.scores(logits, seen)
        if neutral_crops and self.corrects_for_rest and any(seen):
            resting = self.vote.scores(self.logits(neutral_crops), seen)
            scores = weighted(scores, resting_weights(resting, self.labels.index(NEUTRAL)))
        return self.vote.expression(logits, scores)


class ExpressionStream:
    """Reads one person's expressions over time, and learns their resting face as it goes."""

    def __init__(self, reader: ExpressionReader) -> None:
        self._reader = reader
        self._neutral_face = NeutralFace()
        self._resting_face = (
            RestingFace(reader.vote, reader.labels.index(NEUTRAL))
            if reader.corrects_for_rest
            else None
        )

    def read(
        self, face: Face, hidden: Collection[str], time_s: float, at_rest: bool = True
    ) -> Expression | None:
        """Returns the expression, or None while the bundle still waits for a neutral face.

        The resting face is learned only if `at_rest`: the eyes are open, there is no yawn, and the
        head is not turned away.
        """
        reader, vote = self._reader, self._reader.vote
        crops = reader.crops(face)
        if reader.needs_neutral and at_rest:
            self._neutral_face.learn(time_s, face.shape, crops[0])
        if reader.needs_neutral and self._neutral_face.pixels is None:
            return None
        logits, seen = reader.logits(crops, self._neutral_face.pixels), vote.seen(hidden)
        if self._resting_face is None:
            return vote.expression(logits, vote.scores(logits, seen))
        if at_rest:
            self._resting_face.learn(time_s, logits, seen)
        return vote.expression(logits, self._resting_face.scores(logits, seen))
