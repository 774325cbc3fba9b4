"""Recognises a data set's layout from its path, and lists its examples."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from edge_fer.errors import InputError
from edge_fer.evaluation import ferplus, rafdb
from edge_fer.evaluation.affectnet import load_affectnet
from edge_fer.evaluation.example import Example, Split, span_examples, subject_of
from edge_fer.evaluation.table import load_table
from edge_fer.perception.expression.labels import NEUTRAL, usual_label
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.files import VIDEO_SUFFIXES
from edge_fer.sources.pictures import files_under, is_picture
from edge_fer.sources.video import VideoFile

_CODES = "AN|DI|FE|HA|NE|SA|SU"
_JAFFE = re.compile(rf"(?P<subject>[A-Z]{{2}})\.(?P<code>{_CODES})\d+\.\d+", re.IGNORECASE)
_KMU_FED = re.compile(rf"(?P<subject>\d+)_(?P<code>{_CODES})_\w+_\d+", re.IGNORECASE)
_KDEF = re.compile(
    r"[AB](?P<subject>[FM]\d\d)(?P<code>AF|AN|DI|HA|NE|SA|SU)(S|[HF][LR])", re.IGNORECASE
)
_CK_FRAME = re.compile(r"(?P<sequence>(?P<subject>S\d{3})_\d{3})_\d{8}")
_CK_LABELS = (NEUTRAL, "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
_SPLIT_FOLDERS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
}


def load_examples(
    paths: Sequence[Path],
    contempt: bool = False,
    last_frames: int = 3,
    neutral_frames: int = 1,
    camera: CameraSettings | None = None,
) -> list[Example]:
    """Lists the labelled pictures of one or more data sets.

    `last_frames` and `neutral_frames` say how many frames to take from the end and from the start
    of each CK+ sequence. `contempt` keeps that label in CK+, FER+ and AffectNet. `camera` says
    how to read videos.
    """
    examples = []
    for number, path in enumerate(paths, 1):
        found = _load(path, contempt, last_frames, neutral_frames, camera or CameraSettings())
        if not found:
            raise InputError(
                f"{path} holds no labelled pictures; give a folder with one folder for each "
                "label, or a CSV (docs/data.md has the layouts)"
            )
        if len(paths) > 1:  # Subject 01 of one set is not subject 01 of another.
            name = f"{number}:{path.name}"
            found = [replace(e, subject=f"{name}/{e.subject}", set_name=name) for e in found]
        examples += found
    return examples


def _load(
    path: Path, contempt: bool, last_frames: int, neutral_frames: int, camera: CameraSettings
) -> list[Example]:
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    ferplus_names = (ferplus.VOTES_FILE, *ferplus.PICTURE_FILES)
    if path.is_file():
        is_ferplus = path.name in ferplus_names
        return ferplus.load_ferplus(path.parent, contempt) if is_ferplus else load_table(path)
    if any((path / name).is_file() for name in ferplus_names):
        return ferplus.load_ferplus(path, contempt)
    files = list(files_under(path))
    if path.name == "cohn-kanade-images":
        files += files_under(path.with_name("Emotion"))
    if any(file.name.endswith("_emotion.txt") for file in files):
        return _ck_plus(files, contempt, last_frames, neutral_frames)
    if lists := [file for file in files if file.name == rafdb.LABELS_FILE]:
        return rafdb.load_rafdb(min(lists), files)  # basic/ sorts before compound/.
    examples = (
        load_affectnet(files, contempt)
        or _coded_names(files)
        or _label_folders(path, files, camera)
    )
    if all(_CK_FRAME.fullmatch(example.path.stem) for example in examples):
        return _chosen_ck_frames(examples, contempt, last_frames, neutral_frames)
    return examples


def _ck_plus(files: list[Path], contempt: bool, last: int, neutral: int) -> list[Example]:
    """Each labelled sequence runs from a neutral face to the peak of its expression."""
    frames: dict[str, list[Path]] = {}
    for file in filter(is_picture, files):
        if name := _CK_FRAME.fullmatch(file.stem):
            frames.setdefault(name["sequence"], []).append(file)
    examples = []
    for file in files:
        if not (file.name.endswith("_emotion.txt") and (name := _CK_FRAME.match(file.name))):
            continue
        try:
            label = _CK_LABELS[int(float(file.read_text()))]
        except (ValueError, IndexError) as error:
            raise InputError(
                f"{file} does not hold a label from 0 to 7; unpack CK+ again"
            ) from error
        if label != "contempt" or contempt:
            sequence = frames.get(name["sequence"], [])
            peak = sequence[max(neutral, 1) :][-last:]
            examples += [Example(frame, NEUTRAL, name["subject"]) for frame in sequence[:neutral]]
            examples += [Example(frame, label, name["subject"]) for frame in peak]
    return examples


def _chosen_ck_frames(
    examples: list[Example], contempt: bool, last: int, neutral: int
) -> list[Example]:
    """Applies the CK+ options to a copy of CK+ that was sorted into a folder for each label."""
    sequences: dict[tuple[str, str], list[Example]] = {}
    for example in examples:
        sequence = example.path.stem.rpartition("_")[0]
        sequences.setdefault((example.label, sequence), []).append(example)
    return [
        example
        for (label, _), frames in sequences.items()
        if label != "contempt" or contempt
        for example in (frames[:neutral] if label == NEUTRAL else frames[-last:])
    ]


def _coded_names(files: list[Path]) -> list[Example]:
    """JAFFE, KMU-FED and KDEF, unless most of the pictures are named otherwise."""
    pictures = list(filter(is_picture, files))
    names = (
        (p, layout.fullmatch(p.stem)) for p in pictures for layout in (_JAFFE, _KMU_FED, _KDEF)
    )
    examples = [Example(p, usual_label(name["code"]), name["subject"]) for p, name in names if name]
    return examples if 2 * len(examples) > len(pictures) else []


def _label_folders(root: Path, files: list[Path], camera: CameraSettings) -> list[Example]:
    examples = []
    for file in files:
        folders = file.relative_to(root).parts[:-1]
        split = _SPLIT_FOLDERS.get(folders[0].lower()) if folders else None
        folders = folders[split is not None :]
        if not folders:
            continue
        example = Example(file, usual_label(folders[0]), subject_of(file), split=split)
        if is_picture(file):
            in_rafdb = rafdb.PICTURE_NAME.fullmatch(file.stem)
            examples.append(rafdb.rafdb_example(file, example.label) if in_rafdb else example)
        elif file.suffix.lower() in VIDEO_SUFFIXES:
            examples += _whole_clip(example, camera)
    return examples


def _whole_clip(clip: Example, camera: CameraSettings) -> list[Example]:
    try:
        with closing(VideoFile(clip.path, camera)) as video:
            return span_examples(clip, 0, max(video.length_s() - 1 / video.fps, 0))
    except InputError:
        return [replace(clip, time_s=0.0)]  # It is listed as unreadable with the rest, when read.
