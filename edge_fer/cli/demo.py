"""The `demo` command: a short simulated drive that needs no camera and no video."""

import tempfile
from pathlib import Path
from typing import Any

import click

from edge_fer.cli import options

_SPEED_KMH = 80
# The face is gone for longer than `looking_away_s`, but not for so long that a second alert starts.
_IN_VIEW_S, _OUT_OF_VIEW_S, _BACK_S = 5, 4, 4

_BEFORE = f"""\
This demo simulates a drive at {_SPEED_KMH} km/h. The driver is a NASA portrait of Eileen Collins.
She smiles for {_IN_VIEW_S} s, her face is out of view for {_OUT_OF_VIEW_S} s, and then it is back \
for {_BACK_S} s.
Each line below is one event that edge-fer finds in those frames.

time (UTC)            into trip  type     what happened"""

_AFTER = """
An emotion event gives a new facial expression, with the model's confidence in it.
A status event says whether the driver can be seen. The resting pose is how they hold their head
when they watch the road.
An alert is a danger, with its cause. It is logged when it starts and when it ends.
[replay] marks events that did not come from a live camera. The demo has stored none of them.

To try it on yourself with a webcam: edge-fer run --source 0 --warn"""


@click.command()
@options.together(options.models, options.as_json)
@click.option(
    "--save",
    type=options.PATH,
    metavar="VIDEO",
    help="Also save the drive as an .avi or .webm video, to try the other commands on.",
)
def demo(as_json: bool, save: Path | None, **flags: Any) -> None:
    """Show the events of a short simulated drive.

    This needs no camera. The frames are made from a public-domain portrait, and go through the same
    models and rules as a camera's frames do.
    """
    from edge_fer.outputs.console import Console
    from edge_fer.service.daemon import Daemon
    from edge_fer.sources.portraits import FPS, NO_FACE, SMILING_FACE, film

    # The formal portrait is left out, because the shipped models misread its expression.
    scenes = ((SMILING_FACE, _IN_VIEW_S), (NO_FACE, _OUT_OF_VIEW_S), (SMILING_FACE, _BACK_S))
    if save is not None:
        from edge_fer.sources.writer import write_video

        write_video(save, film(*scenes), FPS)
    with tempfile.TemporaryDirectory() as folder:
        speeds = Path(folder, "speeds.csv")
        speeds.write_text(f"time_s,speed_kmh\n0,{_SPEED_KMH}\n")
        settings = options.settings_from(state_dir=Path(folder), speed=str(speeds), **flags)
        daemon = Daemon(settings, True, [Console(as_json)])
        if not as_json:
            click.echo(_BEFORE)
        daemon.replay(film(*scenes))
    if not as_json:
        click.echo(_AFTER)
