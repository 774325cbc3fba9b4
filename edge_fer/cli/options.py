"""Options that several commands share."""

from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import click

from edge_fer.errors import InputError
from edge_fer.paths import starts_in_a_home, with_home_expanded


class _UsersPath(click.Path):
    """A path in which `~/` means the home folder. A shell leaves it as it is in `--out=~/x`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, str) and starts_in_a_home(value):
            try:
                value = with_home_expanded(value)
            except ValueError as error:
                raise InputError(str(error)) from None
        return super().convert(value, param, ctx)


PATH = _UsersPath(path_type=Path)
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
# No event lies outside these, and any time zone can show them.
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (1800, 9100))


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
            ago = timedelta(**{_UNITS[text[-1]]: float(text[:-1])})
            moment = datetime.now(timezone.utc) - ago
        else:
            moment = datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
    except (ValueError, OverflowError):
        raise click.BadParameter(
            "write 2027-01-31, 2027-01-31T08:00+01:00, or 2h for ago"
        ) from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
    period = {**context.params, option.name: moment}
    since, until = period.get("since"), period.get("until")
    if isinstance(since, datetime) and isinstance(until, datetime) and since >= until:
        raise InputError("--since is not before --until, so the period is empty; swap them")
    return min(max(moment, _EARLIEST), _LATEST)


def _text(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> Any:
    if not all(name and name.isprintable() for name in names):
        raise click.BadParameter("give a name as `edge-fer events` shows it")
    return names


as_json = click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
config = click.option("--config", type=PATH, help="A TOML settings file. Flags override it.")
state_dir = click.option("--state-dir", type=PATH, help="The folder of the event store.")
models = click.option("--models", type=PATH, metavar="BUNDLE", help="Not the shipped models.")
mqtt = click.option("--mqtt", metavar="mqtt[s]://HOST:PORT", help="The MQTT broker.")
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
fps = click.option(
    "--fps",
    type=float,
    help="Frames a second: the most to read from a camera, or the rate of a folder of frames "
    "(both 15 by default), or the rate of a raw stream such as .h264.",
)
track = click.option(
    "--track",
    type=click.IntRange(1),
    metavar="NUMBER",
    help="Which of a file's video tracks to read, from 1.  [default: the one that shows a face]",
)
recording = together(fps, track)
cropped = click.option(
    "--cropped", is_flag=True, help="Score each picture as a face, even with no landmarks found."
)
period = together(
    click.option("--since", callback=_moment, metavar="TIME", help="A UTC time, or 30m, 2h, 7d."),
    click.option("--until", callback=_moment, metavar="TIME", help="Likewise, not included."),
)
devices = click.option(
    "--device", "devices", multiple=True, callback=_text, help="Only this vehicle. May be repeated."
)
whose = together(
    devices,
    click.option(
        *("--driver-id", "--driver", "drivers"),
        multiple=True,
        callback=_text,
        help="Only this driver. May be repeated.",
    ),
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
    "raw_fps": "camera.raw_fps",
    "track": "camera.track",
    "mqtt": "mqtt.url",
    "seat": "driver.seat",
    "emotion": "driver.emotion",
    "preview": "preview.enabled",
    "speed": "vehicle.speed",
    "sound": "warnings.sound",
}


def settings_from(config: Path | None = None, **flags: Any) -> Any:
    from edge_fer.service.settings import load_settings

    flags["raw_fps"] = flags.get("fps")
    return load_settings(config, {_SETTING_OF.get(flag, flag): v for flag, v in flags.items()})


def stored_state_dir(flags: dict[str, Any], may_be_new: bool = False) -> Path:
    """The state folder, for a command that reads it. A mistyped one is an error.

    With `may_be_new`, so that `events` can be run before the first trip, it need hold no store.
    """
    from edge_fer.service.settings import usual_state_dir
    from edge_fer.store.database import FILE_NAME

    folder = settings_from(**flags).state_dir
    fix = "give the --state-dir or --config that `run` or `collect` was given"
    if not folder.is_dir():
        if may_be_new and flags["state_dir"] is None and folder == usual_state_dir():
            return folder
        raise InputError(f"{folder} is not a folder; {fix}")
    if not (may_be_new or (folder / FILE_NAME).exists()) and any(folder.iterdir()):
        raise InputError(f"{folder} holds no {FILE_NAME}; {fix}")
    return folder
