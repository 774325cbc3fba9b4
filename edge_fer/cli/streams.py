"""`run`, `demo` and `annotate`."""

import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import print_json
from edge_fer.errors import InputError

if TYPE_CHECKING:
    from edge_fer.sources.frame import Frame

_READING = options.together(options.models, options.vote, options.landmarks, options.seat)
_FPS = click.option("--fps", type=float, help="A camera's cap, or a folder's rate.  [default: 15]")


def _show(record: dict[str, Any], as_json: bool) -> None:
    from edge_fer.events.record import readable_line

    if as_json:
        print_json(record)
    else:
        print(readable_line(record), flush=True)


@click.command()
@options.together(options.source, options.state_dir, options.mqtt, options.config, _FPS, _READING)
@click.option("--device", help="This vehicle's name in events and topics.")
@click.option("--emotion/--no-emotion", default=None, help="Whether to infer emotion at all.")
@click.option("--preview/--no-preview", default=None, help="Serve a live page that shows the face.")
@options.as_json
def run(as_json: bool, **flags: Any) -> None:
    """Watch a camera or replay a file; log, show and publish the events."""
    from msgspec.structs import replace

    from edge_fer.service import host
    from edge_fer.service.daemon import Daemon
    from edge_fer.sources.choose import camera_opener
    from edge_fer.sources.files import open_recording
    from edge_fer.sources.live import LiveSource

    settings = options.settings_from(**flags)
    open_camera = camera_opener(settings.camera)
    with ExitStack() as stack:
        if open_camera is None:
            recording = open_recording(Path(settings.camera.source), settings.camera.fps)
            stack.enter_context(closing(recording))
            # A replay with a vehicle's settings must not pass for the vehicle by accident.
            settings = replace(settings, mqtt=replace(settings.mqtt, url=flags["mqtt"]))
        preview = _preview(settings.preview, host.under_systemd())
        daemon = Daemon(settings, open_camera is None, lambda record: _show(record, as_json))
        if preview is not None:
            daemon.on_frame = preview.offer
            preview.start(daemon.monitor, daemon.courier.overview)
            print(f"Preview at {preview.url}", file=sys.stderr)
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: daemon.stop())
        if open_camera is None:
            daemon.replay(_with_progress(recording, hide=sys.stdout.isatty()))
        else:
            # At a terminal, a camera that will not open is a mistake. In a vehicle it is news.
            unattended = host.under_systemd() or settings.mqtt.url is not None
            daemon.watch(LiveSource(open_camera, settings.camera.fps, patient=unattended))


def _preview(settings: Any, unattended: bool) -> Any:
    if not settings.enabled:
        return None
    from edge_fer.views.preview import CannotListenError, Preview

    try:
        return Preview(settings)
    except CannotListenError as error:
        if not unattended:
            raise
        print(error, file=sys.stderr)  # Watching the driver matters more.
        return None


def _with_progress(recording: Any, hide: bool = False) -> Iterator["Frame"]:
    if hide or not sys.stderr.isatty():
        return iter(recording)
    from tqdm import tqdm

    return iter(tqdm(recording, total=recording.frame_count or None, unit="frame", delay=1))


@click.command()
@options.together(options.models, options.as_json)
def demo(as_json: bool, **flags: Any) -> None:
    """Run the whole path on a short stream made from two public-domain portraits."""
    from edge_fer.service.daemon import Daemon
    from edge_fer.sources.portraits import demo_stream

    with tempfile.TemporaryDirectory() as state_dir:
        settings = options.settings_from(state_dir=Path(state_dir), **flags)
        Daemon(settings, True, lambda record: _show(record, as_json)).replay(demo_stream())


@click.command()
@click.argument("video", type=options.PATH)
@click.option("--out", required=True, type=options.PATH, help="The video to write: .webm")
@options.together(options.config, _FPS, _READING)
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
        count = write_video(out, map(annotated, _with_progress(recording)), recording.fps)
    print(f"Wrote {count} frames to {out}")
