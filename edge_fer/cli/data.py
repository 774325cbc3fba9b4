"""`evaluate` and `record`."""

import re
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from edge_fer.cli import options
from edge_fer.cli.shell import print_json
from edge_fer.errors import InputError

if TYPE_CHECKING:
    from edge_fer.evaluation.alerts import Contender
    from edge_fer.evaluation.example import Example
    from edge_fer.evaluation.spans import Clip
    from edge_fer.service.settings import Settings
    from edge_fer.sources.camera import CameraSettings

Labelled = TypeVar("Labelled", "Example", "Clip")

_SETTINGS_FLAGS = ("config", "models", "vote", "seat", "fps", "track")


def examples_from(flags: dict[str, Any], camera: "CameraSettings | None" = None) -> list["Example"]:
    """The examples that `options.data` asks for. The flags that this uses are taken out."""
    from edge_fer.evaluation.datasets import load_examples

    data, contempt, last, neutral = map(
        flags.pop, ("data", "contempt", "last_frames", "neutral_frames")
    )
    examples = load_examples(data, contempt, last, neutral, camera)
    return _matching(examples, flags.pop("only"))


def _matching(files: list[Labelled], only: str | None) -> list[Labelled]:
    try:
        pattern = re.compile(only or "")
    except re.error as error:
        raise InputError(f"--only is not a regular expression ({error}); correct it") from error
    if files := [file for file in files if pattern.search(file.path.name)]:
        return files
    raise InputError(f"no file's name matches {only!r}; change --only")


def print_problems(problems: list[str]) -> None:
    if problems:
        print(
            f"{len(problems)} could not be used, in whole or in part:",
            *problems,
            sep="\n  ",
            file=sys.stderr,
        )


@click.command()
@options.data
@click.option(
    "--split",
    type=click.Choice(["train", "validation", "test"]),
    default="test",
    show_default=True,
    help="Which split to score, if the data set has official splits.",
)
@click.option(
    "--contender",
    type=click.Choice(["edge-fer", "plain-script"]),
    default="edge-fer",
    show_default=True,
    help="Whose alerts to score: edge-fer's, or those of a simple MediaPipe baseline, which "
    "needs the mediapipe pip extra.",
)
@options.recording
@options.together(options.config, options.models, options.vote, options.seat, options.as_json)
def evaluate(split: str, cropped: bool, contender: str, as_json: bool, **flags: Any) -> None:
    """Measure accuracy on labelled pictures or videos.

    DATA is a data set of expressions, or a CSV that says when alerts are due in your videos.
    docs/data.md describes the layouts, and docs/driver-state.md says how alerts are scored.
    """
    from edge_fer.evaluation import alerts, metrics

    settings = options.settings_from(**{key: flags.pop(key) for key in _SETTINGS_FLAGS})
    if clips := _clips_with_alert_labels(flags, settings):
        result = alerts.evaluate_alerts(clips, _maker_of(contender, settings), settings.camera)
        text = alerts.describe(result)
    elif contender != "edge-fer":
        raise InputError(
            "the plain script reads no expressions; give a CSV of video spans with alert labels"
        )
    else:
        result = _score_expressions(examples_from(flags, settings.camera), split, cropped, settings)
        text = metrics.describe(result)
    print_problems(result["problems"])
    if as_json:
        print_json(result)
    else:
        print(text)


def _clips_with_alert_labels(flags: dict[str, Any], settings: "Settings") -> list["Clip"]:
    """Empty if the data is labelled with expressions."""
    from edge_fer.evaluation.ferplus import PICTURE_FILES, VOTES_FILE
    from edge_fer.evaluation.spans import has_alert_labels, load_clips
    from edge_fer.perception.expression.bundle import SHIPPED_BUNDLE
    from edge_fer.perception.expression.manifest import read_manifest

    paths, labels = flags["data"], read_manifest(settings.models or SHIPPED_BUNDLE).labels
    tables = (path for path in paths if path.is_file())
    for_alerts = [
        path
        for path in tables
        if path.name not in (VOTES_FILE, *PICTURE_FILES) and has_alert_labels(path, labels)
    ]
    if 0 < len(for_alerts) < len(paths):
        raise InputError(f"only {for_alerts[0]} has alert labels; evaluate it separately")
    clips = [clip for path in for_alerts for clip in load_clips(path)]
    return _matching(clips, flags["only"]) if clips else []


def _maker_of(contender: str, settings: "Settings") -> Callable[[], "Contender"]:
    from msgspec.structs import replace

    from edge_fer.bench.plain_script import PlainScript
    from edge_fer.service.daemon import monitor_for

    if contender == "plain-script":
        return PlainScript
    return partial(monitor_for, replace(settings, driver=replace(settings.driver, emotion=False)))


def _score_expressions(
    examples: list["Example"], split: str, cropped: bool, settings: "Settings"
) -> dict[str, Any]:
    from edge_fer.evaluation.evaluate import evaluate

    if examples := [example for example in examples if example.split in (None, split)]:
        return evaluate(examples, settings.models, settings.vote, cropped, settings.camera)
    raise InputError(f"the data has no {split} part; give another --split")


def _one_word(context: click.Context, option: click.Parameter, text: str) -> str:
    if not re.fullmatch(r"[^\W_]([^\W_]|-)*", text):
        raise click.BadParameter("use letters, digits and hyphens only")
    return text


@click.command()
@click.option(
    "--label", required=True, callback=_one_word, help="The expression that the person will show."
)
@click.option(
    "--subject", required=True, callback=_one_word, help="Your code for the person, such as d01."
)
@click.option(
    "--out",
    required=True,
    type=options.PATH,
    metavar="DATA",
    help="The data set to add the clip to. It has a folder for each label.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0.5, 3600),
    default=5.0,
    show_default=True,
    help="How long to record.",
)
@options.together(options.source, options.config, options.recording)
def record(label: str, subject: str, out: Path, seconds: float, **flags: Any) -> None:
    """Record a labelled clip to train on.

    The clip shows the person's face, so ask them first. docs/privacy.md lists every command that
    saves or shows a face.
    """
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
