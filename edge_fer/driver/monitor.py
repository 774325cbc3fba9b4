"""One frame of a stream in, the events that it causes out."""

import math
from pathlib import Path
from typing import NamedTuple

from edge_fer.arrays import Floats, Image
from edge_fer.driver.settings import DriverSettings
from edge_fer.driver.state import DriverState
from edge_fer.errors import InputError
from edge_fer.events.kinds import Event
from edge_fer.perception.expression.manifest import VoteRule
from edge_fer.perception.expression.neutral_face import NeutralFace
from edge_fer.perception.face.face import Face
from edge_fer.perception.recognizer import LandmarksSetting, Reading, Recognizer, checked
from edge_fer.perception.visibility import Visibility, sight_of_face, sight_without_face


class Snapshot(NamedTuple):
    """What was made of the latest frame, for whoever draws it."""

    face: Face | None
    reading: Reading | None
    sight: Visibility | None
    emotion: str | None  # the settled one
    alerts: tuple[str, ...]


class Monitor:
    """Give it one stream, from one thread. The same frames and times give the same events."""

    def __init__(
        self,
        models: str | Path | None = None,
        *,
        settings: DriverSettings | None = None,
        vote: VoteRule | None = None,
        landmarks: LandmarksSetting = "litert",
    ) -> None:
        self.settings = settings or DriverSettings()
        self.recognizer = Recognizer(
            models, vote=vote, landmarks=landmarks, seat=self.settings.seat
        )
        self.state = DriverState(self.settings, self.recognizer.labels)
        self._needs_neutral = self.recognizer.bundle.manifest.needs_neutral
        self._neutral, self._neutral_of = NeutralFace(), self.state.person
        self._last_s = -math.inf
        self._face: Face | None = None
        self._reading: Reading | None = None

    def step(self, frame_bgr: Image, time_s: float) -> list[Event]:
        """`time_s` is the frame's capture time, on any clock that does not go back."""
        if not self._last_s <= time_s < math.inf:
            raise InputError(
                f"a frame at {time_s} s follows one at {self._last_s} s; use a monotonic clock, "
                "and a new Monitor for each stream"
            )
        image = checked(frame_bgr)
        self._last_s = time_s
        self._face = face = self.recognizer.landmarks.track(image, time_s)
        if face is None:
            self._reading = None
            return self.state.update(time_s, sight_without_face(image, self.state.sight), None)
        self._reading = reading = self.recognizer.reading(face, self._outputs(face, time_s))
        scores_ready = not self._needs_neutral or self._neutral.pixels is not None
        sight = sight_of_face(reading, self.state.sight)
        return self.state.update(time_s, sight, reading, face.track, scores_ready)

    def snapshot(self) -> Snapshot:
        state = self.state
        emotion = state.person.expression.label
        return Snapshot(self._face, self._reading, state.sight, emotion, state.open_alerts)

    def camera_lost(self, time_s: float) -> list[Event]:
        """Ends the open alerts and says so, once, until frames come again."""
        began_s = self._last_s if self._last_s > -math.inf else time_s
        self._face = self._reading = None
        return self.state.interrupt(time_s, began_s, Visibility("camera_lost"))

    def stop(self, time_s: float) -> list[Event]:
        """Ends the open alerts and the stream."""
        return self.state.interrupt(time_s, time_s, Visibility("stopped"))

    def _outputs(self, face: Face, time_s: float) -> list[Floats]:
        crops = self.recognizer.crops(face)
        if self._needs_neutral:
            if self._neutral_of is not self.state.person:
                self._neutral, self._neutral_of = NeutralFace(), self.state.person
            self._neutral.learn(time_s, face.shape, crops[0])
            learned = self._neutral.pixels
            self.recognizer.neutral_pixels = crops[0] if learned is None else learned
        return self.recognizer.run(crops)
