"""The service as systemd, a power cut and an installer with `doctor` meet it."""

import os
import re
import socket
import sys

import cv2
import pytest

from edge_fer.events.kinds import AlertEvent
from edge_fer.service.trip import Trip
from tests.cab import asleep
from tests.support import REPO, assert_sound_trip, command, json_lines, program, refusal

WITH_FAKE_PI = {"PYTHONPATH": str(REPO / "tests/fakes")}


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_ready_then_the_watchdog_even_without_a_camera(start_service, abstract):
    name = f"/tmp/edge-fer-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * abstract + name)
        systemd.settimeout(20)
        address = "@" * abstract + name
        service = start_service("--source", "picamera", NOTIFY_SOCKET=address, FAKE_PI="absent")
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        if not abstract:
            os.unlink(name)  # noqa: PTH108
            service.next(status="camera_lost")
    assert service.end().count("ribbon cable") == 1
    assert service.process.returncode == 0


def test_the_unit_is_clean_and_hardened(tmp_path):
    analyze = [program("systemd-analyze")]
    text = (REPO / "systemd/edge-fer.service").read_text()
    unit = tmp_path / "edge-fer.service"
    unit.write_text(re.sub(r"/opt/edge-fer/current/bin/\S+", sys.executable, text))
    assert command("verify", "--recursive-errors=no", unit, start=analyze).stderr == ""
    command("security", "--offline=true", "--threshold=30", unit, start=analyze)
    for hides_cameras in ("PrivateDevices", "PrivateTmp", "ProtectClock", "DynamicUser"):
        assert f"\n{hides_cameras}=" not in text
    (groups,) = re.findall("SupplementaryGroups=(.*)", text)
    assert {"audio", "gpio", "dialout"} < set(groups.split())
    assert f"for group in {groups};" in (REPO / "systemd/install.sh").read_text()


def test_a_second_service_is_refused_while_events_still_reads(start_service, tmp_path, demo_video):
    record = start_service("--source", "picamera").next()
    state = ("--state-dir", tmp_path / "state")
    assert "another edge-fer" in refusal("run", "--source", demo_video, *state)
    assert json_lines("events", *state)[0] == record


def test_the_next_start_closes_an_alert_that_a_power_cut_left_open(
    start_service, tmp_path, demo_video
):
    cv2.imwrite(str(tmp_path / "asleep.png"), asleep())
    service = start_service("--source", "picamera", FAKE_PI_PICTURE=str(tmp_path / "asleep.png"))
    start = service.next(alert="sleep")
    service.end(kill=True)
    state = ("--state-dir", tmp_path / "state")
    assert "interrupted" in command("run", "--source", demo_video, *state).stderr
    trip = [record for record in json_lines("events", *state) if record["trip"] == start["trip"]]
    assert_sound_trip(trip)
    assert [record["reason"] for record in trip[-2:]] == ["interrupted"] * 2


def test_the_state_carries_the_open_alerts():
    trip, states = Trip("van", "models", replay=False), []
    for alert, state in (("yawn", "start"), ("drowsy", "start"), ("yawn", "end")):
        trip.record(AlertEvent(1, 1, alert, state, alert))
        states.append([start.alert for start in trip.state.open_alerts])
    assert states == [["yawn"], ["yawn", "drowsy"], ["drowsy"]]


def doctor(*flags, ok=True, **env):
    lines = json_lines("doctor", *flags, ok=ok, env={**os.environ, **WITH_FAKE_PI, **env})
    return {line["check"]: f"{line['verdict']} {line['detail']}" for line in lines}


def test_doctor_passes_a_sound_installation(broker):
    findings = doctor("--source", "picamera", "--mqtt", broker.start().url)
    assert set(findings) == {
        *[
            "settings",
            "models",
            "store",
            "clock",
            "camera",
            "face",
            "limits",
            "warnings",
            "speed",
            "broker",
        ]
    }
    assert findings["broker"].startswith("ok")


def test_doctor_gives_a_fix_for_each_failure(tmp_path, broker):
    (tmp_path / "events.sqlite").write_text("junk" * 999)
    flags = ("--state-dir", tmp_path, "--models", tmp_path, "--mqtt", broker.url)
    findings = doctor("--source", "picamera", *flags, ok=False, FAKE_PI="absent")
    for check in ("store", "models", "broker", "camera"):
        assert findings[check].startswith("fail")
        assert "; " in findings[check]


def test_doctor_reads_the_health_of_a_running_service(start_service, tmp_path):
    start_service("--source", "picamera").next(pose_ready=True)
    findings = doctor("--state-dir", tmp_path / "state", FAKE_PI="absent")
    assert "in use by the service" in findings["camera"]
    assert findings["face"] == "ok The camera is well aimed."
