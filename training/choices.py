"""The choices that the training commands share, and the method that they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_fer.cli.options import together
from edge_fer.errors import SettingsError

if TYPE_CHECKING:
    from edge_fer.evaluation.example import Example
    from training.methods.base import Method

SHIPPED_WEIGHTS = Path(__file__).parents[1] / "convert" / "weights"

seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
epochs = click.option("--epochs", type=click.IntRange(1), help="[default: the method's own]")
method = together(
    click.option(
        "--method",
        type=click.Choice(["compact", "active-regions", "geometry"]),
        default="compact",
        show_default=True,
    ),
    click.option(
        "--from",
        "start",
        is_flag=False,
        flag_value="shipped",
        metavar="shipped|RUN",
        help="compact: fine-tune the shipped models, or an earlier run.",
    ),
    click.option(
        "--sizes",
        type=click.IntRange(2, 400),
        nargs=3,
        metavar="LEFT RIGHT MOUTH",
        help="active-regions: edges in pixels.  [default: search the training pictures]",
    ),
    click.option("--lines/--no-lines", default=True, help="geometry: draw the 29 lines."),
    click.option("--neutral-channel", is_flag=True, help="geometry: add the neutral face."),
    epochs,
)


@dataclass(frozen=True)
class Choices:
    method: str
    seed: int
    cropped: bool = False
    epochs: int | None = None
    start: str | None = None
    sizes: tuple[int, ...] | None = None
    lines: bool = True
    neutral_channel: bool = False

    def __post_init__(self) -> None:
        for flag, given, owner in (
            ("--from", self.start, "compact"),
            ("--sizes", self.sizes, "active-regions"),
            ("--no-lines", not self.lines, "geometry"),
            ("--neutral-channel", self.neutral_channel, "geometry"),
        ):
            if given and self.method != owner:
                raise SettingsError(f"{flag} belongs to --method {owner}; leave one of them out")

    def method_for(self, training: Sequence["Example"]) -> "Method":
        """Whatever a method learns from data before training, it learns from these alone."""
        from training.methods.active_regions import ActiveRegions
        from training.methods.compact import Compact
        from training.methods.fine_tune import FineTune
        from training.methods.geometry import Geometry
        from training.region_search import faces_by_subject, search

        method: Method
        if self.method == "geometry":
            method = Geometry(self.lines, self.neutral_channel)
        elif self.method == "active-regions":
            sizes = self.sizes or search(faces_by_subject(training, self.cropped)[0]).edges_px
            method = ActiveRegions(sizes)
        elif self.start:
            method = FineTune(SHIPPED_WEIGHTS if self.start == "shipped" else Path(self.start))
        else:
            method = Compact()
        method.epochs = self.epochs or method.epochs
        return method
