"""The active-regions method: a CNN for each of three squares of the aligned face, and a vote."""

from typing import Any, NamedTuple, get_args

import cv2
import keras
import numpy as np
from keras import layers
from msgspec.structs import replace

from edge_fer.arrays import Image
from edge_fer.perception.expression.inputs import ActiveRegionInput, Region
from edge_fer.perception.expression.manifest import Voter
from edge_fer.perception.face.aligned import align
from edge_fer.perception.face.face import Face
from training.fast import cpu_has_bfloat16
from training.methods.base import Method

_MAX_GREY_SHIFT = 15
_MIRROR_OF: dict[Region, Region] = {
    "left_eye": "right_eye",
    "right_eye": "left_eye",
    "mouth": "mouth",
}


class _Kept(NamedTuple):
    crops: Image  # (as seen or mirrored, voter, 64, 64), not yet equalised
    equalising_table: Image


def paper_layers(maps: Any, filter_counts: tuple[int, int, int], label_count: int) -> Any:
    """Applies the paper's CNN to `maps`. The paper states only the first filter count, 32."""
    for filters in filter_counts:
        maps = layers.Conv2D(filters, 5, padding="same", activation="relu")(maps)
        maps = layers.MaxPooling2D(2)(maps)
    features = layers.Flatten()(maps)
    for _ in range(2):
        features = layers.Dense(1024, "relu")(features)
    return layers.Dense(label_count)(features)


def _build_network(label_count: int) -> keras.Model:
    crop = keras.Input((64, 64, 1))
    # Equalised pixels from 0 to 1 get a mean of 0 and a deviation of about 1. Without this, the
    # loss hardly falls for the first 50 batches.
    centred = layers.Rescaling(4.0, -2.0)(crop)
    # 32, 64 and 128 filters take twice as long to train, and were no more accurate.
    return keras.Model(crop, paper_layers(centred, (32, 32, 64), label_count))


class ActiveRegions(Method):
    vote = "majority"
    epochs = 5
    min_steps = 400
    batch_size = 32
    learning_rate = 0.001
    label_smoothing = 0.1
    bfloat16 = cpu_has_bfloat16()
    copies = 8

    def __init__(self, edges_px: tuple[int, ...]) -> None:
        self._recipes = [
            ActiveRegionInput(region, edge_px, size_px=64, normalise="unit")
            for region, edge_px in zip(get_args(Region), edges_px, strict=True)
        ]
        self.voters = tuple(Voter(r.region, f"{r.region}.keras", r) for r in self._recipes)

    def keep(self, face: Face) -> _Kept:
        aligned = align(face)
        as_seen = [recipe.unequalised(aligned) for recipe in self._recipes]
        # In a mirrored face the eyes change places.
        mirrored = [
            np.fliplr(replace(recipe, region=_MIRROR_OF[recipe.region]).unequalised(aligned))
            for recipe in self._recipes
        ]
        return _Kept(np.array([as_seen, mirrored]), aligned.equalising_table())

    def pixels(self, kept: _Kept) -> list[Image]:
        return [cv2.LUT(crop, kept.equalising_table) for crop in kept.crops[0]]

    def augmented(self, kept: _Kept, copy: int, rng: np.random.Generator) -> list[Image]:
        """The eight copies: mirrored or not, equalised or not, shifted in grey or not."""
        table = np.arange(256) if copy & 2 else kept.equalising_table.astype(int)
        if copy & 4:
            table = table + rng.choice((-1, 1)) * rng.integers(1, _MAX_GREY_SHIFT + 1)
        return list(table.clip(0, 255).astype(np.uint8)[kept.crops[copy & 1]])

    def fixed_copies(self, kept: _Kept, rng: np.random.Generator) -> list[_Kept]:
        """The eight copies as pictures of their own, to be shown as they are with `copies = 1`."""
        unchanged = np.arange(256, dtype=np.uint8)
        return [_Kept(np.array([self.augmented(kept, copy, rng)]), unchanged) for copy in range(8)]

    def networks(self, labels: tuple[str, ...]) -> dict[str, keras.Model]:
        return {voter.file: _build_network(len(labels)) for voter in self.voters}
