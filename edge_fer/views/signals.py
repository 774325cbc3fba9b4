"""Observations as flat rows, for `edge-fer signals`."""

from collections.abc import Sequence
from typing import Any

from edge_fer.perception.observation import Box, Observation
from edge_fer.perception.state.reader import Direction, Eye, Mouth

_PLAIN = ("speed_kmh", "person", "seat_unsure", "usual_opening")
_PARTS: dict[str, tuple[str, ...]] = {
    "face": Box._fields,
    "head": Direction._fields,
    "gaze": Direction._fields,
    "eyes": Eye._fields,
    "left_eye": Eye._fields,
    "right_eye": Eye._fields,
    "mouth": Mouth._fields,
}
_DECIMALS = 3


def signal_row(seen: Observation, labels: Sequence[str]) -> dict[str, Any]:
    """Flattens an observation. Every row of a stream has the same keys, with None for unknown."""
    row = {"time_s": seen.time_s, **seen.visibility._asdict()}
    row |= {name: getattr(seen, name) for name in _PLAIN}
    for name, fields in _PARTS.items():
        values = getattr(seen, name) or [None] * len(fields)
        row |= {f"{name}_{field}": value for field, value in zip(fields, values, strict=True)}
    expression = seen.expression
    row["emotion"] = expression and expression.emotion
    row |= {f"score_{label}": expression and expression.scores[label] for label in labels}
    return {key: round(v, _DECIMALS) if isinstance(v, float) else v for key, v in row.items()}
