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
            "write a time such as 2027-01-31 or 2027-01-31T08:00+01:00, or 2h for two hours ago"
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


as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, one object on each line."
)
config = click.option(
    "--config", type=PATH, help="Read settings from this TOML file. Other options override it."
)
state_dir = click.option(
    "--state-dir",
    type=PATH,
    help="The folder in which events are stored.  [default: ~/.local/state/edge-fer]",
)
models = click.option(
    "--models",
    type=PATH,
    metavar="FOLDER",
    help="Use the expression models in this folder, which `edge-fer convert` wrote.",
)
mqtt = click.option("--mqtt", metavar="mqtt[s]://HOST:PORT", help="The address of the MQTT broker.")
source = click.option(
    "--source",
    help="Where frames come from: a video file, a folder of pictures, a USB camera's number (0"
    " is the first), picamera, jetson, rtsp://HOST/PATH or gst:PIPELINE.",
)
speed = click.option(
    "--speed",
    metavar="SOURCE",
    help="Where the vehicle's speed comes from: gpsd, or obd:PORT for an OBD-II adapter. With "
    "a video file, give a CSV of times and speeds.",
)
vote = click.option(
    "--vote",
    metavar="RULE",
    help="How to combine the expressions read from the two eyes and the mouth: sum (of their "
    "scores) or majority. If all three disagree, majority takes the left eye's label; "
    "majority-right-eye and majority-mouth take that part's.  [default: the models' own "
    "rule]",
)
landmarks = click.option(
    "--landmarks",
    metavar="KIND",
    help="What finds the face: litert (built in), or mediapipe (that package, if installed).  "
    "[default: litert]",
)
seat = click.option(
    "--seat",
    metavar="SIDE",
    help="Which half of the picture the driver is in: left, right or any.  [default: any]",
)
reading = together(models, vote, landmarks, seat)
fps = click.option(
    "--fps",
    type=float,
    help="Frames a second. For a camera, the most to read (default 15). For a folder of pictures "
    "(default 15) or a raw stream such as .h264, the rate at which it was recorded.",
)
track = click.option(
    "--track",
    type=click.IntRange(1),
    metavar="NUMBER",
    help="Which of a file's video tracks to read, from 1.  [default: the one that shows a face]",
)
recording = together(fps, track)
cropped = click.option(
    "--cropped",
    is_flag=True,
    help="Treat each picture as a cropped face, even if no face is detected in it.",
)
period = together(
    click.option(
        "--since",
        callback=_moment,
        metavar="TIME",
        help="Only events from this time on. Give a UTC date or time, such as 2027-01-31T08:00, or"
        " how long ago, such as 30m, 2h or 7d.",
    ),
    click.option(
        "--until",
        callback=_moment,
        metavar="TIME",
        help="Only events before this time. Write it as for --since.",
    ),
)
devices = click.option(
    "--device",
    "devices",
    multiple=True,
    callback=_text,
    help="Only the vehicle with this name. May be repeated.",
)
whose = together(
    devices,
    click.option(
        *("--driver-id", "--driver", "drivers"),
        multiple=True,
        callback=_text,
        help="Only the driver with this id. May be repeated.",
    ),
)
data = together(
    click.argument("data", nargs=-1, required=True, type=PATH),
    click.option(
        "--contempt",
        is_flag=True,
        help="Keep the label contempt, which is otherwise left out of CK+, FER+ and AffectNet.",
    ),
    click.option(
        "--last-frames",
        type=click.IntRange(1),
        default=3,
        show_default=True,
        help="For CK+: how many frames to take from the end of each sequence.",
    ),
    click.option(
        "--neutral-frames",
        type=click.IntRange(0),
        default=1,
        show_default=True,
        help="For CK+: how many frames to take from the start of each sequence, as neutral.",
    ),
    click.option(
        "--only",
        metavar="REGEX",
        help="Use only the files whose names contain a match for this regular expression.",
    ),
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
