"""Cuts the training patches and lets the teacher label them. It needs the `mediapipe` extra."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from tqdm import tqdm

from edge_fer.cli import options
from edge_fer.cli.shell import run_command
from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example
from edge_fer.evaluation.spans import NONE, UNSURE, Clip, load_clips
from edge_fer.perception.face.cropped import assume_face
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.tracker import Tracker
from edge_fer.perception.face.window import to_grey
from edge_fer.sources.files import VideoFile
from edge_fer.sources.pictures import read_picture
from training.driver_state import sets, whole_faces
from training.driver_state.patches import FACE, face_patches, lone_eye_patch
from training.driver_state.teacher import Teacher

# Frames closer together than this are near copies.
_FRAME_GAP_S = 0.13
# A span's ends are known only to about this, so frames near them count as unsure.
_SPAN_EDGE_S = 0.3
_LONE_EYES = np.dtype([(name, FACE[name]) for name in ("name", "label")] + [("eye", FACE["mouth"])])


class _Found(NamedTuple):
    face: Face
    name: str
    label: str
    time_s: float  # NaN for a still picture


def _region_records(faces: Iterable[_Found]) -> Iterator[tuple[Any, ...]]:
    teacher = Teacher()
    for found in faces:
        shape = found.face.shape
        eyes, mouth = face_patches(found.face)
        fields = {
            **found._asdict(),
            "eyes": eyes,
            "mouth": mouth,
            "unit_px": abs(shape.unit),
            "yaw_deg": shape.yaw_deg,
            "pitch_deg": shape.pitch_deg,
            **teacher.measure(found.face),
        }
        yield tuple(fields[field] for field in FACE.names or ())


def _in_pictures(examples: Sequence[Example]) -> Iterator[_Found]:
    tracker = Tracker(Seat())
    for example in examples:
        image = read_picture(example.path)
        face = tracker.find(image)
        if face is None and example.label == "mask":  # The detector misses many tight masked faces.
            face = assume_face(image, tracker.mesh)
        if face is not None:
            yield _Found(face, example.path.name, example.label, np.nan)


def _from_lone_eyes(examples: Sequence[Example]) -> Iterator[tuple[Any, ...]]:
    for example in examples:
        yield example.path.name, example.label, lone_eye_patch(to_grey(read_picture(example.path)))


def _label_at(clip: Clip, time_s: float) -> str:
    near = [s for s in clip.spans if s.start_s - _SPAN_EDGE_S <= time_s <= s.end_s + _SPAN_EDGE_S]
    inside = [s for s in near if s.start_s + _SPAN_EDGE_S <= time_s <= s.end_s - _SPAN_EDGE_S]
    return inside[0].label if inside else UNSURE if near else NONE


def _in_clips(clips: Sequence[Clip]) -> Iterator[_Found]:
    for clip in clips:
        tracker, due_s = Tracker(Seat(), mesh_age_s=0), 0.0
        with closing(VideoFile(clip.path)) as video:
            for time_s, image in video:
                if time_s >= due_s and (face := tracker.track(image, time_s)):
                    due_s = time_s + _FRAME_GAP_S
                    yield _Found(face, clip.path.name, _label_at(clip, time_s), time_s)


def _save(path: Path, records: Iterable[tuple[Any, ...]], kind: np.dtype) -> None:
    if not path.exists():
        draft = path.with_suffix(".draft")
        with draft.open("wb") as file:
            np.save(file, np.fromiter(tqdm(records, path.stem, disable=None), kind))
        draft.replace(path)
    print(f"{path}: {len(np.load(path, mmap_mode='r'))} samples", flush=True)


def _save_faces(out: Path, name: str, find: Callable[[], Iterator[_Found]]) -> None:
    _save(out / f"{name}.npy", _region_records(find()), FACE)
    records = whole_faces.whole_face_records(found.face for found in find())
    _save(out / whole_faces.FOLDER / f"{name}.npy", records, whole_faces.WHOLE_FACE)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", required=True, type=options.PATH, metavar="RUN", help="It will hold faces.")
@click.option(
    "--spans", multiple=True, type=options.PATH, help="Your own labelled video. May be repeated."
)
def label(data: Path, out: Path, spans: tuple[Path, ...]) -> None:
    """Label the sets that DATA has (sets.py lists them). Those that RUN has already are kept."""
    own = {path.stem: load_clips(path) for path in spans}
    if len(own) < len(spans):
        raise InputError("two --spans files have the same name; rename one")
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    (out / whole_faces.FOLDER).mkdir(exist_ok=True)
    for name, clips in own.items():
        for folder in (out, out / whole_faces.FOLDER):  # The spans may have changed.
            (folder / f"own-{name}.npy").unlink(missing_ok=True)
        _save_faces(out, f"own-{name}", partial(_in_clips, clips))
    if (data / "drives").is_dir():
        _save_faces(out, "drives", partial(_in_clips, sets.drives(data, reported=False)))
    for name in sets.PICTURE_SETS:
        if not (data / name).is_dir():
            print(f"{name}: not in {data}, so left out")
        elif name == "mrl-eye":
            _save(
                out / f"{name}.npy", _from_lone_eyes(sets.pictures(data, name, False)), _LONE_EYES
            )
        else:
            _save_faces(out, name, partial(_in_pictures, sets.pictures(data, name, False)))


if __name__ == "__main__":
    run_command(label)
