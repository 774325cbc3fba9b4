"""Measures the eye and mouth networks on every set that their model card reports."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click
import numpy as np

from edge_fer.cli.shell import print_json, run_command
from edge_fer.evaluation.datasets import load_examples
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.faces import find_faces
from edge_fer.perception.crop_network import CropNetwork
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.window import Window, to_grey
from edge_fer.perception.layout import EYE
from edge_fer.perception.state.open_eyes import OpenEyes
from edge_fer.perception.state.reader import (
    CLOSED_BIAS,
    YAWN_ABOVE,
    Eye,
    FaceState,
    StateReader,
)
from edge_fer.sources.pictures import read_picture
from training.driver_state import sets
from training.driver_state.patches import EYE_UNIT_PX, PATCH_PX, lone_eye_patch
from training.driver_state.sunglasses import wears_sunglasses


def _is_closed(eyes: Eye | None) -> bool:
    return eyes is not None and eyes.is_closed


_TESTS: dict[str, Callable[[FaceState], bool]] = {
    "closed": lambda state: _is_closed(state.eyes),
    "closed_in_stream": lambda state: _is_closed(state.eyes and OpenEyes().judged(state.eyes, 0)),
    "eyes_hidden": lambda state: state.eyes is None,
    "mouth_hidden": lambda state: state.mouth is None,
    "yawn": lambda state: state.mouth is not None and state.mouth.yawn > YAWN_ABOVE,
}


def _faces(examples: Sequence[Example], cropped: bool = False) -> list[Face | None]:
    found = find_faces(examples, lambda face: face, cropped)
    return [face if isinstance(face, Face) else None for face in found]


def _print_shares(name: str, faces: Iterable[Face | None]) -> None:
    """The share of all the pictures that passes each test. A missed face passes none."""
    reader = StateReader()
    states = [face and reader.read(face) for face in faces]
    shares = {
        name: round(float(np.mean([bool(state and test(state)) for state in states])), 4)
        for name, test in _TESTS.items()
    }
    print_json({"figure": name, "pictures": len(states), "faces": sum(map(bool, states)), **shares})


def _print_infrared(examples: Sequence[Example]) -> None:
    """An eye that is called hidden counts as wrong. The fourth field of a name is 1 for glasses."""
    network, middle = CropNetwork(EYE), PATCH_PX / 2 * (1 + 1j)
    right: dict[str, list[bool]] = {"0": [], "1": []}
    for example in examples:
        patch = lone_eye_patch(to_grey(read_picture(example.path)))
        closed, hidden, *_ = network.read(Window(patch, 0j, 1.0), middle, EYE_UNIT_PX)
        is_right = hidden < 0 and (closed + CLOSED_BIAS > 0) == (example.label == "closed")
        right[example.path.stem.split("_")[3]].append(is_right)
    for name, answers in zip(("mrl_bare", "mrl_glasses"), right.values(), strict=True):
        print_json({"figure": name, "pictures": len(answers), "right": round(np.mean(answers), 4)})


def _print_pose(examples: Sequence[Example]) -> None:
    """Within 45° of pan and 30° of tilt."""
    poses = {example: sets.pose_in(example.path.stem) for example in examples}
    near = [e for e, pose in poses.items() if abs(pose.yaw_deg) <= 45 and abs(pose.pitch_deg) <= 30]
    errors = [
        np.subtract((face.shape.pitch_deg, face.shape.yaw_deg), poses[example])
        for example, face in zip(near, _faces(near), strict=True)
        if face
    ]
    pitch_deg, yaw_deg = np.abs(errors).mean(axis=0).round(1).tolist()
    counts = {"pictures": len(near), "faces": len(errors)}
    print_json({"figure": "pose_error", **counts, "yaw_deg": yaw_deg, "pitch_deg": pitch_deg})


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--tuning", is_flag=True, help="Use the parts that choices may be made on.")
def figures(data: Path, tuning: bool) -> None:
    """Print one line of JSON for each figure. `edge-fer evaluate` gives those of the drives."""
    reported = not tuning
    smiles = [e for e in load_examples([data / "taiwanese"]) if e.label == "happiness"]
    eyes, cabin = (sets.pictures(data, name, reported) for name in ("eyes", "cabin-frames"))
    shaded = [e for e in cabin if wears_sunglasses("cabin-frames", e.label, e.path.name)]
    for name, examples in {
        "smiles": [e for e in smiles if sets.number_in(e.path.stem) % 2 == reported],
        "closed": [e for e in eyes if e.label == "closed"],
        "open": [e for e in eyes if e.label == "open"],
        "cabin_calm": [e for e in cabin if e.label == "no-yawn" and e not in shaded],
        "cabin_yawn": [e for e in cabin if e.label == "yawn"],
        "cabin_sunglasses": shaded,
    }.items():
        _print_shares(name, _faces(examples))
    _print_pose(sets.pictures(data, "head-pose", reported))
    if (data / "masks").is_dir():
        masks = sets.pictures(data, "masks", reported)
        _print_shares("masks", _faces(masks))
        _print_shares("masks_as_cropped", _faces(masks, cropped=True))
    if (data / "mrl-eye").is_dir():
        _print_infrared(sets.pictures(data, "mrl-eye", reported))


if __name__ == "__main__":
    run_command(figures)
