"""Loads and checks a bundle: a folder of int8 expression models, with their manifest."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

from edge_fer.arrays import Image
from edge_fer.errors import ModelError
from edge_fer.perception.expression.manifest import FILE_NAME, Manifest, Voter, read_manifest
from edge_fer.perception.int8 import Int8Network
from edge_fer.runtime import MODELS_DIR, Interpreter, load_interpreter

SHIPPED_BUNDLE = MODELS_DIR / "expression"


class Int8Model:
    """One voter's network."""

    def __init__(self, voter: Voter, interpreter: Interpreter) -> None:
        self.voter = voter
        self.network = Int8Network(interpreter)

    def run(self, pixels: Image) -> list[float]:
        """Runs the network on this voter's crop of the face, and returns its outputs."""
        return self.network.run(pixels, *self.voter.input.scaling(pixels))


class Bundle:
    """The loaded expression models of one folder."""

    def __init__(self, folder: Path) -> None:
        self.manifest = read_manifest(folder)
        load = cache(load_interpreter)  # The eyes' files may be equal, and then need only one.
        self.models = [_load(folder, voter, self.manifest, load) for voter in self.manifest.voters]
        digest = hashlib.sha256((folder / FILE_NAME).read_bytes()).hexdigest()
        self.id = f"{self.manifest.name}@{digest[:8]}"


def _load(
    folder: Path, voter: Voter, manifest: Manifest, load: Callable[[bytes], Interpreter]
) -> Int8Model:
    path = folder / voter.file
    if path.suffix == ".keras":
        raise ModelError(f"{folder} is a training run; make a bundle of it with `edge-fer convert`")
    try:
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != voter.sha256:
            raise ValueError("its checksum is wrong")
        model = Int8Model(voter, load(content))
        takes = (voter.input.size_px, voter.input.size_px, 1 + manifest.needs_neutral)
        gives = len(manifest.labels) + len(voter.extra_outputs)
        if (model.network.input_shape, model.network.outputs) != (takes, gives):
            raise ValueError("its shape is not the one in the manifest")
    except (OSError, ValueError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ModelError(
            f"cannot use {path}: {cause}; copy the bundle again, or remake it with "
            "`edge-fer convert`"
        ) from error
    return model
