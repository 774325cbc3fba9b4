"""The `run` command."""

import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import frames_of, logging_in_background


@click.command()
@options.together(
    options.source,
    options.state_dir,
    options.mqtt,
    options.config,
    options.recording,
    options.reading,
)
@options.speed
@click.option("--warn", is_flag=True, help="Play warning sounds. A video then plays in real time.")
@click.option("--device", help="The name of this vehicle, for events and MQTT topics.")
@click.option("--driver-id", help="The driver's name or number, to add to each event.")
@click.option(
    "--emotion/--no-emotion",
    default=None,
    help="Whether to read expressions. Alerts work either way.",
)
@click.option(
    "--preview/--no-preview",
    default=None,
    help="Show the camera's picture on a local web page. A video then plays in real time.",
)
@options.as_json
def run(as_json: bool, warn: bool, **flags: Any) -> None:
    """Watch the driver through a camera or in a video.

    Each event is printed and stored, and is published over MQTT if a broker is set. Reading a file,
    and not a camera, is called a replay. Press Ctrl-C to stop.
    """
    from edge_fer.outputs.console import Console
    from edge_fer.sources.choose import camera_opener
    from edge_fer.vehicle.settings import is_speed_table

    settings = options.settings_from(sound=warn or None, **flags)
    open_camera = camera_opener(settings.camera)
    if open_camera is None and flags["speed"] and not is_speed_table(flags["speed"]):
        raise click.UsageError(
            "a replay cannot use a live speed; give --speed a .csv file of times and speeds"
        )
    with logging_in_background():
        if open_camera is None:
            _replay(settings.for_replay(flags["mqtt"], warn), Console(as_json))
        else:
            _watch(settings.for_live_camera(), open_camera, Console(as_json))


def _replay(settings: Any, console: Any) -> None:
    from edge_fer.sources.choose import at_true_speed
    from edge_fer.sources.files import open_recording

    recording = open_recording(Path(settings.camera.source), settings.camera)
    with frames_of(recording, hide_progress=sys.stdout.isatty()) as frames:
        daemon = _start(settings, console, replay=True)
        _stop_on_signals(daemon)
        has_audience = settings.warnings.any_set or settings.preview.enabled
        daemon.replay(at_true_speed(frames) if has_audience else frames)
    if console.write_error is not None:  # A file that was cut short must not pass for whole.
        raise console.write_error


def _watch(settings: Any, open_camera: Any, console: Any) -> None:
    from edge_fer.service import host
    from edge_fer.sources.live import LiveSource

    source = LiveSource(open_camera, settings.camera.fps)
    with closing(_start(settings, console, replay=False)) as daemon, closing(source):
        # At a terminal, a camera that will not open is an error. Under systemd or with a broker,
        # report camera_lost and keep retrying instead of exiting.
        if not host.under_systemd() and settings.mqtt.url is None:
            source.wait_for_first_frame()
        _stop_on_signals(daemon)
        daemon.watch(source)


def _start(settings: Any, console: Any, replay: bool) -> Any:
    from edge_fer.service.daemon import Daemon

    preview = _preview(settings.preview)
    daemon = Daemon(settings, replay, [console] if preview is None else [console, preview])
    if preview is not None:
        preview.start(daemon.monitor, daemon.mount)
        print(f"Preview at {preview.url}", file=sys.stderr)
    return daemon


def _stop_on_signals(daemon: Any) -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: daemon.stop())


def _preview(settings: Any) -> Any:
    if not settings.enabled:
        return None
    from edge_fer.service.host import under_systemd
    from edge_fer.views.preview import CannotListenError, Preview

    try:
        return Preview(settings)
    except CannotListenError as error:
        if not under_systemd():
            raise
        print(error, file=sys.stderr)  # The service goes on without its preview.
        return None
