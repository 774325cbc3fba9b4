"""Reads a CSV of spans: labelled stretches of video in which alerts are expected."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from edge_fer.evaluation.table import example_in, read_labelled, span_in
from edge_fer.perception.expression.labels import usual_label
from edge_fer.tables import Row

UNSURE = "unsure"  # time that is not scored
NONE = "none"  # names a clip in which nothing happens
SPAN_LABELS = ("yawn", "eyes_closed", "looking_away", UNSURE, NONE)


class Span(NamedTuple):
    """A labelled stretch of a video."""

    label: str
    start_s: float
    end_s: float


class Clip(NamedTuple):
    """A video, with the person that it shows and its spans."""

    path: Path
    subject: str
    spans: list[Span]


def has_alert_labels(path: Path, expressions: Collection[str]) -> bool:
    """Whether this CSV has spans labelled with alerts, and not with any of `expressions`."""
    rows = read_labelled(path, lambda row: row.cells["label"] if "start" in row.cells else "")
    labels = set(map(usual_label, rows))
    for_alerts = {label for label in labels if _snake_case(label) in SPAN_LABELS}
    others = labels - for_alerts
    return not for_alerts <= set(expressions) and others.isdisjoint(expressions)


def load_clips(path: Path) -> list[Clip]:
    clips: dict[Path, Clip] = {}

    def add(row: Row) -> None:
        example = example_in(row, path.parent)
        label = _snake_case(example.label)
        if label not in SPAN_LABELS:
            raise ValueError(
                f"{example.label!r} is not an alert label; use {', '.join(SPAN_LABELS)}"
            )
        clip = clips.setdefault(example.path.resolve(), Clip(example.path, example.subject, []))
        if label != NONE and (span := Span(label, *span_in(row))) not in clip.spans:
            clip.spans.append(span)

    read_labelled(path, add)
    return list(clips.values())


def _snake_case(label: str) -> str:
    return re.sub("[ -]", "_", label)
