"""`Recognizer`, the public class that reads the face in a still picture."""

from pathlib import Path
from typing import Literal, get_args

import numpy as np
from msgspec import Struct

from edge_fer.arrays import Image
from edge_fer.errors import InputError, SettingsError
from edge_fer.perception.expression.manifest import VoteRule
from edge_fer.perception.expression.reader import ExpressionReader
from edge_fer.perception.face.cropped import assume_face
from edge_fer.perception.face.face import Face, Landmarks
from edge_fer.perception.face.networks import Mesh
from edge_fer.perception.face.package import PackageLandmarks
from edge_fer.perception.face.seat import SeatSetting, seat_from
from edge_fer.perception.face.tracker import MESH_AGE_S, Tracker
from edge_fer.perception.observation import Observation, observation_of
from edge_fer.perception.state.reader import StateReader
from edge_fer.perception.visibility import WATCHING

LandmarksSetting = Literal["litert", "mediapipe"]


class Reading(Struct, frozen=True):
    """The result of `Recognizer.recognize`: one face's expression, eyes, mouth and direction."""

    face: tuple[int, int, int, int]  # x, y, width, height
    emotion: str  # the best label
    scores: dict[str, float]  # label → probability
    votes: dict[str, str]  # voter → its own label
    hidden: tuple[str, ...]  # regions that are covered or turned away, and so had no vote
    eyes_closed: float  # probability that the eyes are seen to be closed
    yaw_deg: float  # of the head; positive to the person's left
    pitch_deg: float  # positive up
    gaze_yaw_deg: float | None  # None unless the eyes are seen open
    gaze_pitch_deg: float | None
    eye_opening: float | None  # between the lids, in eye widths; None if both are hidden
    yawn: float  # probability that the mouth is seen to yawn
    lip_gap: float  # in eye distances; 0 if the mouth is hidden
    mouth_width: float  # in eye distances


def checked(image: Image) -> Image:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.size == 0:
        given = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image)
        raise InputError(f"the picture is {given}; pass a uint8 array, as cv2.imread gives")
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"the picture has shape {image.shape}; pass (height, width, 3) in BGR")
    return image[:, :, 0] if image.shape[2:] == (1,) else image


class Recognizer:
    """A reader of faces in still pictures. Call `recognize` for each picture.

    For video, use `Monitor`. Give each thread its own instance.
    """

    def __init__(
        self,
        models: str | Path | None = None,
        *,
        vote: VoteRule | None = None,
        landmarks: LandmarksSetting = "litert",
        seat: SeatSetting = "any",
        neutral: Image | None = None,
    ) -> None:
        """Loads the models.

        `models` is a folder of retrained expression models, or None for the shipped ones. `vote` is
        the rule that combines the expressions read from the two eyes and the mouth. `landmarks`
        chooses the built-in face finder or the `mediapipe` package. `seat` is the part of the
        picture in which to look. `neutral` is a picture of the same person's relaxed face, to
        compare expressions with.
        """
        if vote not in (None, *get_args(VoteRule)):
            raise SettingsError(f"no vote is called {vote!r}; give one of {get_args(VoteRule)}")
        if landmarks not in get_args(LandmarksSetting):
            raise SettingsError(f"no landmarks are called {landmarks!r}; give litert or mediapipe")
        self.expressions = ExpressionReader(None if models is None else Path(models), vote)
        self.states = StateReader()
        self.bundle, self.labels = self.expressions.bundle, self.expressions.labels
        self.seat = seat_from(seat)
        self.landmarks: Landmarks = (
            PackageLandmarks(self.seat)
            if landmarks == "mediapipe"
            else Tracker(self.seat, 0.0 if self.bundle.manifest.needs_all_points else MESH_AGE_S)
        )
        self._mesh: Mesh | None = None
        self._neutral = None if neutral is None else self.find(neutral)
        if neutral is not None and self._neutral is None:
            raise InputError("no face found in the neutral picture; give a clearer one")

    def recognize(self, image_bgr: Image, cropped: bool = False) -> Reading | None:
        """Reads the largest face in a BGR or grey uint8 picture. Returns None if there is no face.

        With `cropped`, the whole picture is treated as a face even if none is detected in it.
        """
        face = self.find(image_bgr, cropped)
        return None if face is None else self.read(face)

    def find(self, image_bgr: Image, cropped: bool = False) -> Face | None:
        """Returns the largest face with its landmarks, or None, without reading it."""
        image = checked(image_bgr)
        face = self.landmarks.find(image)
        if face is None and cropped:
            self._mesh = self._mesh or Mesh()
            return assume_face(image, self._mesh)
        return face

    def observe(self, face: Face) -> Observation:
        """Runs the eye, mouth and expression networks on a face that `find` returned."""
        state = self.states.read(face)
        expression = self.expressions.read(face, state.hidden, self._neutral)
        return observation_of(face, state, time_s=0.0, visibility=WATCHING, expression=expression)

    def read(self, face: Face, seen: Observation | None = None) -> Reading:
        """Returns the face's `Reading`. Pass `observe`'s result as `seen` to avoid repeating it."""
        seen, shape = seen or self.observe(face), face.shape
        eyes, mouth, gaze, expression = seen.eyes, seen.mouth, seen.gaze, seen.expression
        assert expression is not None
        return Reading(
            face=face.box_xywh,
            emotion=expression.emotion,
            scores=expression.scores,
            votes=expression.votes,
            hidden=seen.hidden,
            eyes_closed=eyes.closed if eyes else 0.0,
            yaw_deg=shape.yaw_deg,
            pitch_deg=shape.pitch_deg,
            gaze_yaw_deg=gaze.yaw_deg if gaze else None,
            gaze_pitch_deg=gaze.pitch_deg if gaze else None,
            eye_opening=eyes.opening if eyes else None,
            yawn=mouth.yawn if mouth else 0.0,
            lip_gap=mouth.opening if mouth else 0.0,
            mouth_width=shape.mouth_width,
        )
