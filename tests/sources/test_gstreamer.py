"""`gst:` pipelines and the Jetson's camera, on real GStreamer. tests/fakes/jetson is Argus."""

import os
import subprocess
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from edge_fer.errors import SettingsError
from edge_fer.sources import gstreamer, jetson
from edge_fer.sources.camera import CameraError, CameraSettings
from edge_fer.sources.choose import camera_opener
from edge_fer.sources.jetson import SensorMode, full_view
from edge_fer.sources.live import LiveSource
from edge_fer.sources.portraits import portrait
from tests.support import REPO, program

FAKES = REPO / "tests/fakes/jetson"
PICTURE = cv2.resize(portrait("smiling")[:384], (640, 480))


@pytest.fixture(autouse=True)
def needs_gstreamer():
    program("gst-launch-1.0")


def opener(source, **settings):
    return camera_opener(CameraSettings(source=source, **settings))


def first_frame(open_camera):
    with closing(open_camera()) as camera:
        camera.grab()
        return camera.retrieve()


def test_a_pipeline_of_another_shape_is_not_squeezed():
    image = first_frame(opener("gst:videotestsrc pattern=white ! video/x-raw,width=320,height=120"))
    assert (image[:, 320, 1] > 128).sum() == pytest.approx(240, abs=2)


@pytest.mark.parametrize(
    ("pipeline", "kind", "cause"),
    [
        ("nosuchsrc", SettingsError, 'no element "nosuchsrc"'),
        ("videotestsrc patern=1", SettingsError, 'no property "patern"'),
        ("videotestsrc ! ! queue", SettingsError, "syntax error"),
        ("", SettingsError, "syntax error"),
        ("videotestsrc ! appsink", SettingsError, "could not link appsink0.*without a sink"),
        ("filesrc location=/no/such ! jpegdec", CameraError, "filesrc0: Resource not found"),
        ("videotestsrc num-buffers=0", CameraError, "the stream ended"),
    ],
)
def test_a_mistake_in_a_pipeline_is_named_and_no_cable_is_blamed(pipeline, kind, cause):
    with pytest.raises(kind, match=cause) as caught:
        first_frame(opener(f"gst:{pipeline}"))
    assert "cable" not in str(caught.value)


def test_the_jetson_source_elsewhere_names_what_is_missing():
    with pytest.raises(SettingsError, match="nvidia-l4t-gstreamer"):
        first_frame(opener("jetson"))


@pytest.fixture
def argus(tmp_path, monkeypatch):
    """Starts the stand-in daemon."""
    np.array([PICTURE, PICTURE ^ 1]).tofile(tmp_path / "frames")
    monkeypatch.setenv("FAKE_ARGUS_FRAMES", str(tmp_path / "frames"))
    monkeypatch.setenv("FAKE_ARGUS_SOCKET", str(tmp_path / "socket"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{FAKES}:{os.environ['PATH']}")
    monkeypatch.setattr(jetson, "RESTART_FIFO", tmp_path / "restart")
    with subprocess.Popen([FAKES / "nvargus-daemon"], stdout=subprocess.PIPE, text=True) as daemon:
        assert daemon.stdout.readline() == "ready\n"
        yield daemon
        daemon.kill()


def log_of(daemon):
    time.sleep(0.1)
    daemon.kill()
    return daemon.stdout.read().splitlines()


def test_a_jetson_gives_bgr_from_its_whole_sensor_and_remembers_the_mode(argus):
    for _ in range(2):
        with closing(opener("jetson", height=360)()) as camera:
            camera.grab()
            assert (camera.retrieve() == PICTURE).all()
            assert "Camera mode  = 3" in camera._pipeline.output
    assert log_of(argus) == ["client left cleanly"] * 3  # The first start only listed the modes.


def test_another_sensor_gets_its_own_shape_and_a_rate_that_it_supports(argus, monkeypatch):
    first_frame(opener("jetson"))
    monkeypatch.setenv("FAKE_ARGUS_SENSOR", "imx708")  # It has one mode, of 14 frames a second.
    assert first_frame(opener("jetson")).shape == (360, 640, 3)


@pytest.mark.parametrize(
    ("modes", "fps", "number"),
    [
        ([(3264, 2464, 21), (3264, 1848, 28), (1640, 1232, 30), (1280, 720, 60)], 60, 2),
        ([(3264, 2464, 21), (1920, 1080, 30), (1280, 720, 60)], 15, 0),
        ([(4608, 2592, 14), (2304, 1296, 55), (1536, 864, 90)], 15, 1),
        ([(4032, 3040, 30), (3840, 2160, 30), (1920, 1080, 60)], 15, 0),
    ],
)
def test_a_cropped_mode_is_never_chosen(modes, fps, number):
    listed = [SensorMode(index, *mode) for index, mode in enumerate(modes)]
    assert full_view(listed, fps).number == number


def test_a_pipeline_that_is_blocked_on_a_full_pipe_still_stops_cleanly(argus):
    with closing(opener("jetson")()) as camera:
        camera.grab()
        time.sleep(0.3)
    assert set(log_of(argus)) == {"client left cleanly"}


def test_stopping_the_service_releases_the_camera(argus, start_service):
    service = start_service("--source", "jetson")
    service.next(status="watching")
    assert service.end() == ""
    assert set(log_of(argus)) == {"client left cleanly"}


def test_a_hung_pipeline_shows_arguss_error_and_is_killed(argus, monkeypatch):
    monkeypatch.setenv("FAKE_ARGUS", "hangs")
    monkeypatch.setattr(gstreamer, "_FIRST_FRAME_S", 1.5)
    monkeypatch.setattr(gstreamer, "_STOP_S", 0.1)
    with (
        closing(LiveSource(opener("jetson"), 15)) as source,
        pytest.raises(CameraError, match=r"\(NvBufSurfaceFromFd Failed\)"),
    ):
        source.wait_for_first_frame()


@pytest.mark.parametrize(
    ("source", "cause", "requests"),
    [
        ("jetson", "create CameraProvider", [None, b"\n"]),
        ("jetson:1", "Invalid camera", [None] * 2),
    ],
)
def test_a_second_failure_asks_for_a_restart_unless_argus_works(argus, source, cause, requests):
    if source == "jetson":
        log_of(argus)
    os.mkfifo(jetson.RESTART_FIFO)
    open_camera = opener(source)
    with os.fdopen(os.open(jetson.RESTART_FIFO, os.O_RDWR | os.O_NONBLOCK), "rb", 0) as fifo:
        for request in requests:
            with pytest.raises(CameraError, match=cause):
                first_frame(open_camera)
            assert fifo.read(9) == request
