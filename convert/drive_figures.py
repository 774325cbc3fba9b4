"""Counts the emotions that a bundle logs on real drives, where the drivers are calm."""

from contextlib import closing
from pathlib import Path

import click

from edge_fer import Monitor
from edge_fer.cli import options
from edge_fer.cli.shell import print_json, run_command
from edge_fer.evaluation.spans import Clip, load_clips
from edge_fer.events.kinds import EmotionEvent
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.files import open_recording

_NEGATIVE = ("anger", "disgust", "fear", "sadness")


def _emotions(clip: Clip, models: Path | None) -> list[EmotionEvent]:
    monitor = Monitor(models)
    with closing(open_recording(clip.path, CameraSettings())) as recording:
        events = [event for time_s, image in recording for event in monitor.step(image, time_s)]
    return [event for event in events if isinstance(event, EmotionEvent)]


@click.command()
@click.argument("spans", type=options.PATH)
@options.models
def drive_figures(spans: Path, models: Path | None) -> None:
    """List the wrong emotion events in videos of calm drivers.

    SPANS is a CSV of labelled video spans. For each video, one line of JSON lists the anger,
    disgust, fear and sadness events that fall outside every span.
    """
    for clip in load_clips(spans):
        events = _emotions(clip, models)
        false = [
            (event.emotion, round(event.offset_s, 1))
            for event in events
            if event.emotion in _NEGATIVE
            and not any(span.start_s <= event.offset_s <= span.end_s for span in clip.spans)
        ]
        print_json({"video": clip.path.name, "emotion_events": len(events), "false": false})


if __name__ == "__main__":
    run_command(drive_figures)
