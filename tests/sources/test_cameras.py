import itertools
import os
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pytest

from edge_fer.errors import SettingsError
from edge_fer.sources import live
from edge_fer.sources.camera import CameraError, CameraSettings
from edge_fer.sources.capture import open_usb
from edge_fer.sources.choose import camera_opener
from edge_fer.sources.files import VideoFile
from edge_fer.sources.portraits import portrait
from tests.support import REPO, assert_sound_trip, free_port, program, require, wait_for


class Counter:
    """A camera whose every frame shows its own number."""

    def __init__(self, fps=200, frames=10**9):
        self._fps, self._frames = fps, frames
        self.number = 0

    def grab(self):
        time.sleep(1 / self._fps)
        self.number += 1
        if self.number > self._frames:
            raise CameraError("unplugged")

    def retrieve(self):
        return np.full((4, 4), self.number, np.float32)

    def interrupt(self):
        pass

    close = interrupt


def test_a_slow_reader_gets_the_newest_frame():
    camera = Counter()
    with closing(live.LiveSource(lambda: camera, 1000)) as source:
        next(iter(source))
        wait_for(lambda: camera.number > 30)
        assert source.next_frame().image[0, 0] >= 25
        assert source.dropped > 20


def test_the_frame_rate_is_capped():
    with closing(live.LiveSource(Counter, 20)) as source:
        frames = list(itertools.islice(source, 21))
    assert frames[-1].time_s - frames[0].time_s > 0.9


@pytest.mark.parametrize("level", [0, 16])
def test_black_frames_without_noise_are_darkness_and_not_a_frozen_camera(level):
    camera = Counter()
    camera.retrieve = lambda: np.full((48, 64, 3), level, np.uint8)
    with closing(live.LiveSource(lambda: camera, 100)) as source:
        assert len(list(itertools.islice(source, 10))) == 10


def test_reopening_backs_off(monkeypatch):
    monkeypatch.setattr(live, "_FIRST_RETRY_S", 0.02)
    tries_s = []

    def open_camera():
        tries_s.append(time.monotonic())
        if len(tries_s) < 6:
            raise OSError(12, "Cannot allocate memory")
        return Counter()

    with closing(live.LiveSource(open_camera, 100)) as source:
        wait_for(lambda: source.next_frame(0.001))
    assert (np.diff(tries_s) >= [0.02, 0.04, 0.08, 0.16, 0.32]).all()


def test_a_driver_that_always_hangs_ends_the_service(monkeypatch):
    monkeypatch.setattr(live, "_OPENING_S", 0.01)
    monkeypatch.setattr(live, "_FIRST_RETRY_S", 0.01)
    released = threading.Event()
    source = live.LiveSource(released.wait, 15)
    with pytest.raises(CameraError, match="restart"):
        wait_for(lambda: source.next_frame(0.001))
    released.set()


def test_a_denied_camera_is_explained(monkeypatch):
    def deny(*arguments):
        raise PermissionError

    with monkeypatch.context() as patch, pytest.raises(CameraError, match="video group"):
        patch.setattr(os, "open", deny)
        open_usb("/dev/video0", CameraSettings())


@pytest.fixture
def fake_pi(monkeypatch):
    monkeypatch.syspath_prepend(REPO / "tests/fakes")
    monkeypatch.setenv("PYTHONPATH", str(REPO / "tests/fakes"))
    yield __import__("picamera2")
    del sys.modules["picamera2"]


def test_the_pi_camera_gives_bgr_from_its_whole_sensor_with_noir_tuning(fake_pi):
    settings = CameraSettings(source="picamera", noir=True, metering="spot", width=512)
    with closing(camera_opener(settings)()) as camera:
        camera.grab()
        assert (camera.retrieve()[1:] == portrait("smiling")[1:384]).all()
    (opened,) = fake_pi.opened
    assert opened.tuning == {"file": "imx219_noir.json"}
    assert opened.configuration["sensor"]["output_size"] == (1640, 1232)
    assert opened.configuration["controls"]["AeMeteringMode"] == 1
    assert opened.closed


def test_a_missing_pi_camera_names_the_fix(fake_pi):
    with pytest.raises(CameraError, match="ribbon cable"):
        camera_opener(CameraSettings(source="picamera:1"))()


def test_picamera2_built_for_another_numpy_names_the_fix(tmp_path, monkeypatch):
    (tmp_path / "picamera2.py").write_text("raise ValueError('numpy.dtype size changed')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SettingsError, match="NumPy"):
        camera_opener(CameraSettings(source="picamera"))()


@pytest.mark.parametrize("fault", ["times-out", "hangs", "repeats"])
def test_a_failing_camera_is_lost_in_time_reopened_and_no_bar_to_stopping(start_service, fault):
    service = start_service("--source", "picamera", FAKE_PI=fault)
    service.next(status="watching")
    lost = service.next(status="camera_lost")
    assert lost["offset_s"] - lost["began_s"] < 5
    service.next(status="watching")
    time.sleep(0.7)  # It has failed again by now.
    service.process.terminate()
    assert service.process.wait(2) == 0
    service.end()
    assert_sound_trip(service.records)


@pytest.fixture
def fake_jetson(tmp_path, demo_video, monkeypatch):
    """The real gst-launch-1.0, with a file in the place of NVIDIA's three elements."""
    shim = tmp_path / "bin/gst-launch-1.0"
    shim.parent.mkdir()
    shim.write_text(
        '#!/bin/sh\n[ "$2 $3 $7" = "nvarguscamerasrc sensor-id=0 nvvidconv" ] || exit 1\nshift 7\n'
        f"exec {program('gst-launch-1.0')} filesrc location={demo_video} ! avidemux ! jpegdec "
        '! identity sync=true ! videoconvert ! videoscale "$@"\n'
    )
    shim.chmod(0o755)
    monkeypatch.setenv("PATH", f"{shim.parent}:{os.environ['PATH']}")


def test_the_jetson_source_gives_whole_bgr_frames(fake_jetson, demo_video):
    with closing(camera_opener(CameraSettings(source="jetson"))()) as camera:
        for _, expected in itertools.islice(VideoFile(demo_video), 3):
            camera.grab()
            assert abs(camera.retrieve().astype(int) - expected).mean() < 8


def test_a_pipeline_of_another_shape_is_not_squeezed():
    program("gst-launch-1.0")
    source = "gst:videotestsrc pattern=white ! video/x-raw,width=320,height=120"
    with closing(camera_opener(CameraSettings(source=source))()) as camera:
        camera.grab()
        assert (camera.retrieve()[:, 320, 1] > 128).sum() == pytest.approx(240, abs=2)


def test_gstreamers_own_complaint_is_passed_on():
    program("gst-launch-1.0")
    camera = camera_opener(CameraSettings(source="gst:nosuchsrc"))()
    with closing(camera), pytest.raises(CameraError, match="nosuchsrc"):
        camera.grab()


def test_rtsp_logs_in_is_lost_with_its_server_and_comes_back(start_service, demo_video, tmp_path):
    probe = "import gi; gi.require_version('GstRtspServer', '1.0')"
    system_python = program("/usr/bin/python3")
    require(not subprocess.call([system_python, "-c", probe]), "needs GStreamer's RTSP server")
    port, password = free_port(), "s3cret@x"
    (tmp_path / "password").write_text(password)

    def serve():
        script = REPO / "tests/fakes/rtsp_server.py"
        arguments = [system_python, script, str(port), demo_video, password]
        server = subprocess.Popen(arguments, stdout=subprocess.PIPE)
        assert server.stdout.readline()
        return server

    server = serve()
    try:
        source = f"rtsp://cabin@127.0.0.1:{port}/cabin"
        service = start_service("--source", source, settings='camera.password_file = "password"')
        service.next(status="watching")
        server.kill()
        lost = service.next(status="camera_lost")
        assert lost["offset_s"] - lost["began_s"] < 5
        server = serve()
        service.next(status="watching")
        assert "s3cret" not in service.end() + str(service.records)
    finally:
        server.kill()
