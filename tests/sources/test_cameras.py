import itertools
import subprocess
import threading
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from edge_fer.sources import live
from edge_fer.sources.camera import CameraError
from edge_fer.sources.portraits import portrait
from edge_fer.sources.rtsp import open_rtsp
from tests.support import REPO, assert_sound_trip, command, free_port, program, require, wait_for

PASSWORD = "s3cret@x"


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
def serve_rtsp():
    """Starts a server for a video, always at `serve_rtsp.url`, with the password PASSWORD."""
    probe = "import gi; gi.require_version('GstRtspServer', '1.0')"
    system_python = program("/usr/bin/python3")
    require(not subprocess.call([system_python, "-c", probe]), "needs GStreamer's RTSP server")
    port, servers = free_port(), []

    def serve(video):
        arguments = [system_python, REPO / "tests/fakes/rtsp_server.py", str(port), video, PASSWORD]
        servers.append(subprocess.Popen(arguments, stdout=subprocess.PIPE))
        assert servers[-1].stdout.readline()
        return servers[-1]

    serve.url = f"rtsp://cabin@127.0.0.1:{port}/cabin"
    yield serve
    for server in servers:
        server.kill()


@pytest.mark.parametrize(("codec", "name"), [("mjpeg", "still.avi"), ("libx264", "still.mkv")])
def test_rtsp_gives_bgr_and_decodes_jpeg_only_when_asked(serve_rtsp, tmp_path, codec, name):
    expected, video = cv2.GaussianBlur(portrait("smiling")[:384], (0, 0), 2), tmp_path / name
    cv2.imwrite(str(tmp_path / "still.png"), expected)
    encode = ("-t", 3, "-c:v", codec, "-q:v", 2, "-bf", 0, "-pix_fmt", "yuvj420p")
    command("-loop", 1, "-i", tmp_path / "still.png", *encode, video, start=[program("ffmpeg")])
    serve_rtsp(video)
    with closing(open_rtsp(serve_rtsp.url, PASSWORD)) as camera:
        camera.grab()
        camera.grab()
        assert cv2.absdiff(camera.retrieve(), expected).mean() < 5
        assert camera._gives_jpeg == (codec == "mjpeg")


def test_rtsp_logs_in_is_lost_with_its_server_and_comes_back(
    serve_rtsp, start_service, demo_video, tmp_path
):
    (tmp_path / "password").write_text(PASSWORD)
    server = serve_rtsp(demo_video)
    settings = 'camera.password_file = "password"'
    service = start_service("--source", serve_rtsp.url, settings=settings)
    service.next(status="watching")
    server.kill()
    lost = service.next(status="camera_lost")
    assert lost["offset_s"] - lost["began_s"] < 5
    serve_rtsp(demo_video)
    service.next(status="watching")
    assert "s3cret" not in service.end() + str(service.records)
