"""A training run: the folder that `edge-fer convert` reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_fer.errors import ModelError
from edge_fer.perception.expression.manifest import FILE_NAME, Manifest, write_manifest
from edge_fer.quantize.convert import CROPS_FILE
from training.batches import Sample
from training.fit import Trainer

_CHECKPOINT = "checkpoint.npz"
_CROPS = 1300


def start_run(folder: Path) -> Path:
    """Makes the run's folder and returns the path for its checkpoint.

    Only the owner may open the folder, because it will hold crops of faces.
    """
    if (folder / FILE_NAME).exists():
        raise ModelError(f"{folder} holds a finished run or a bundle; give a new --out")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / _CHECKPOINT


def finish_run(
    folder: Path, trainer: Trainer, manifest: Manifest, samples: Sequence[Sample], seed: int
) -> None:
    for file, network in trainer.networks.items():
        network.save(folder / file)
    chosen = np.random.default_rng(seed).permutation(len(samples))[:_CROPS]
    pixels = [trainer.method.pixels(samples[index].kept) for index in chosen]
    crops = {
        v.name: np.array([p[index] for p in pixels]) for index, v in enumerate(manifest.voters)
    }
    np.savez_compressed(folder / CROPS_FILE, allow_pickle=False, **crops)
    write_manifest(folder, manifest)  # Last, since it marks the run as finished.
    (folder / _CHECKPOINT).unlink()
