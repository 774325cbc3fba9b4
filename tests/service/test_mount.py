"""The mount check inside the service, and `doctor`'s verdict."""

import threading
from contextlib import closing

import cv2

from edge_fer.driver.monitor import Monitor
from edge_fer.service import mount_socket, mount_watch
from edge_fer.service.doctor.checks import check_camera
from edge_fer.service.mount_socket import MountSocket, ask_service
from edge_fer.service.mount_watch import MountWatch
from edge_fer.service.settings import Settings
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.portraits import portrait
from tests.mounts import framed
from tests.support import wait_for


def is_running(name):
    return any(thread.name == name for thread in threading.enumerate())


def test_nothing_is_checked_or_kept_unless_somebody_asks(monkeypatch):
    monkeypatch.setattr(mount_watch, "_LINGER_S", 0.6)
    monitor, image = Monitor(), portrait("smiling")
    monitor.step(image, 0)
    with closing(MountWatch(monitor, CameraSettings())) as watch:
        watch.offer(image)
        assert not is_running("mount")
        assert watch.ask()[0] is None
        wait_for(lambda: watch.offer(image) or watch.ask()[0])
        wait_for(lambda: not is_running("mount"))


def test_the_service_answers_only_one_who_knows_the_trip(monkeypatch):
    monkeypatch.setattr(mount_socket, "LONGEST_CHECK_S", 0)
    address = mount_socket._address("this trip")
    with closing(MountWatch(Monitor(), CameraSettings())) as watch:
        with closing(MountSocket("this trip", watch)):
            monkeypatch.setattr(mount_socket, "_address", lambda _: address)
            assert ask_service("a guess") is None
            assert not is_running("mount")
            assert ask_service("this trip").state == "checking"
        assert ask_service("this trip") is None


def face_finding(folder, image, frames, **camera):
    folder.mkdir()
    for index in range(frames):
        cv2.imwrite(str(folder / f"{index}.jpg"), image)
    settings = Settings(camera=CameraSettings(source=str(folder), fps=1, **camera))
    return next(" ".join(found[1:]) for found in check_camera(settings) if found.check == "face")


def test_doctor_judges_the_mount_over_a_few_seconds(tmp_path, recognizer):
    face = recognizer.find(portrait("smiling"))
    good, close = framed(face), framed(face, eye_gap=0.3)
    assert face_finding(tmp_path / "a", good, 8) == "ok The camera is well aimed."
    assert face_finding(tmp_path / "b", good, 3).startswith("warn too little was seen")
    assert face_finding(tmp_path / "c", close, 8).startswith("warn The camera is too close: move")
    assert "camera.turn = 0" in face_finding(tmp_path / "d", good, 8, turn=180)
    assert face_finding(tmp_path / "e", good * 0, 8).startswith("fail Too dark")
