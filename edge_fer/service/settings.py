"""The settings file, checked at start. Flags override it."""

import difflib
import hashlib
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import platformdirs
from msgspec import Meta, Struct, inspect
from msgspec.structs import replace

from edge_fer.driver.thresholds import DriverSettings
from edge_fer.errors import SettingsError
from edge_fer.outputs.mqtt.broker import MqttSettings
from edge_fer.outputs.warnings.settings import WarningSettings
from edge_fer.paths import starts_in_a_home, with_home_expanded
from edge_fer.perception.expression.manifest import VoteRule
from edge_fer.perception.recognizer import LandmarksSetting
from edge_fer.service.driver_id import MAX_ID_LENGTH, is_valid_id
from edge_fer.sources.camera import CameraSettings
from edge_fer.vehicle.settings import VehicleSettings, is_speed_table

_MAX_FILE_BYTES = 1_000_000
# The TOML parser's time and memory grow with the square of the number of parts in a dotted key.
_MAX_KEY_PARTS = 100
_KEY_PART = re.compile(r"""\.[ \t]*[\w"'-]""")
_MAX_TAGS = 32  # Every event carries them all.


class StoreSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[store]` table of the settings file."""

    max_mb: Annotated[float, Meta(ge=0.1)] = 128.0
    max_days: Annotated[float, Meta(gt=0, le=36500)] | None = None


class PreviewSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[preview]` table of the settings file."""

    enabled: bool = False
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8765
    token_file: Path | None = None


def usual_state_dir() -> Path:
    return Path(os.environ.get("STATE_DIRECTORY") or platformdirs.user_state_path("edge-fer"))


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The whole settings file. docs/settings.md describes every key."""

    device: str | None = None
    driver_id: str | int | None = None
    driver_id_file: Path | None = None
    state_dir: Path = msgspec.field(default_factory=usual_state_dir)
    models: Path | None = None
    vote: VoteRule | None = None
    landmarks: LandmarksSetting = "litert"
    camera: CameraSettings = CameraSettings()
    driver: DriverSettings = DriverSettings()
    vehicle: VehicleSettings = VehicleSettings()
    warnings: WarningSettings = WarningSettings()
    tags: Annotated[dict[str, str | int], Meta(max_length=_MAX_TAGS)] = {}
    store: StoreSettings = StoreSettings()
    mqtt: MqttSettings = MqttSettings()
    preview: PreviewSettings = PreviewSettings()

    def __post_init__(self) -> None:
        # It becomes one level of every topic.
        name = self.device
        if name is not None and not (name.isprintable() and re.fullmatch("[^/+#]{1,128}", name)):
            raise SettingsError(
                f"the device name {name!r} cannot be part of an MQTT topic; give 1 to 128 "
                "characters, without /, + or #"
            )
        texts = [*self.tags, *self.tags.values(), self.driver_id]
        for text in (str(text) for text in texts if text not in (None, "")):
            if not is_valid_id(text):
                raise SettingsError(
                    f"{text[:40]!r} cannot be a tag or a driver's id; give one line of up to "
                    f"{MAX_ID_LENGTH} characters"
                )

    @property
    def fingerprint(self) -> str:
        """A hash of the settings, leaving out names and logins, to compare vehicles by."""
        logins = ("client_id", "username", "password_file", "cert_file", "key_file")
        mqtt = replace(self.mqtt, **dict.fromkeys(logins))
        shared = replace(self, device=None, driver_id=None, tags={}, state_dir=Path(), mqtt=mqtt)
        return hashlib.sha256(repr(shared).encode()).hexdigest()[:12]

    def for_live_camera(self) -> "Settings":
        if is_speed_table(self.vehicle.speed):
            raise SettingsError(
                "a file of speeds is only for a replay; set vehicle.speed to gpsd, obd:PORT or a "
                "command"
            )
        return self

    def for_replay(self, mqtt_url: str | None, warn: bool) -> "Settings":
        """The settings for a replay, which must not act as the vehicle or use its sensors."""
        speed = self.vehicle.speed
        return replace(
            self,
            driver_id_file=None,
            mqtt=replace(self.mqtt, url=mqtt_url),
            vehicle=replace(self.vehicle, speed=speed if is_speed_table(speed) else None),
            warnings=self.warnings if warn else WarningSettings(),
        )


def _key_types(kind: Any, prefix: str = "") -> dict[str, Any]:
    types = {}
    for field in kind.fields:
        types[prefix + field.name] = field.type
        if isinstance(field.type, inspect.StructType):
            types.update(_key_types(field.type, f"{field.name}."))
    return types


def load_settings(path: Path | None, flags: dict[str, Any] | None = None) -> Settings:
    """Reads and checks the settings file, with the command line's `flags` overriding it.

    `flags` has dotted keys such as `camera.source`. A value of None means that the flag was not
    given.
    """
    values = {} if path is None else _read(path)
    _rewrite_path(values, "vehicle.speed", is_speed_table, partial(_beside, path))
    for key, value in (flags or {}).items():
        *table, name = key.split(".")
        holder = values.setdefault(table[0], {}) if table else values
        if value is not None and isinstance(holder, dict):
            holder[name] = value
    for key in ("camera.source", "vehicle.speed"):
        _rewrite_path(values, key, starts_in_a_home, with_home_expanded)

    def to_path(kind: type, value: Any) -> Path:
        if not isinstance(value, str | Path):
            raise TypeError("Expected a path in quotes")
        return value if isinstance(value, Path) else _beside(path, value)

    try:
        return msgspec.convert(values, Settings, dec_hook=to_path)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{path or 'flags'}: {_explain(str(error))}") from None


def _rewrite_path(
    values: dict[str, Any], key: str, is_path: Callable[[str], bool], rewrite: Callable[[str], Path]
) -> None:
    """For a setting whose text is only sometimes a path, as a source may be a file or a camera."""
    table_name, name = key.split(".")
    table = values.get(table_name)
    if isinstance(table, dict) and isinstance(table.get(name), str) and is_path(table[name]):
        try:
            table[name] = str(rewrite(table[name]))
        except ValueError as error:
            raise SettingsError(f"{key}: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    too_deep = f"{path} is nested too deeply; write [table] lines, each followed by key = value"
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_FILE_BYTES + 1)
        if len(text) > _MAX_FILE_BYTES:
            raise SettingsError(f"{path} is over 1 MB; give a settings file")
        if any(len(_KEY_PART.findall(line)) > _MAX_KEY_PARTS for line in text.split("\n")):
            raise SettingsError(too_deep)
        values = msgspec.toml.decode(text)
        if _holds_nul(values):
            raise SettingsError(f"{path} has \\u0000 in a value, which no name can hold; remove it")
        return values
    except RecursionError:
        raise SettingsError(too_deep) from None
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}; check the path") from error
    except UnicodeError as error:
        raise SettingsError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (msgspec.DecodeError, ValueError) as error:  # The second: a number of 5,000 digits.
        raise SettingsError(
            f'{path} is not TOML: {error}; write key = value, with text in straight "quotes"'
        ) from error


def _holds_nul(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_nul, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "\0" in value


def _beside(settings_path: Path | None, name: str) -> Path:
    """A relative name is a systemd credential if there is one, else beside the settings file."""
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    if credentials and Path(credentials, name).is_file():
        return Path(credentials, name)
    return (settings_path or Path()).parent / with_home_expanded(name)


def _explain(message: str) -> str:
    """msgspec's message in the file's own terms, with the nearest right spelling."""
    types = _key_types(inspect.type_info(Settings))
    cause, _, place = message.partition(" - at `$")
    key = place.strip(".`")
    if unknown := re.match("Object contains unknown field `(.*)`", cause, re.DOTALL):
        name = unknown[1]
        nearest = max(types, key=lambda known: _likeness(key, name, known))
        return f"unknown key {f'{key}.{name}'.lstrip('.')!r}; did you mean {nearest!r}?"
    if wrong := re.match("Invalid enum value (.*)", cause):
        kinds = getattr(types[key], "types", [types[key]])
        allowed = [str(value) for kind in kinds for value in getattr(kind, "values", ())]
        given = wrong[1].strip("'").lower()
        near = difflib.get_close_matches(given, allowed, 1)
        lead = f"did you mean {near[0]}? It" if near else "it"
        return f"{key} cannot be {wrong[1]}; {lead} takes {', '.join(allowed)}"
    if key == "warnings.command":
        return f'{key} is not a list; write it as ["program", "argument"], which no shell reads'
    if "; " in cause:  # It is our own message, and has its next step.
        return f"{key}: {cause}"
    wanted = cause.replace(" | null", "").replace("`object`", "`table`").replace("`", "")
    return f"{key}: {wanted[0].lower()}{wanted[1:]}; see docs/settings.md"


def _likeness(table: str, name: str, known: str) -> tuple[float, bool]:
    known_table, _, known_name = known.rpartition(".")
    likeness = difflib.SequenceMatcher(None, name.lower(), known_name).ratio()
    return likeness + 0.1 * (table == known_table), table == known_table
