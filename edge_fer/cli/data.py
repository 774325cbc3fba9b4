"""`evaluate` and `record`."""

import re
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import print_json
from edge_fer.errors import InputError

if TYPE_CHECKING:
    from edge_fer.evaluation.example import Example


def examples_from(flags: dict[str, Any]) -> list["Example"]:
    """The examples that `options.data` asks for. The flags that this uses are taken out."""
    from edge_fer.evaluation.datasets import load_examples

    only = flags.pop("only")
    try:
        pattern = re.compile(only or "")
    except re.error as error:
        raise InputError(f"--only is not a regular expression ({error}); correct it") from error
    examples = load_examples(*map(flags.pop, ("data", "contempt", "last_frames", "neutral_frames")))
    if examples := [example for example in examples if pattern.search(example.path.name)]:
        return examples
    raise InputError(f"no file's name has {only!r} in it; change --only")


def print_problems(problems: list[str]) -> None:
    if problems:
        print(f"{len(problems)} not usable:", *problems, sep="\n  ", file=sys.stderr)


@click.command()
@options.data
@click.option(
    "--split",
    type=click.Choice(["train", "validation", "test"]),
    default="test",
    show_default=True,
    help="The part to score, of a set that has official parts.",
)
@options.together(options.models, options.vote, options.as_json)
def evaluate(
    split: str, cropped: bool, models: Path | None, vote: Any, as_json: bool, **flags: Any
) -> None:
    """Measure a bundle on labelled data. It needs no TensorFlow."""
    from edge_fer.evaluation.evaluate import evaluate
    from edge_fer.evaluation.metrics import describe

    examples = [example for example in examples_from(flags) if example.split in (None, split)]
    if not examples:
        raise InputError(f"the data has no {split} part; give another --split")
    result = evaluate(examples, models, vote, cropped)
    print_problems(result["problems"])
    if as_json:
        print_json(result)
    else:
        print(describe(result))


def _one_word(context: click.Context, option: click.Parameter, text: str) -> str:
    if not re.fullmatch(r"[^\W_]([^\W_]|-)*", text):
        raise click.BadParameter("use letters, digits and hyphens only")
    return text


@click.command()
@click.option("--label", required=True, callback=_one_word, help="The expression to be shown.")
@click.option("--subject", required=True, callback=_one_word, help="A code for the person.")
@click.option("--out", required=True, type=options.PATH, metavar="DATA", help="The data folder.")
@click.option("--seconds", type=click.FloatRange(0.5, 3600), default=5.0, show_default=True)
@options.together(options.source, options.config)
def record(label: str, subject: str, out: Path, seconds: float, **flags: Any) -> None:
    """Save a labelled clip from the camera, to train on. Nothing else ever saves a face."""
    from edge_fer.perception.expression.labels import usual_label
    from edge_fer.sources.choose import frames_from
    from edge_fer.sources.writer import write_video

    camera = options.settings_from(**flags).camera
    folder = out / usual_label(label)
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    number = int(time.time())
    while (path := folder / f"{subject}_{number}.avi").exists():  # The clock may be wrong.
        number += 1
    print(f"Recording {seconds:g} s of {label}", file=sys.stderr)
    with closing(frames_from(camera, seconds)) as frames:
        count = write_video(path, frames, camera.fps)
    print(f"Wrote {count} frames to {path}")
