"""`annotate` and `signals`."""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import frames_of, print_json
from edge_fer.errors import DamageError, InputError

if TYPE_CHECKING:
    from edge_fer.sources.frame import Frame

_REPLAY = options.together(
    click.argument("video", type=options.PATH),
    click.option(
        "--speed", "speeds", type=options.PATH, help="A CSV of times and the vehicle's speeds."
    ),
    options.config,
    options.recording,
    options.reading,
)


class _Replay:
    """Plays a recording to a monitor, and gives each frame once the monitor has seen it."""

    def __init__(self, video: Path, speeds: Path | None, **flags: Any) -> None:
        from edge_fer.service.daemon import monitor_for
        from edge_fer.sources.files import open_recording
        from edge_fer.vehicle.table import SpeedTable

        self._settings = options.settings_from(**flags)
        self._speeds = None if speeds is None else SpeedTable(speeds)
        self.monitor = monitor_for(self._settings)
        self.recording = open_recording(video, self._settings.camera)

    def frames(self, hide_progress: bool = False) -> Iterator["Frame"]:
        with frames_of(self.recording, hide_progress) as frames:
            for frame in frames:
                image = self._settings.camera.upright(frame.image)
                speed_kmh = None if self._speeds is None else self._speeds.kmh_at(frame.time_s)
                self.monitor.step(image, frame.time_s, speed_kmh)
                yield frame._replace(image=image)


@click.command()
@click.option("--out", required=True, type=options.PATH, help="The .webm or .avi video to write.")
@_REPLAY
def annotate(video: Path, out: Path, **flags: Any) -> None:
    """Copy a video, with the readings drawn on it."""
    from edge_fer.sources.writer import write_video
    from edge_fer.views.overlay import draw_monitor

    if out.exists() and video.exists() and out.samefile(video):
        raise InputError(f"{out} is the video itself; give another name as --out")
    replay = _Replay(video, **flags)
    monitor = replay.monitor
    frames = (
        frame._replace(image=draw_monitor(frame.image, monitor, monitor.snapshot()))
        for frame in replay.frames()
    )
    try:
        print(f"Wrote {write_video(out, frames, replay.recording.fps)} frames to {out}")
    except DamageError:
        print(f"Wrote the frames that could be read to {out}")
        raise


@click.command()
@_REPLAY
@click.option("--emotion/--no-emotion", default=None, help="Whether to read expressions.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV. This is the default.")
@options.as_json
def signals(as_csv: bool, as_json: bool, **flags: Any) -> None:
    """Write the measurements of every frame of a video.

    Each row has the head's direction, the gaze, the eyes, the mouth and the expression scores.
    """
    from edge_fer.views.signals import signal_row
    from edge_fer.views.spreadsheet import cell

    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    replay = _Replay(**flags)
    monitor, writer = replay.monitor, csv.writer(sys.stdout)
    labels = monitor.recognizer.labels if monitor.settings.emotion else ()
    for index, _ in enumerate(replay.frames(hide_progress=sys.stdout.isatty())):
        assert monitor.observation is not None
        row = signal_row(monitor.observation, labels)
        if as_json:
            print_json(row)
            continue
        if index == 0:
            writer.writerow(row)
        writer.writerow(map(cell, row.values()))
