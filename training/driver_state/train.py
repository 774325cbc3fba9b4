"""Trains the eye, mouth and follower networks on what `label` wrote, and quantizes them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

import click
import keras
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.cli import options
from edge_fer.cli.shell import run_command
from edge_fer.errors import InputError
from edge_fer.perception.crop_network import SHIPPED_NETWORKS
from edge_fer.perception.int8 import standardising
from edge_fer.perception.layout import EYE, FOLLOWER, MOUTH, Layout
from training import choices
from training.driver_state import whole_faces
from training.driver_state.augment import varied_eye, varied_mouth
from training.driver_state.augment_faces import varied_face
from training.driver_state.networks import build_network, for_the_device, loss_for
from training.driver_state.patches import load_patches
from training.driver_state.targets import Samples, eye_samples, mouth_samples, whole_face_samples
from training.fast import fast_copy
from training.muon import ConvMuon

_BATCH = 256
_STEPS_AN_EPOCH = 500
_LEARNING_RATE = 0.006
_BOOST = 3.0
_POSE_STEP_DEG = 20
# The int8 input saturates at this many deviations, so that a glint does not use up its range.
_CLIP = 4.0


class _Job(NamedTuple):
    layout: Layout
    folder: str  # of its patches, inside the run
    samples: Callable[[str, Floats], Samples]
    shares: Callable[[str, Samples], Floats]
    varied: Callable[[Image, Floats, Image, Random], tuple[Image, Floats]]
    texture: str  # the patches from which augmentation takes skin and backgrounds
    epochs: int


def _region_shares(name: str, samples: Samples) -> Floats:
    """How often to show each sample. Within a set, each kind of sample counts as the square root of
    its number, which lifts small sets and rare kinds: closed, narrow, hidden, yawning."""
    first, hidden, opening = np.nan_to_num(samples.targets[:, :3], nan=-1).T
    kinds = np.stack((first, hidden, np.digitize(opening, (0.0, 0.18, 0.32))), axis=1)
    _, kind, counts = np.unique(kinds, axis=0, return_inverse=True, return_counts=True)
    shares = np.where((first < 0) & (hidden == 0), 0.3, 1) / np.sqrt(counts[kind.ravel()] + 100)
    # The ordinary sets have few closed eyes, yawns and covered faces. Without a boost, the network
    # would take infrared for closure, since half of the infrared eyes are closed.
    return shares * np.where(((first == 1) | (hidden == 1)) & (name != "mrl-eye"), _BOOST, 1)


def _pose_shares(name: str, samples: Samples) -> Floats:
    """Likewise for whole faces, where the kinds are the head's poses and the lack of a face."""
    poses = np.nan_to_num(samples.targets[:, -2:] / _POSE_STEP_DEG, nan=99).round()
    _, kind, counts = np.unique(poses, axis=0, return_inverse=True, return_counts=True)
    # The other sets are mostly tight, frontal crops from the web.
    is_like_a_cabin = name in ("cabin-frames", "head-pose", "kdef") or name.startswith("own-")
    return (_BOOST if is_like_a_cabin else 1) / np.sqrt(counts[kind.ravel()] + 400)


_JOBS = (
    _Job(EYE, "", eye_samples, _region_shares, varied_eye, "mouth", 30),
    _Job(MOUTH, "", mouth_samples, _region_shares, varied_mouth, "mouth", 12),
    _Job(FOLLOWER, whole_faces.FOLDER, whole_face_samples, _pose_shares, varied_face, "patch", 20),
)


def _batches(job: _Job, sets: dict[str, Floats], seed: int) -> Iterator[tuple[Floats, Floats]]:
    with_faces = {name: records for name, records in sets.items() if name != "mrl-eye"}
    usable = sets if job.layout is EYE else with_faces
    parts = [job.samples(name, records) for name, records in usable.items()]
    patches, targets = (np.concatenate(column) for column in zip(*parts, strict=True))
    reach = np.cumsum(np.concatenate(list(map(job.shares, usable, parts))))
    skins = np.concatenate([records[job.texture][:500] for records in with_faces.values()])
    rng, order = Random(seed), np.random.default_rng(seed)
    while True:
        chosen = np.searchsorted(reach, order.uniform(0, reach[-1], _BATCH))
        varied = [job.varied(patches[i], targets[i], rng.choice(skins), rng) for i in chosen]
        crops = np.array([crop for crop, _ in varied], np.float32)
        gains, offsets = np.array([standardising(crop) for crop, _ in varied], np.float32).T
        inputs = crops * gains[:, None, None] + offsets[:, None, None]
        yield inputs.clip(-_CLIP, _CLIP)[..., None], np.array([changed for _, changed in varied])


def _trained(
    job: _Job, sets: dict[str, Floats], run: Path, epochs: int, seed: int, bfloat16: bool
) -> bytes:
    keras.utils.set_random_seed(seed)
    final, batches = build_network(job.layout), _batches(job, sets, seed)
    network = fast_copy(final, bfloat16)
    steps = epochs * _STEPS_AN_EPOCH
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=_LEARNING_RATE, warmup_steps=steps // 50
    )
    optimizer = ConvMuon(rate, weight_decay=0.05, momentum=0.9, ns_steps=4)
    network.compile(optimizer, loss_for(job.layout), jit_compile=False)
    network.fit(
        batches,
        epochs=epochs,
        steps_per_epoch=_STEPS_AN_EPOCH,
        shuffle=False,
        verbose=2,
        callbacks=[keras.callbacks.BackupAndRestore(run / f"{job.layout.name}-checkpoint")],
    )
    final.set_weights(network.get_weights())
    return for_the_device(job.layout, final, np.concatenate([next(batches)[0] for _ in range(3)]))


@click.command()
@click.argument("run", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=options.PATH, default=SHIPPED_NETWORKS, help="[default: the package]")
@click.option("--only", type=click.Choice([job.layout.name for job in _JOBS]), help="One network.")
@click.option("--bfloat16", is_flag=True, help="Faster on a processor with AVX-512 BF16.")
@options.together(choices.epochs, choices.seed)
def train(
    run: Path, out: Path, only: str | None, epochs: int | None, seed: int, bfloat16: bool
) -> None:
    """Train on the patches in RUN. Repeat the command to resume after an interruption."""
    for job in _JOBS:
        if only in (None, job.layout.name):
            sets = load_patches(run / job.folder)
            if not sets.keys() - {"mrl-eye"}:
                raise InputError(
                    f"{run} holds no labelled faces; run training.driver_state.label first"
                )
            out.mkdir(parents=True, exist_ok=True)
            path = out / f"{job.layout.name}.tflite"
            path.write_bytes(_trained(job, sets, run, epochs or job.epochs, seed, bfloat16))
            print(f"Wrote {path}")


if __name__ == "__main__":
    run_command(train)
