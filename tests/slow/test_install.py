"""`make test-install`: the ways of installing, each outside the checkout."""

import os
import sys

import pytest

from tests.slow.elsewhere import assert_same_labels, labels_here_and_there
from tests.support import REPO, command, json_lines, program, values

pytestmark = pytest.mark.slow


def environment(folder, *requirements, python=sys.executable):
    command("-m", "venv", folder, start=[python])
    command("install", *requirements, start=[folder / "bin/pip"])
    return {"start": [folder / "bin/edge-fer"], "cwd": folder}


def test_from_a_git_url(tmp_path):
    installed = environment(tmp_path, f"git+{REPO.as_uri()}")
    assert "happiness" in values(json_lines("demo", **installed), "emotion")
    assert not list(tmp_path.glob("lib/*/site-packages/tensorflow*"))


def test_from_a_wheel_and_then_on_tflite_runtime(tmp_path):
    command("-m", "pip", "wheel", "--no-deps", "-w", tmp_path, REPO, start=[sys.executable])
    requirements = (*tmp_path.glob("*.whl"), "numpy<2", "tflite-runtime")
    # tflite-runtime has no build for a later Python.
    installed = environment(tmp_path / "venv", *requirements, python=program("python3.11"))
    assert "happiness" in values(json_lines("demo", **installed), "emotion")
    command("uninstall", "-y", "ai-edge-litert", start=[tmp_path / "venv/bin/pip"])
    assert_same_labels(*labels_here_and_there(count=300, **installed))


def test_the_installer_twice_keeps_settings_and_events(tmp_path, demo_video):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/rpi-issue").touch()
    install = {
        "start": [REPO / "systemd/install.sh"],
        "env": {**os.environ, "PYTHON": sys.executable},
    }
    installed = {"start": [tmp_path / "usr/local/bin/edge-fer"], "cwd": tmp_path}
    settings, state = tmp_path / "etc/edge-fer/settings.toml", tmp_path / "var/lib/edge-fer"
    command("--root", tmp_path, **install)
    assert 'source = "picamera"' in settings.read_text()
    assert "\nsound = true\n" in settings.read_text()
    command("-c", "import gpiod.line, serial", start=[tmp_path / "opt/edge-fer/current/bin/python"])
    settings.write_text(edited := f'state_dir = "{state}"')
    shown = json_lines("run", "--config", settings, "--source", demo_video, **installed)
    first_release = (tmp_path / "opt/edge-fer/current").resolve()
    command("--root", tmp_path, **install)
    assert (settings.read_text(), first_release.exists()) == (edited, False)
    assert json_lines("events", "--config", settings, **installed) == shown
    assert (tmp_path / "etc/systemd/system/edge-fer.service").exists()
