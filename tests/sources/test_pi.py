"""The Pi camera, against tests/fakes/picamera2.py."""

import gc
import os
import sys
from contextlib import closing

import pytest

from edge_fer.errors import SettingsError
from edge_fer.sources import pi
from edge_fer.sources.camera import CameraError, CameraSettings
from edge_fer.sources.choose import camera_opener
from edge_fer.sources.portraits import portrait
from tests.support import REPO


@pytest.fixture
def fake_pi(monkeypatch):
    monkeypatch.syspath_prepend(REPO / "tests/fakes")
    monkeypatch.setenv("PYTHONPATH", str(REPO / "tests/fakes"))
    yield __import__("picamera2")
    del sys.modules["picamera2"]


def open_pi(source="picamera", **settings):
    return closing(camera_opener(CameraSettings(source=source, **settings))())


def test_it_gives_bgr_from_its_whole_sensor_with_noir_tuning(fake_pi):
    with open_pi(noir=True, metering="spot", width=512) as camera:
        camera.grab()
        assert (camera.retrieve()[1:] == portrait("smiling")[1:384]).all()
    (opened,) = fake_pi.opened
    assert opened.tuning == {"file": "imx219_noir.json"}
    assert opened.configuration["sensor"]["output_size"] == (1640, 1232)
    assert opened.configuration["controls"]["AeMeteringMode"] == 1
    assert not opened.is_open


@pytest.mark.parametrize(
    ("model", "tuning", "height"),
    [("ov9281", None, 400), ("imx708_noir", {"file": "imx708_noir.json"}, 360)],
)
def test_noir_opens_a_sensor_with_or_without_a_tuning_for_it(
    fake_pi, monkeypatch, model, tuning, height
):
    monkeypatch.setenv("FAKE_PI_CAMERAS", f"usb {model}")
    with open_pi(noir=True) as camera:
        camera.grab()
        assert camera.retrieve().shape == (height, 640, 3)
    assert fake_pi.opened[0].tuning == tuning


@pytest.mark.parametrize(("settings", "focus_m"), [({}, 0.6), ({"focus_m": 0.4}, 0.4)])
def test_camera_module_3_is_focused_on_the_driver(fake_pi, monkeypatch, settings, focus_m):
    monkeypatch.setenv("FAKE_PI_CAMERAS", "imx708_noir")
    with open_pi(**settings):
        assert fake_pi.opened[0].focus_m == pytest.approx(focus_m)


def test_with_only_a_usb_camera_the_error_gives_its_source(fake_pi, monkeypatch, tmp_path):
    monkeypatch.setenv("FAKE_PI_CAMERAS", "usb")
    monkeypatch.setattr(pi, "_USB_NAMES", tmp_path)
    for index in (0, 1):
        (tmp_path / f"usb-Cam-video-index{index}").touch()
    with pytest.raises(CameraError, match=r'camera\.source = ".*/usb-Cam-video-index0"') as caught:
        open_pi()
    assert "cable" not in str(caught.value)


@pytest.mark.parametrize(
    ("source", "fault", "message"),
    [
        ("picamera", "absent", "no Pi camera 0; check the ribbon cable"),
        ("picamera:1", "", "no Pi camera 1; check the ribbon cable"),
        ("picamera", "busy", "resource busy.*other program"),
    ],
)
def test_a_failed_try_names_the_fix_and_leaks_no_descriptor(
    fake_pi, monkeypatch, source, fault, message
):
    monkeypatch.setenv("FAKE_PI", fault)
    gc.collect()
    before = set(os.listdir("/dev/fd"))  # noqa: PTH208
    for _ in range(20):
        with pytest.raises(CameraError, match=message):
            open_pi(source)
    gc.collect()
    assert len(os.listdir("/dev/fd")) <= len(before)  # noqa: PTH208


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (None, "picamera2 is not installed"),
        ("import libcamera", "No module named 'libcamera'.*python3-libcamera"),
        ("raise ImportError('libcamera.so.0.5: cannot open')", r"needs \(libcamera\.so"),
        ("raise ValueError('numpy.dtype size changed')", "another NumPy"),
    ],
)
def test_a_library_that_will_not_load_is_named(tmp_path, monkeypatch, module, message):
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    if module:
        (tmp_path / "picamera2.py").write_text(module)
    with pytest.raises(SettingsError, match=message):
        open_pi()
