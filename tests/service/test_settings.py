import re
from pathlib import Path

import click
import pytest
from msgspec import inspect

from edge_fer.cli import commands
from edge_fer.errors import ModelError, SettingsError
from edge_fer.outputs.mqtt.broker import Broker
from edge_fer.perception.expression.manifest import read_manifest
from edge_fer.service import host
from edge_fer.service.bundles import installed_bundle
from edge_fer.service.settings import Settings, load_settings
from edge_fer.sources.choose import camera_opener
from tests.support import REPO, command, refusal


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        (tmp_path / "s.toml").write_bytes(text.encode())
        return load_settings(tmp_path / "s.toml", flags)

    return load


def test_flags_override_the_file_and_paths_are_beside_it(load, tmp_path):
    text = '\ufeffstate_dir = "here"\r\n[camera]\r\nsource = 0\r\nfps = 10\r\n'
    settings = load(text, **{"camera.fps": 5.0, "camera.source": None})
    assert (settings.camera.source, settings.camera.fps) == (0, 5)
    assert settings.state_dir == tmp_path / "here"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[camra]", "unknown key 'camra'; did you mean 'camera'?"),
        ("[driver]\nsleep = 2", "did you mean 'driver.sleep_s'?"),
        ('seat = "left"', "did you mean 'driver.seat'?"),
        ('[mqtt]\npassword = "hunter2"', "did you mean 'mqtt.password_file'?"),
        ('[driver]\nseat = "Lefft"', "driver.seat cannot be 'Lefft'; did you mean left?"),
        ('[driver]\nseat = "driver"', "cannot be 'driver'; it takes any, left, right"),
        ('vote = "majorty"', "did you mean majority?"),
        ("[camera]\nturn = 45", "0, 90, 180, 270"),
        ("[camera]\nfps = 0", "camera.fps: expected float >= 1"),
        ("[camera]\nfps = nan", "camera.fps"),
        ('[camera]\nmirror = "yes"', "camera.mirror: expected bool"),
        ("camera = 3", "camera: expected table"),
        ("models = 3", "models: expected a path"),
        ("[driver]\nseat = [0.6, 0, 0.4, 1]", "not a part of the picture"),
        ("[driver]\nsleep_s = 0.5", "microsleep_s must be less than"),
        ('device = "a/#"', "MQTT topic"),
        ('device = "a\\n"', "MQTT topic"),
        ("device = van", "line 1"),
        ('[warnings]\ncommand = "espeak wake up"', 'write it as ["program", "argument"]'),
        ("[warning]", "did you mean 'warnings'?"),
        ("[vehicle]\nmin_speed = 5", "did you mean 'vehicle.min_speed_kmh'?"),
        ("[vehicle]\nspeed = 80", "vehicle.speed: expected str | array"),
        ('driver_id = "a\\nb"', "give one line"),
        ("[tags]\ndepot = [1]", "expected int | str"),
        (
            'vehicle.speed = "~nobody-such/a.csv"',
            "vehicle.speed: ~nobody-such is not a user's home",
        ),
        (
            'camera.source = "~nobody-such/a.mp4"',
            "camera.source: ~nobody-such is not a user's home",
        ),
        ('state_dir = "a\\u0000"', "which no name can hold"),
        ('warnings.command = ["a\\u0000"]', "which no name can hold"),
        pytest.param("a = " + "[" * 9999 + "]" * 9999, "nested too deeply", id="deep lists"),
        pytest.param("a = " + "{a = " * 9999, "nested too deeply", id="deep tables"),
        pytest.param("a." * 400_000 + "a = 1", "nested too deeply", id="deep key"),
        pytest.param("[" + "'a' . " * 99_000 + "a]", "nested too deeply", id="deep header"),
        pytest.param("camera.fps = " + "9" * 9999, "is not TOML", id="long number"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(SettingsError, match=re.escape(message)) as caught:
        load(text)
    assert "hunter2" not in str(caught.value)


def path_keys(kind, prefix=""):
    for field in kind.fields:
        if isinstance(field.type, inspect.StructType):
            yield from path_keys(field.type, f"{field.name}.")
        elif "Path" in repr(field.type):
            yield prefix + field.name


@pytest.mark.parametrize("key", list(path_keys(inspect.type_info(Settings))))
def test_every_path_setting_names_an_unknown_home_folder(load, key):
    with pytest.raises(
        SettingsError, match=f"{key}: ~nobody-such is not a user's home folder; give"
    ):
        load(f'{key} = "~nobody-such/a"')


def test_every_path_flag_expands_a_home_folder_and_keeps_a_name_that_only_starts_alike(tmp_path):
    groups = [commands, *(c for c in commands.commands.values() if isinstance(c, click.Group))]
    flags = [flag for group in groups for c in group.commands.values() for flag in c.params]
    paths = [flag.type for flag in flags if isinstance(flag.type, click.Path)]
    assert len(paths) > 20
    for path in paths:
        assert path.convert("~/a", None, None) == Path.home() / "a"
        assert path.convert("~draft.jpg", None, None) == Path("~draft.jpg")
    assert "not a user's home" in refusal("events", "--state-dir", "~nobody-such/a", cwd=tmp_path)


@pytest.mark.parametrize("text", [b'{"a":' + b"[" * 99_000, b'{"current": "\xff"}'], ids=len)
def test_a_damaged_choice_of_bundle_is_named(tmp_path, text):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/chosen.json").write_bytes(text)
    with pytest.raises(ModelError, match="damaged"):
        installed_bundle(tmp_path)


def test_a_deeply_nested_manifest_is_named(tmp_path):
    (tmp_path / "manifest.json").write_text('{"a":' + "[" * 99_000)
    with pytest.raises(ModelError, match="damaged"):
        read_manifest(tmp_path)


def test_a_recording_and_its_speeds_may_be_in_the_home_folder(load):
    settings = load('camera.source = "~/a.mp4"', **{"vehicle.speed": "~/a.csv"})
    assert settings.camera.source == str(Path.home() / "a.mp4")
    assert settings.vehicle.speed == str(Path.home() / "a.csv")


def test_a_file_of_speeds_is_beside_the_settings_unless_it_is_a_flag(load, tmp_path):
    text = 'vehicle.speed = "speeds.csv"'
    assert load(text).vehicle.speed == str(tmp_path / "speeds.csv")
    assert load(text, **{"vehicle.speed": "here.csv"}).vehicle.speed == "here.csv"


def test_bad_settings_exit_with_the_code_that_stops_restarts(tmp_path):
    code = command("run", "--config", tmp_path / "gone.toml", ok=False).returncode
    assert f"RestartPreventExitStatus={code}\n" in (REPO / "systemd/edge-fer.service").read_text()


def test_the_example_loads_with_every_comment_in_force(load):
    text = re.sub(r"(?m)^# (\w+ = )", r"\1", (REPO / "systemd/settings.toml").read_text())
    assert load(text).driver.emotion is False


def test_the_docs_list_every_key():
    docs = (REPO / "docs/settings.md").read_text() + (REPO / "docs/driver-state.md").read_text()
    for field in inspect.type_info(Settings).fields:
        for key in getattr(field.type, "fields", [field]):
            assert f"`{key.name}`" in docs or f"[{key.name}]" in docs


def test_a_password_goes_in_clear_only_to_this_machine_or_when_told(load, tmp_path, monkeypatch):
    (tmp_path / "credentials").mkdir()
    (tmp_path / "credentials/pw").write_text("hunter2\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    login = '[mqtt]\nusername = "van"\npassword_file = "pw"\n'
    with pytest.raises(SettingsError, match="unencrypted"):
        Broker(load(login + 'url = "mqtt://broker.example"').mqtt)
    for safe, port in {
        'url = "mqtts://broker.example"': 8883,
        'url = "mqtt://localhost:9"': 9,
        'url = "mqtt://broker.example"\nsend_password_in_clear = true': 1883,
    }.items():
        assert Broker(load(login + safe).mqtt).port == port


@pytest.mark.parametrize("password", ["hunter2", "hun/ter2", "hun#ter2"])
def test_a_password_in_an_address_is_refused_and_not_repeated(load, password):
    settings = load(
        f'mqtt.url = "mqtt://a:{password}@localhost"\ncamera.source = "rtsp://a:{password}@localhost"'
    )
    for use in (lambda: Broker(settings.mqtt), lambda: camera_opener(settings.camera)):
        with pytest.raises(SettingsError, match="password_file") as caught:
            use()
        assert "ter2" not in str(caught.value)


def test_clones_of_one_card_get_different_lasting_ids(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "ROOT", tmp_path)
    serial = tmp_path / "sys/firmware/devicetree/base/serial-number"
    serial.parent.mkdir(parents=True)
    ids = []
    for number in ("10000000aa\0", "10000000bb\0", "10000000aa\0"):
        serial.write_text(number)
        ids.append(host.default_device())
    assert ids[0] == ids[2] != ids[1]


def test_the_fingerprint_tells_settings_apart_but_not_vehicles():
    def fingerprint(**flags):
        return load_settings(
            None, {key.replace("__", "."): v for key, v in flags.items()}
        ).fingerprint

    assert fingerprint(device="a", mqtt__username="a") == fingerprint(device="b", driver_id="Bo")
    changed = [{}, {"driver__sleep_s": 4}, {"warnings__sound": True}, {"camera__fps": 10}]
    assert len({fingerprint(**flags) for flags in changed}) == len(changed)
