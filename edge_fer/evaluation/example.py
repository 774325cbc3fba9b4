"""One labelled picture of a data set."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from edge_fer.arrays import Image

Split = Literal["train", "validation", "test"]
# Frames closer together than this are near copies.
SPAN_FPS = 3


@dataclass(frozen=True, eq=False, slots=True)
class Example:
    """A picture or video frame, with its label and the person that it shows."""

    path: Path
    label: str
    subject: str
    time_s: float | None = None  # when `path` is a video
    pixels: Image | None = None  # when `path` is a table of faces
    votes: dict[str, int] | None = None  # when several people labelled it
    split: Split | None = None  # when the set has an official one
    set_name: str = "all"  # when several sets are fused
    cropped: bool = False  # the set holds only tight faces, so one is there even if none is found

    @property
    def name(self) -> str:
        if self.pixels is not None:
            return f"{self.path} {self.subject}"
        return str(self.path) if self.time_s is None else f"{self.path} at {self.time_s:.1f} s"


def subject_of(path: Path) -> str:
    return path.stem.partition("_")[0]


def span_examples(clip: Example, start_s: float, end_s: float) -> list[Example]:
    """Frames spread evenly over a span of a video, away from its very ends."""
    count = max(round((end_s - start_s) * SPAN_FPS), 1)
    step_s = (end_s - start_s) / count
    return [replace(clip, time_s=start_s + (index + 0.5) * step_s) for index in range(count)]
