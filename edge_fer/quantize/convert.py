"""Quantizes a training run to int8, and writes the bundle unless too many answers changed."""

import hashlib
import statistics
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from edge_fer.arrays import Floats, Image
from edge_fer.errors import ModelError
from edge_fer.perception.expression.bundle import Int8Model
from edge_fer.perception.expression.manifest import (
    FILE_NAME,
    Manifest,
    Voter,
    read_manifest,
    write_manifest,
)
from edge_fer.perception.expression.vote import softmax
from edge_fer.runtime import load_interpreter

CROPS_FILE = "calibration.npz"
MAX_LOST = 0.02
_CALIBRATION_CROPS = 300
# A change between two labels this close in probability is not counted: they were nearly tied.
_TOSS_UP = 0.1


class Measured(NamedTuple):
    """One voter's int8 model: its size, its speed, and how well it agrees with the float one."""

    voter: str
    size_bytes: int
    latency_ms: float
    crops: int
    agreement: float  # share of crops with the same label in float and int8
    lost: float  # share whose label changed although it was not a near tie


def convert(run: Path, out: Path, show: Callable[[Measured], None]) -> None:
    """Writes the bundle of `run` to `out`. `show` is called with each voter's measurements."""
    manifest = read_manifest(run)
    if not all(voter.file.endswith(".keras") for voter in manifest.voters):
        raise ModelError(f"{run} is already converted; give a folder that training wrote")
    _check_place(out)
    crops = _read_crops(run, manifest)
    from edge_fer.quantize import tflite  # After the checks: TensorFlow takes seconds to load.

    voters, contents = [], {}
    # Voters that share a network share its int8 form too.
    networks = {file: tflite.load_network(run / file) for file in manifest.files}
    quantized: dict[str, bytes] = {}
    for voter in manifest.voters:
        network = networks[voter.file]
        inputs = np.stack([voter.input.normalised(crop) for crop in crops[voter.name]])
        calibrating = min(_CALIBRATION_CROPS, (len(inputs) + 1) // 2)
        if voter.file not in quantized:
            quantized[voter.file] = tflite.to_int8(network, inputs[:calibrating])
        content = quantized[voter.file]
        checking = slice(min(calibrating, len(inputs) - 1), None)
        floats = network.predict(inputs[checking], verbose=0)
        measured = _measure(voter, content, crops[voter.name][checking], floats, manifest)
        show(measured)
        if measured.lost > MAX_LOST:
            raise ModelError(
                f"int8 changes {measured.lost:.1%} of {voter.name}'s clear answers, over the "
                f"{MAX_LOST:.0%} allowed, so no bundle was written; train again, for longer"
            )
        file = f"{voter.name}.tflite"
        contents[file] = content
        voters.append(replace(voter, file=file, sha256=hashlib.sha256(content).hexdigest()))
    _write(out, replace(manifest, voters=tuple(voters)), contents)


def _check_place(out: Path) -> None:
    """Only an earlier bundle may be replaced."""
    others = [
        path for path in (out.iterdir() if out.is_dir() else ())
        if path.name != FILE_NAME and path.suffix != ".tflite"
    ]  # fmt: skip
    if others or out.is_file() or (any(out.glob("*")) and not (out / FILE_NAME).is_file()):
        raise ModelError(f"{out} holds something other than a bundle; give a new folder as --out")


def _read_crops(run: Path, manifest: Manifest) -> dict[str, Image]:
    try:
        with np.load(run / CROPS_FILE) as saved:
            return {voter.name: saved[voter.name] for voter in manifest.voters}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise ModelError(
            f"{run / CROPS_FILE} is missing or damaged; copy the run again, or train again"
        ) from error


def _measure(
    voter: Voter, content: bytes, crops: Image, floats: Floats, manifest: Manifest
) -> Measured:
    model = Int8Model(voter, load_interpreter(content))
    outputs, times_s = [], []
    for crop in crops:
        began_s = time.perf_counter()
        outputs.append(model.run(crop))
        times_s.append(time.perf_counter() - began_s)
    int8s, count = np.array(outputs), len(manifest.labels)
    chosen = int8s[:, :count].argmax(axis=1)
    shares = softmax(floats[:, :count])
    # Written so that a NaN counts as lost.
    kept: Any = shares.max(axis=1) - shares[np.arange(len(chosen)), chosen] <= _TOSS_UP
    return Measured(
        voter.name,
        len(content),
        statistics.median(times_s) * 1000,
        len(crops),
        agreement=float(np.mean(chosen == shares.argmax(axis=1))),
        lost=float(np.mean(~kept)),
    )


def _write(out: Path, manifest: Manifest, contents: dict[str, bytes]) -> None:
    """The bundle appears whole or not at all."""
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        draft = Path(scratch, "new")
        draft.mkdir()
        for file, content in contents.items():
            (draft / file).write_bytes(content)
        write_manifest(draft, manifest)
        if out.exists():
            out.rename(Path(scratch, "old"))
        draft.rename(out)
