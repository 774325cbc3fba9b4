"""The options that the training commands share, and the training method that they select."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_fer.cli.options import together
from edge_fer.errors import SettingsError

if TYPE_CHECKING:
    from training.methods.base import Method

SHIPPED_WEIGHTS = Path(__file__).parents[1] / "convert" / "weights"
# The paper's sizes for the eyes, and twice its size for the mouth, which would cut off the corners
# of a smile. The size search is not used, because it is unstable. docs/papers.md has the figures.
DEFAULT_EDGES_PX = (186, 188, 192)

seed = click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="The seed of every random choice.",
)
epochs = click.option(
    "--epochs",
    type=click.IntRange(1),
    help="How many passes to make over the training pictures.  [default: compact 30; geometry 45; "
    "active-regions 5, or more on a small set]",
)
method = together(
    click.option(
        "--method",
        type=click.Choice(["compact", "active-regions", "geometry"]),
        default="compact",
        show_default=True,
        help="compact is the method of the shipped models. The others are in docs/papers.md.",
    ),
    click.option(
        "--from",
        "start",
        is_flag=False,
        flag_value="shipped",
        metavar="shipped|RUN",
        help="compact: start from the shipped models, or from the folder of an earlier training, "
        "instead of from random weights.",
    ),
    click.option(
        "--sizes",
        type=click.IntRange(2, 400),
        nargs=3,
        metavar="LEFT RIGHT MOUTH",
        help="active-regions: the edge of each square, in pixels of the 400×400 aligned face.  "
        "[default: {} {} {}]".format(*DEFAULT_EDGES_PX),
    ),
    click.option(
        "--lines/--no-lines",
        default=True,
        help="geometry: draw lines between landmarks on the face, or not.  [default: lines]",
    ),
    click.option(
        "--neutral-channel",
        is_flag=True,
        help="geometry: also show the network the same person's neutral face.",
    ),
    epochs,
)


@dataclass(frozen=True)
class Choices:
    """The training options that a command was given."""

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
                raise SettingsError(
                    f"{flag} works only with --method {owner}; use that method, or remove {flag}"
                )

    def make_method(self) -> "Method":
        from training.methods.active_regions import ActiveRegions
        from training.methods.compact import Compact
        from training.methods.fine_tune import FineTune
        from training.methods.geometry import Geometry

        method: Method
        if self.method == "geometry":
            method = Geometry(self.lines, self.neutral_channel)
        elif self.method == "active-regions":
            method = ActiveRegions(self.sizes or DEFAULT_EDGES_PX)
        elif self.start:
            method = FineTune(SHIPPED_WEIGHTS if self.start == "shipped" else Path(self.start))
        else:
            method = Compact()
        if self.epochs:
            method.epochs, method.min_steps = self.epochs, 0
        return method
