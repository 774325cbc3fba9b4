"""`run` and `demo`."""

import signal
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import print_json, with_progress


def _show(record: dict[str, Any], as_json: bool) -> None:
    from edge_fer.events.record import readable_line

    if as_json:
        print_json(record)
    else:
        print(readable_line(record), flush=True)


@click.command()
@options.together(options.source, options.state_dir, options.mqtt, options.config)
@options.together(options.fps, options.reading)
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
            daemon.replay(with_progress(recording, hide=sys.stdout.isatty()))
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


@click.command()
@options.together(options.models, options.as_json)
def demo(as_json: bool, **flags: Any) -> None:
    """Run the whole path on a short stream made from two public-domain portraits."""
    from edge_fer.service.daemon import Daemon
    from edge_fer.sources.portraits import demo_stream

    with tempfile.TemporaryDirectory() as state_dir:
        settings = options.settings_from(state_dir=Path(state_dir), **flags)
        Daemon(settings, True, lambda record: _show(record, as_json)).replay(demo_stream())
