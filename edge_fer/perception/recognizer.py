"""One picture in, one reading out."""

import math
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from msgspec import Struct

from edge_fer.arrays import Floats, Image
from edge_fer.errors import InputError, SettingsError
from edge_fer.perception.expression.bundle import SHIPPED_BUNDLE, Bundle
from edge_fer.perception.expression.inputs import with_neutral
from edge_fer.perception.expression.manifest import EXTRAS, TENTHS, VoteRule
from edge_fer.perception.expression.vote import Vote
from edge_fer.perception.face.cropped import assume_face
from edge_fer.perception.face.face import Face, Landmarks
from edge_fer.perception.face.networks import Mesh
from edge_fer.perception.face.package import PackageLandmarks
from edge_fer.perception.face.seat import SeatSetting, seat_from
from edge_fer.perception.face.shape import Shape
from edge_fer.perception.face.tracker import MESH_AGE_S, Tracker

LandmarksSetting = Literal["litert", "mediapipe"]

# Past this yaw the nose covers most of the far eye.
FAR_EYE_DEG = 50.0
CLOSED_ABOVE = 0.5
# Doubt is enough: a dark lens that keeps its vote can pass for a closed eye.
_HIDDEN_LOGIT = -2.0
_EYES = ("left_eye", "right_eye")


class Reading(Struct, frozen=True):
    face: tuple[int, int, int, int]  # x, y, width, height
    emotion: str  # the best label
    scores: dict[str, float]  # label → probability
    votes: dict[str, str]  # voter → its own label
    hidden: tuple[str, ...]  # regions that are covered or turned away, and so had no vote
    eyes_closed: float  # probability that the eyes are seen to be closed
    yaw_deg: float  # positive to the person's left
    pitch_deg: float  # positive up
    lip_gap: float  # in eye distances
    mouth_width: float  # in eye distances
    brightness: float  # of the middle of the face, 0 to 255
    shape: Shape

    @property
    def eyes_look_closed(self) -> bool:
        return self.eyes_closed > CLOSED_ABOVE

    @property
    def eyes_hidden(self) -> bool:
        return all(eye in self.hidden for eye in _EYES)


def checked(image: Image) -> Image:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.size == 0:
        given = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image)
        raise InputError(f"the picture is {given}; pass a uint8 array, as cv2.imread gives")
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"the picture has shape {image.shape}; pass (height, width, 3) in BGR")
    return image[:, :, 0] if image.shape[2:] == (1,) else image


def _probability(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


class Recognizer:
    """Not for sharing between threads: give each its own."""

    def __init__(
        self,
        models: str | Path | None = None,
        *,
        vote: VoteRule | None = None,
        landmarks: LandmarksSetting = "litert",
        seat: SeatSetting = "any",
        neutral: Image | None = None,
    ) -> None:
        """`neutral` is a picture of the same person at rest, for a bundle that compares with it."""
        if vote not in (None, *get_args(VoteRule)):
            raise SettingsError(f"no vote is called {vote!r}; give one of {get_args(VoteRule)}")
        if landmarks not in get_args(LandmarksSetting):
            raise SettingsError(f"no landmarks are called {landmarks!r}; give litert or mediapipe")
        self.bundle = Bundle(SHIPPED_BUNDLE if models is None else Path(models))
        manifest = self.bundle.manifest
        self.labels = manifest.labels
        self.seat = seat_from(seat)
        self.landmarks: Landmarks = (
            PackageLandmarks(self.seat)
            if landmarks == "mediapipe"
            else Tracker(self.seat, 0.0 if manifest.needs_all_points else MESH_AGE_S)
        )
        self._vote = Vote(manifest, vote)
        self._voters = [voter.name for voter in manifest.voters]
        self.models = list(self.bundle.models)
        if not manifest.reads_driver_state:
            self.models += Bundle(SHIPPED_BUNDLE).models  # They run, but do not vote.
        self._extra_outputs = [
            (index, model.voter.name, model.voter.extra_outputs)
            for index, model in list(enumerate(self.models))[-len(EXTRAS) :]
        ]
        self._mesh: Mesh | None = None
        self.neutral_pixels: Image | None = None
        if neutral is not None:
            self.neutral_pixels = self._neutral_from(neutral)

    def recognize(self, image_bgr: Image, cropped: bool = False) -> Reading | None:
        """The largest face's reading, or None without a face.

        With `cropped` the picture is taken to be a face even when no landmarks are found.
        """
        face = self.find(image_bgr, cropped)
        return None if face is None else self.read(face)

    def find(self, image_bgr: Image, cropped: bool = False) -> Face | None:
        image = checked(image_bgr)
        face = self.landmarks.find(image)
        if face is None and cropped:
            self._mesh = self._mesh or Mesh()
            return assume_face(image, self._mesh)
        return face

    def read(self, face: Face) -> Reading:
        return self.reading(face, self.run(self.crops(face)))

    def crops(self, face: Face) -> list[Image]:
        return [model.voter.input.pixels(face) for model in self.models]

    def run(self, crops: list[Image]) -> list[Floats]:
        if self.bundle.manifest.needs_neutral:
            if self.neutral_pixels is None:
                raise InputError(
                    "this bundle compares with a neutral face; give one with --neutral PICTURE"
                )
            crops = [with_neutral(crops[0], self.neutral_pixels), *crops[1:]]
        return [model.run(crop) for model, crop in zip(self.models, crops, strict=True)]

    def reading(self, face: Face, outputs: list[Floats]) -> Reading:
        shape, labels = face.shape, self.labels
        extras = {
            name: dict(zip(names, outputs[index][-len(names) :].tolist(), strict=True))
            for index, name, names in self._extra_outputs
        }
        far_eye = _EYES[shape.yaw_deg < 0] if abs(shape.yaw_deg) > FAR_EYE_DEG else None
        hidden = tuple(
            name for name in extras if extras[name]["hidden"] > _HIDDEN_LOGIT or name == far_eye
        )
        closed = [extras[eye]["closed"] for eye in _EYES if eye not in hidden]
        logits = np.array([output[: len(labels)] for output in outputs[: len(self._voters)]])
        scores = self._vote.scores(logits, [name not in hidden for name in self._voters])
        choices = self._vote.choices(logits)
        return Reading(
            face.box_xywh,
            labels[scores.argmax()],
            dict(zip(labels, scores.tolist(), strict=True)),
            {name: labels[choice] for name, choice in zip(self._voters, choices, strict=True)},
            hidden,
            _probability(sum(closed) / len(closed)) if closed else 0.0,
            shape.yaw_deg,
            shape.pitch_deg,
            max(extras["mouth"]["lip_gap"] / TENTHS, 0.0),
            extras["mouth"]["mouth_width"] / TENTHS,
            face.brightness,
            shape,
        )

    def _neutral_from(self, image: Image) -> Image:
        face = self.find(image)
        if face is None:
            raise InputError("no face found in the neutral picture; give a clearer one")
        return self.crops(face)[0]
