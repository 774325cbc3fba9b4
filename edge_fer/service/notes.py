"""The notes that the service keeps in the store beside its events. A damaged one reads as None."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from edge_fer.events.health import Health
from edge_fer.store.database import Note


class Ending(Struct, frozen=True):
    """The records that the next start appends if the power is cut before the next commit."""

    records: list[Raw]
    publish: bool


Degrees = Annotated[float, Meta(ge=-90, le=90)]

ENDING: Note[Ending] = Note("ending", Ending)
HEALTH: Note[Health] = Note("health", Health)  # for `doctor`
RESTING_POSE: Note[tuple[float, float]] = Note("resting_pose", tuple[Degrees, Degrees])
