"""The work of `predict`: it reads each picture, and builds its line of output."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from edge_fer.arrays import Image
from edge_fer.errors import InputError
from edge_fer.perception.recognizer import Reading, Recognizer
from edge_fer.perception.state.reader import CLOSED_ABOVE
from edge_fer.service.settings import Settings
from edge_fer.sources.files import VIDEO_SUFFIXES
from edge_fer.sources.pictures import pictures_under, read_picture, within_memory
from edge_fer.views.overlay import draw_overlay

_FIELDS = (
    *("face", "emotion", "scores", "votes", "hidden", "eyes_closed", "yaw_deg", "pitch_deg"),
    *("gaze_yaw_deg", "gaze_pitch_deg", "eye_opening", "yawn", "lip_gap"),
)


class Picture(NamedTuple):
    """A picture to read, and the name for its annotated copy."""

    path: Path
    copy_name: Path  # of its annotated copy, unlike any other's


def list_pictures(paths: Sequence[Path]) -> list[Picture]:
    """A folder without pictures stays in the list, to get an error line like any bad file."""
    pictures, taken = [], set()
    for given in paths:
        for path in (pictures_under(given) if given.is_dir() else None) or [given]:
            name = Path(path.name or "_") if path == given else path.relative_to(given)
            copy_name, number = name.with_suffix(".jpg"), 1
            while copy_name in taken:
                number += 1
                copy_name = name.with_name(f"{name.stem}-{number}.jpg")
            taken.add(copy_name)
            pictures.append(Picture(path, copy_name))
    return pictures


def check_copies(pictures: Sequence[Picture], folder: Path) -> None:
    originals = {picture.path.resolve() for picture in pictures}
    if any((folder / picture.copy_name).resolve() in originals for picture in pictures):
        raise InputError(f"copies in {folder} would replace the pictures; give another folder")


class Predictor(threading.local):
    """Reads pictures for `predict`. Each thread gets its own models."""

    def __init__(
        self, settings: Settings, cropped: bool, neutral: Path | None, annotate: Path | None
    ) -> None:
        self._cropped = cropped
        self._annotate = annotate
        self._recognizer = Recognizer(
            settings.models,
            vote=settings.vote,
            landmarks=settings.landmarks,
            seat=settings.driver.seat,
            neutral=None if neutral is None else read_picture(neutral),
        )

    def predict(self, picture: Picture) -> dict[str, Any]:
        path = picture.path
        line: dict[str, Any] = {
            "path": str(path),
            **dict.fromkeys(_FIELDS),
            "scores": {},
            "votes": {},
            "hidden": [],
        }
        try:
            if path.is_dir():
                raise InputError(f"{path} holds no pictures; check the path")
            if path.suffix.lower() in VIDEO_SUFFIXES - {".gif"}:
                raise InputError(
                    f"{path} is a video; `edge-fer signals` reads each frame of one, and "
                    "`edge-fer run --source` gives its events"
                )
            with within_memory(path):
                reading = self._read(picture)
        except InputError as error:
            return line | {"error": str(error)}
        return line | {field: getattr(reading, field) for field in _FIELDS if reading}

    def _read(self, picture: Picture) -> Reading | None:
        image, recognizer = read_picture(picture.path), self._recognizer
        face = recognizer.find(image, self._cropped)
        seen = None if face is None else recognizer.observe(face)
        if self._annotate is not None:
            _save(self._annotate / picture.copy_name, draw_overlay(image, recognizer, face, seen))
        return None if face is None else recognizer.read(face, seen)


def _save(path: Path, image: Image) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".jpg", image)[1].tobytes())


def describe(line: dict[str, Any]) -> str:
    if line["face"] is None:
        return f"{line['path']}: no face"
    votes = ", ".join(
        f"{voter.replace('_', ' ')} {'hidden' if voter in line['hidden'] else label}"
        for voter, label in line["votes"].items()
    )
    eyes = ", eyes closed" if line["eyes_closed"] > CLOSED_ABOVE else ""
    emotion = line["emotion"]
    return f"{line['path']}: {emotion} {line['scores'][emotion]:.0%}{eyes} ({votes})"
