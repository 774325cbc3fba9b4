"""Turns each frame of a stream into an `Observation`."""

import math

from edge_fer.arrays import Image
from edge_fer.perception.expression.reader import ExpressionStream
from edge_fer.perception.expression.vote import Expression
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.observation import Observation, observation_of
from edge_fer.perception.recognizer import Recognizer
from edge_fer.perception.state.open_eyes import OpenEyes
from edge_fer.perception.state.reader import YAWN_ABOVE, FaceState
from edge_fer.perception.visibility import HEAD_TURNED, WATCHING, VisibilityJudge

# Expression is smoothed over a quarter of a second, so five readings a second are enough.
_EXPRESSION_GAP_S = 0.19
# A reading waits this long for a frame on which the mesh and the detector do not run.
_EXPRESSION_WAIT_S = 0.1
_CONFIRM_CLOSURE_S = 0.45  # longer than a blink, and well short of an alert


class Observer:
    """Follows the driver through one stream, and learns their open eyes and resting face."""

    def __init__(self, recognizer: Recognizer, emotion: bool) -> None:
        """Without `emotion`, no expression network runs."""
        self._recognizer = recognizer
        self._emotion = emotion
        self._visibility = VisibilityJudge()
        self._open_s = -math.inf  # when the eyes last did not read as closed
        self._start_person(0)
        self.face: Face | None = None  # in the latest frame, for whoever draws it

    def observe(self, image: Image, time_s: float, speed_kmh: float | None) -> Observation:
        landmarks = self._recognizer.landmarks
        self.face = face = landmarks.track(image, time_s)
        visibility = self._visibility.judge(image, face, time_s)
        if face is None or visibility not in (WATCHING, HEAD_TURNED):
            self._expression_due_s = -math.inf
            return Observation(time_s=time_s, visibility=visibility, speed_kmh=speed_kmh)
        if landmarks.occupant.person != self._person:
            self._start_person(landmarks.occupant.person)
        is_readable = visibility == WATCHING
        state = (
            self._recognizer.states.read(face, in_stream=True)
            if is_readable
            else FaceState(*[None] * 4)
        )
        if state.eyes is not None:
            state = FaceState(*state[:3], self._open_eyes.judged(state.eyes, time_s))
        self._confirm_closure(state, time_s)
        return observation_of(
            face,
            state,
            time_s=time_s,
            visibility=visibility,
            speed_kmh=speed_kmh,
            person=self._person,
            usual_opening=self._open_eyes.opening,
            seat_unsure=landmarks.occupant.has_rival(time_s) and self._recognizer.seat == Seat(),
            expression=self._read_expression(face, state, time_s) if is_readable else None,
        )

    def keep_seat(self, time_s: float) -> None:
        """The driver may be in danger, so no passenger may take their place."""
        self._recognizer.landmarks.occupant.keep_seat(time_s)

    def _start_person(self, person: int) -> None:
        self._person = person
        self._open_eyes = OpenEyes()
        self._expressions = ExpressionStream(self._recognizer.expressions)
        self._expression: Expression | None = None
        self._expression_due_s = -math.inf

    def _confirm_closure(self, state: FaceState, time_s: float) -> None:
        """A crop that has slipped off the eyes can read as closed, and must raise no alert."""
        if state.eyes is None or not state.eyes.is_closed:
            self._open_s = time_s
        elif time_s - self._open_s >= _CONFIRM_CLOSURE_S:
            self._recognizer.landmarks.confirm(self._open_s + _CONFIRM_CLOSURE_S)

    def _read_expression(self, face: Face, state: FaceState, time_s: float) -> Expression | None:
        wait_s = _EXPRESSION_WAIT_S if self._recognizer.landmarks.was_slow else 0.0
        if self._emotion and time_s >= self._expression_due_s + wait_s:
            self._expression_due_s = time_s + _EXPRESSION_GAP_S
            closed = state.eyes is not None and state.eyes.is_closed
            yawning = state.mouth is not None and state.mouth.yawn > YAWN_ABOVE
            at_rest = not (closed or yawning)
            self._expression = self._expressions.read(face, state.hidden, time_s, at_rest)
        return self._expression
