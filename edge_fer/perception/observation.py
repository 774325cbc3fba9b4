"""An `Observation`: all that was seen in one frame."""

from typing import Any, NamedTuple

from msgspec import Struct

from edge_fer.perception.expression.vote import Expression
from edge_fer.perception.face.face import Face
from edge_fer.perception.state.reader import (
    Direction,
    Eye,
    FaceState,
    Mouth,
    gaze_of,
    hidden_regions,
)
from edge_fer.perception.visibility import Visibility

_LIDS_UP_SHARE = 0.8


class Box(NamedTuple):
    """A rectangle in a picture, in pixels."""

    x: int
    y: int
    width: int
    height: int

    @property
    def size(self) -> int:
        """The longer side, which the picture's edge is less likely to have cut."""
        return max(self.width, self.height)


class Observation(Struct, frozen=True, kw_only=True):
    """The measurements of one frame. None means unknown, and never open, closed or awake."""

    time_s: float
    visibility: Visibility
    speed_kmh: float | None = None
    person: int | None = None  # counts up each time that the seat changes hands
    seat_unsure: bool = False  # no seat is set, and another face is as likely to be the driver's
    face: Box | None = None
    head: Direction | None = None
    gaze: Direction | None = None
    left_eye: Eye | None = None
    right_eye: Eye | None = None
    eyes: Eye | None = None  # both together, judged against this person's own open eyes
    usual_opening: float | None = None  # of this person's open eyes, once it has been learned
    mouth: Mouth | None = None
    expression: Expression | None = None  # the latest reading, which is taken five times a second

    @property
    def looks_closed(self) -> bool:
        """The eyes are seen, and read as closed. The policy may still find them only lowered."""
        return self.eyes is not None and self.eyes.is_closed

    @property
    def lids_up(self) -> bool | None:
        """Whether the eyes are about as open as this person's usually are."""
        if self.eyes is None or self.usual_opening is None:
            return None
        return self.eyes.opening >= _LIDS_UP_SHARE * self.usual_opening

    @property
    def hidden(self) -> tuple[str, ...]:
        """The regions that cannot be read."""
        return hidden_regions(self)


def observation_of(face: Face, state: FaceState, **other_fields: Any) -> Observation:
    head = Direction(face.shape.yaw_deg, face.shape.pitch_deg)
    return Observation(
        face=Box(*face.box_xywh),
        head=head,
        gaze=gaze_of(head, state.eyes),
        left_eye=state.left_eye,
        right_eye=state.right_eye,
        eyes=state.eyes,
        mouth=state.mouth,
        **other_fields,
    )
