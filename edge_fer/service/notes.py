"""What the service remembers in the store between trips. A damaged note reads as None."""

from typing import Annotated

from msgspec import Meta

from edge_fer.store.database import Note

Degrees = Annotated[float, Meta(ge=-90, le=90)]

RESTING_POSE: Note[tuple[float, float]] = Note("resting_pose", tuple[Degrees, Degrees])
