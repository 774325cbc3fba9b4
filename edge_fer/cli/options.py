"""Options that several commands share."""

from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def together(*options: Callable[..., Any]) -> Callable[..., Any]:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if text[-1:] in _UNITS:
            return datetime.now(timezone.utc) - timedelta(**{_UNITS[text[-1]]: float(text[:-1])})
        moment = datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
    except (ValueError, OverflowError):
        raise click.BadParameter(
            "write 2027-01-31, 2027-01-31T08:00+01:00, or 2h for ago"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


as_json = click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
config = click.option("--config", type=PATH, help="A TOML settings file. Flags override it.")
state_dir = click.option("--state-dir", type=PATH, help="The folder of the event store.")
models = click.option("--models", type=PATH, metavar="BUNDLE", help="Not the shipped models.")
mqtt = click.option("--mqtt", metavar="mqtt[s]://HOST:PORT", help="The broker to publish to.")
source = click.option(
    "--source",
    help="A video, a folder of frames, a USB camera's number, picamera, jetson or rtsp://…",
)
speed = click.option(
    "--speed",
    metavar="SOURCE",
    help="gpsd or obd:PORT; for a replay, a CSV of times and speeds.",
)
vote = click.option(
    "--vote", metavar="RULE", help="sum, majority, majority-right-eye or majority-mouth."
)
landmarks = click.option("--landmarks", metavar="KIND", help="litert, or the mediapipe package.")
seat = click.option("--seat", metavar="SIDE", help="Where the driver is: left, right or any.")
reading = together(models, vote, landmarks, seat)
fps = click.option("--fps", type=float, help="A camera's cap, or a folder's rate.  [default: 15]")
cropped = click.option(
    "--cropped", is_flag=True, help="Score each picture as a face, even with no landmarks found."
)
period = together(
    click.option("--since", callback=_moment, metavar="TIME", help="A UTC time, or 30m, 2h, 7d."),
    click.option("--until", callback=_moment, metavar="TIME", help="Likewise, not included."),
)
data = together(
    click.argument("data", nargs=-1, required=True, type=PATH),
    click.option("--contempt", is_flag=True, help="Keep contempt in CK+, FER+ and AffectNet."),
    click.option(
        "--last-frames",
        type=click.IntRange(1),
        default=3,
        show_default=True,
        help="CK+: frames from the end of each sequence.",
    ),
    click.option(
        "--neutral-frames",
        type=click.IntRange(0),
        default=1,
        show_default=True,
        help="CK+: frames from its start, as neutral.",
    ),
    click.option("--only", metavar="REGEX", help="Keep the files whose names this is found in."),
    cropped,
)

_SETTING_OF = {
    "source": "camera.source",
    "fps": "camera.fps",
    "mqtt": "mqtt.url",
    "seat": "driver.seat",
    "emotion": "driver.emotion",
    "preview": "preview.enabled",
    "speed": "vehicle.speed",
    "sound": "warnings.sound",
}


def settings_from(config: Path | None = None, **flags: Any) -> Any:
    from edge_fer.service.settings import load_settings

    return load_settings(config, {_SETTING_OF.get(flag, flag): v for flag, v in flags.items()})
