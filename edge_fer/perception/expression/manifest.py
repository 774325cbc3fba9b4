"""`manifest.json`: all that the device must know about a bundle's models or a training run's."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from edge_fer.errors import ModelError
from edge_fer.perception.expression.inputs import GeometryInput, Recipe, RegionInput

FILE_NAME = "manifest.json"
FORMAT_VERSION = 1

VoteRule = Literal["sum", "majority", "majority-right-eye", "majority-mouth"]
FileName = Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]


class Voter(Struct, frozen=True, forbid_unknown_fields=True):
    """One network, and the crop of the face that it judges."""

    name: FileName
    file: FileName
    input: Recipe
    # The model gives one logit for each label. In the first release's bundles and runs it then
    # gives one number for each of these names, which is not read.
    extra_outputs: tuple[str, ...] = ()
    sha256: str = ""


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """Probabilities are the softmax of `(sum of n logits / √n + bias) / temperature`."""

    bias: tuple[float, ...]
    temperature: Annotated[float, Meta(gt=0)]


class Manifest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The contents of `manifest.json`: the labels, the voters, and how they are combined."""

    format_version: int = FORMAT_VERSION
    name: str
    labels: Annotated[tuple[str, ...], Meta(min_length=2)]
    voters: Annotated[tuple[Voter, ...], Meta(min_length=1)]
    vote: VoteRule
    calibration: Calibration
    origin: dict[str, Any]  # where the weights came from

    def __post_init__(self) -> None:
        if len(self.calibration.bias) != len(self.labels):
            raise ValueError("the calibration needs one bias for each label")

    @property
    def files(self) -> tuple[str, ...]:
        """The names of the model files. A file that two voters share is listed once."""
        return tuple(dict.fromkeys(voter.file for voter in self.voters))

    @property
    def needs_neutral(self) -> bool:
        return any(
            isinstance(voter.input, GeometryInput) and voter.input.neutral_channel
            for voter in self.voters
        )

    @property
    def needs_all_points(self) -> bool:
        return not all(isinstance(voter.input, RegionInput) for voter in self.voters)


class _Versioned(Struct):
    format_version: int


def read_manifest(folder: Path) -> Manifest:
    path = folder / FILE_NAME
    try:
        text = path.read_bytes()
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise ModelError(
                f"{path} has format {version}, newer than the {FORMAT_VERSION} that this edge-fer "
                "reads; upgrade edge-fer"
            )
        return msgspec.json.decode(text, type=Manifest)
    except OSError as error:
        raise ModelError(
            f"cannot read {path}: {error.strerror}; give a folder that training or "
            "`edge-fer convert` wrote"
        ) from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ModelError(f"{path} is damaged ({error}); copy the folder again") from error


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / FILE_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
