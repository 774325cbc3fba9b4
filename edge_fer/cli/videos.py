"""`annotate`."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import with_progress
from edge_fer.errors import InputError


@click.command()
@click.argument("video", type=options.PATH)
@click.option("--out", required=True, type=options.PATH, help="The video to write: .webm")
@options.together(options.config, options.fps, options.reading)
def annotate(video: Path, out: Path, **flags: Any) -> None:
    """Write a copy of a video with the overlay on every frame."""
    from edge_fer.service.daemon import monitor_for
    from edge_fer.sources.files import open_recording
    from edge_fer.sources.frame import Frame
    from edge_fer.sources.writer import write_video
    from edge_fer.views.overlay import draw_monitor

    settings = options.settings_from(**flags)
    if out.exists() and video.exists() and out.samefile(video):
        raise InputError(f"{out} is the video itself; give another name as --out")
    monitor = monitor_for(settings)

    def annotated(frame: Frame) -> Frame:
        image = settings.camera.upright(frame.image)
        monitor.step(image, frame.time_s)
        return Frame(frame.time_s, draw_monitor(image, monitor, monitor.snapshot()))

    with closing(open_recording(video, settings.camera.fps)) as recording:
        count = write_video(out, map(annotated, with_progress(recording)), recording.fps)
    print(f"Wrote {count} frames to {out}")
