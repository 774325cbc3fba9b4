"""Scores the alerts on the labelled drives: by group of people, and on changed copies."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import click

from edge_fer import DriverSettings, Monitor
from edge_fer.cli.shell import print_json, run_command
from edge_fer.evaluation.alerts import evaluate_alerts
from edge_fer.evaluation.spans import Clip
from edge_fer.sources.camera import CameraSettings
from training.driver_state import sets

# FFmpeg's filter for each copy. All of them are encoded again.
_COPIES = {"re-encoded": "null", "mirrored": "hflip", "10 frames a second": "fps=10"}


def _copy(clip: Clip, video_filter: str, folder: Path) -> Clip:
    path = folder / clip.path.name
    encoding = ("-vf", video_filter, "-preset", "ultrafast", "-crf", "26")
    subprocess.run(("ffmpeg", "-v", "error", "-y", "-i", clip.path, *encoding, path), check=True)
    return clip._replace(path=path)


def _print_score(name: str, clips: list[Clip]) -> None:
    new_monitor = partial(Monitor, settings=DriverSettings(emotion=False))
    score = evaluate_alerts(clips, new_monitor, CameraSettings())
    print_json({"figure": name, **{key: score[key] for key in score if key != "by_subject"}})


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def drives(data: Path) -> None:
    """Print one line of JSON for each figure. It needs FFmpeg."""
    odd, even = sets.drives(data, reported=False), sets.drives(data, reported=True)
    _print_score("odd people", odd)
    _print_score("even people", even)
    with tempfile.TemporaryDirectory() as scratch:
        for name, video_filter in _COPIES.items():
            _print_score(name, [_copy(clip, video_filter, Path(scratch)) for clip in odd + even])


if __name__ == "__main__":
    run_command(drives)
