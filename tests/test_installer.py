"""What the installer decides on each board. tests/slow runs it with pip and systemd too."""

import os
import sys

import pytest

from edge_fer.service.settings import load_settings
from tests.support import REPO, command, program, refusal

USB = "/dev/v4l/by-id/usb-Cam-video-index0"
PI, JETSON = "etc/rpi-issue", "etc/nv_tegra_release"
JETSON_RIBBON = "sys/class/video4linux/video0/name"
# The real Python, except that the environments it makes are empty, so that nothing is downloaded.
PYTHON = f"""#!/bin/sh
[ "$2" = venv ] || exec {sys.executable} "$@"
mkdir "$4/bin" && ln -s /bin/true "$4/bin/pip" && ln -s /bin/true "$4/bin/edge-fer"
"""


@pytest.fixture
def installer(tmp_path):
    (tmp_path / "python").write_text(PYTHON)
    (tmp_path / "python").chmod(0o755)
    env = {"PYTHON": str(tmp_path / "python"), "PYTHONPATH": f"{tmp_path}:{REPO / 'tests/fakes'}"}
    return {"start": [REPO / "systemd/install.sh"], "env": {**os.environ, **env}}


@pytest.mark.parametrize(
    ("files", "pi_cameras", "source"),
    [
        ([PI], "", "picamera"),
        ([PI, USB], "imx219 usb", "picamera"),
        ([PI, USB], "usb", USB),
        ([JETSON, JETSON_RIBBON, USB], "", "jetson"),
        ([JETSON, USB], "", USB),
        ([USB], "", USB),
        ([], "", 0),
    ],
)
def test_the_first_settings_name_the_camera_that_is_there(
    installer, tmp_path, files, pi_cameras, source
):
    root = tmp_path / "root"
    for path in (root / name.lstrip("/") for name in files):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("vi-output, imx219 9-0010")
    installer["env"]["FAKE_PI_CAMERAS"] = pi_cameras
    command("--root", root, **installer)
    assert load_settings(root / "etc/edge-fer/settings.toml").camera.source == source
    assert bool(list(root.glob("etc/systemd/system/*argus*"))) == (JETSON in files)


def test_a_collector_gets_no_camera_service(installer, tmp_path):
    command("--collector", "--root", tmp_path, **installer)
    units = [path.name for path in tmp_path.glob("etc/systemd/system/*")]
    assert units == ["edge-fer-collect.service"]
    assert load_settings(tmp_path / "etc/edge-fer/collector.toml").mqtt.url


def test_a_32_bit_system_is_refused_before_anything_changes(installer, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.maxsize = 2**31 - 1")
    assert "use the 64-bit Raspberry Pi OS" in refusal("--root", tmp_path / "root", **installer)
    assert not list((tmp_path / "root").iterdir())


def test_the_other_units_have_no_misspelt_key(tmp_path):
    names = ("edge-fer-collect.service", "edge-fer-argus.service", "edge-fer-argus.socket")
    for name in names:
        text = (REPO / "systemd" / name).read_text()
        (tmp_path / name).write_text(
            text.replace("/opt/edge-fer/current/bin/edge-fer", "/bin/true")
        )
    verify = [program("systemd-analyze"), "verify", "--recursive-errors=no"]
    assert command(*(tmp_path / name for name in names), start=verify).stderr == ""
