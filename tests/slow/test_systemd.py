"""`make test-systemd`: the installer and the units under real systemd, in a container.

The container plays a Jetson, with tests/fakes/jetson in the place of NVIDIA's software. The tests
are one story, and run in order.
"""

import json
import shutil
import time

import cv2
import numpy as np
import pytest

from edge_fer.sources.portraits import portrait
from tests.slow.container import Container
from tests.support import REPO, assert_sound_trip, command, wait_for

pytestmark = pytest.mark.slow

FIRST_RELEASE = "f0b5d20"
SETTINGS = "/etc/edge-fer/settings.toml"
UNITS = "/etc/systemd/system"
ARGUS_UNIT = """
[Service]
ExecStart=/usr/local/bin/nvargus-daemon
[Install]
WantedBy=multi-user.target
"""
STAND_IN_SETTINGS = """
[Service]
Environment=FAKE_ARGUS_FRAMES=/usr/local/share/frames PYTHONPATH=/usr/local/share/stall
"""
# Python runs signal handlers on its main thread. So this hangs the frame loop, and no other thread.
STALL_ON_SIGUSR1 = """
import signal, threading
signal.signal(signal.SIGUSR1, lambda *_: threading.Event().wait())
"""


def copy_sources(root):
    (root / "root/first").mkdir()
    export = f'git archive {FIRST_RELEASE} | tar -x -C "$0"'
    command("-c", export, root / "root/first", start=["sh"], cwd=REPO)
    (root / "root/now").mkdir()
    export = 'git ls-files -z -co --exclude-standard | tar -c --null -T - | tar -x -C "$0"'
    command("-c", export, root / "root/now", start=["sh"], cwd=REPO)


@pytest.fixture(scope="module")
def jetson(tmp_path_factory):
    """A board on which the first release is running."""
    board = Container(tmp_path_factory.mktemp("container") / "root")
    copy_sources(board.root)
    shutil.copytree(REPO / "tests/fakes/jetson", board.root / "usr/local/bin", dirs_exist_ok=True)
    picture = cv2.resize(portrait("smiling")[:384], (640, 480))
    np.array([picture, picture ^ 2]).tofile(board.root / "usr/local/share/frames")
    board.write("/etc/nv_tegra_release", "# R36\n")
    board.write(f"{UNITS}/nvargus-daemon.service", ARGUS_UNIT)
    board.write(f"{UNITS}/edge-fer.service.d/stand-in.conf", STAND_IN_SETTINGS)
    board.write("/usr/local/share/stall/sitecustomize.py", STALL_ON_SIGUSR1)
    try:
        board.boot()
        board.run("systemctl enable --now nvargus-daemon; /root/first/systemd/install.sh")
        yield board
        print(board.run("journalctl -u 'edge-fer*' -u nvargus-daemon"))
    finally:
        board.shut_down()
        shutil.rmtree(board.root)


def events(board, settings=SETTINGS):
    lines = board.run(f"edge-fer events --json --config {settings}").splitlines()
    return [json.loads(line) for line in lines]


def wait_until_watching(board, after=()):
    """Waits for the status `watching` on a trip that has no event in `after`, and returns it."""
    old_trips = {event["trip"] for event in after}

    def watching():
        time.sleep(1)
        new = (event for event in events(board) if event["trip"] not in old_trips)
        return next((event for event in new if event.get("status") == "watching"), None)

    return wait_for(watching, 120)


def trip_of(board, event):
    return [other for other in events(board) if other["trip"] == event["trip"]]


def test_an_upgrade_from_the_first_release_keeps_its_settings_and_events(jetson):
    wait_until_watching(jetson)
    jetson.run(f"""sed -i 's/^# device = /device = /' {SETTINGS}""")
    settings, stored = jetson.run(f"cat {SETTINGS}"), events(jetson)
    old_release = jetson.run("readlink -f /opt/edge-fer/current")
    jetson.run("/root/now/systemd/install.sh")
    watching = wait_until_watching(jetson, after=stored)
    assert (watching["device"], watching["limits"]) == ("van-12", [])  # The old had no `limits`.
    assert jetson.run(f"cat {SETTINGS}") == settings
    assert all(old.items() <= now.items() for old, now in zip(stored, events(jetson), strict=False))
    assert trip_of(jetson, stored[0])[-1]["status"] == "stopped"
    jetson.run(f"test -e {old_release}", ok=False)


def test_doctor_finds_the_service_and_its_driver(jetson):
    # Its exit code is left aside, because the container has no sound card or time service.
    lines = jetson.run(f"edge-fer doctor --json --config {SETTINGS} || true").splitlines()
    verdicts = {finding["check"]: finding["verdict"] for finding in map(json.loads, lines)}
    assert [verdicts[check] for check in ("settings", "store", "camera")] == ["ok"] * 3


def test_no_process_of_the_service_is_root_or_can_dump_its_memory(jetson):
    main = jetson.show("edge-fer", "MainPID")
    pipeline = jetson.run("pgrep -f gst-launch-1[.]0").split()
    assert len(pipeline) == 2  # The stand-in, and the real one.
    for pid in (main, *pipeline):
        assert jetson.run(f"ps -o user= {pid}; cat /proc/{pid}/coredump_filter").split() == [
            "edge-fer",
            "00000000",
        ]


def test_a_stop_ends_the_trip_and_releases_the_camera_cleanly(jetson):
    last = events(jetson)[-1]
    jetson.run("systemctl stop edge-fer")
    assert jetson.show("edge-fer", "Result") == "success"
    assert_sound_trip(trip_of(jetson, last))
    assert events(jetson)[-1].get("reason") != "interrupted"
    jetson.run("pgrep -u edge-fer", ok=False)
    last_words = "journalctl -o cat -t nvargus-daemon | tail -1"
    wait_for(lambda: jetson.run(last_words) == "client left cleanly")


def test_the_watchdog_restarts_a_stalled_frame_loop_and_the_stuck_daemon_is_restarted(jetson):
    before = events(jetson)
    jetson.run("systemctl start edge-fer")
    stalled = wait_until_watching(jetson, after=before)
    before, daemon = events(jetson), jetson.show("nvargus-daemon", "MainPID")
    jetson.run("systemctl kill --kill-whom=main --signal=USR1 edge-fer")
    # The watchdog kills the pipeline too, which leaves the stand-in daemon stuck.
    watching = wait_until_watching(jetson, after=before)
    assert watching["trip"] != stalled["trip"]
    assert trip_of(jetson, stalled)[-1]["reason"] == "interrupted"
    journal = jetson.run("journalctl -u edge-fer")
    assert "Failed with result 'watchdog'" in journal
    assert "Failed to create CaptureSession" in journal
    restarted = jetson.show("nvargus-daemon", "MainPID")
    assert restarted != daemon
    assert jetson.run(f"cat /proc/{restarted}/coredump_filter") == "00000000"


def test_the_daemon_is_restarted_at_most_twice_a_minute_and_only_for_the_service(jetson):
    def ask_as(user, ok=True):
        jetson.run(f"runuser -u {user} -- sh -c 'echo > /run/edge-fer-argus'", ok)

    daemon = jetson.show("nvargus-daemon", "MainPID")
    assert jetson.show("edge-fer-argus", "ActiveState") == "activating"  # It is in its pause.
    for _ in range(30):
        ask_as("edge-fer")
    ask_as("nobody", ok=False)
    jetson.run("while systemctl is-active edge-fer-argus | grep -q activating; do sleep 1; done")
    time.sleep(2)
    assert jetson.show("nvargus-daemon", "MainPID") == daemon
    ask_as("edge-fer")
    wait_for(lambda: jetson.show("nvargus-daemon", "MainPID") not in (daemon, "0"))


def test_bad_settings_are_not_retried(jetson):
    jetson.run(f"cp {SETTINGS} /root/good.toml; echo 'urll = 1' >> {SETTINGS}")
    jetson.run("systemctl restart edge-fer", ok=False)
    assert jetson.show("edge-fer", "ActiveState") == "failed"
    wait_for(lambda: "did you mean 'mqtt.url'" in jetson.run("journalctl -u edge-fer"))
    jetson.run(f"cp /root/good.toml {SETTINGS}")


def test_the_collector_runs_as_a_service_and_stores_a_vehicles_events(jetson, broker):
    collector = "/etc/edge-fer/collector.toml"
    # Written first, because the shipped address would reach any broker on this machine.
    shipped = (REPO / "systemd/collector.toml").read_text()
    jetson.write(collector, shipped.replace("mqtt://localhost:1883", broker.start().url))
    jetson.run("/root/now/systemd/install.sh --collector")
    wait_for(lambda: "Collecting" in jetson.run("journalctl -u edge-fer-collect"), 60)
    before = events(jetson)
    jetson.run(f"""echo 'url = "{broker.url}"' >> {SETTINGS}; systemctl start edge-fer""")
    watching = wait_until_watching(jetson, after=before)
    wait_for(lambda: watching in events(jetson, collector))
    jetson.run("systemctl stop edge-fer-collect")
    assert jetson.show("edge-fer-collect", "Result") == "success"
