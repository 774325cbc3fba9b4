"""Storing comes first, and no output can hold up the store, another output or the frame loop."""

import fcntl
import json
import os
import subprocess
import threading
import time
from contextlib import closing, suppress

import pytest

from edge_fer.events.record import Record
from edge_fer.outputs import worker
from edge_fer.outputs.mqtt.broker import MqttSettings
from edge_fer.outputs.output import Output
from edge_fer.outputs.warnings.settings import WarningSettings
from edge_fer.service import dispatcher, host, recorder, trip
from edge_fer.service.daemon import Daemon
from edge_fer.service.settings import Settings
from edge_fer.sources.portraits import demo_stream
from edge_fer.store.outbox import Outbox
from tests.store.test_store import STATUS, as_json, stored
from tests.support import EDGE_FER, REPO, assert_sound_trip, command, values, wait_for


class Calls(Output):
    """An output that calls a function with each record."""

    accepts = (Record,)

    def __init__(self, function, name="calls"):
        super().__init__()
        self.name, self._function = name, function

    def handle(self, message):
        self._function(as_json(message))


def live_dispatcher(folder, *outputs):
    outbox = Outbox(folder, 128, may_use_memory=False)
    made = dispatcher.EventDispatcher(
        Settings(state_dir=folder), trip.Trip("van", "m", False), outbox, outputs
    )
    return made, outbox


def test_an_event_is_in_the_store_before_it_is_shown(tmp_path):
    found = []
    output = Calls(lambda record: found.append(record in stored(tmp_path)))
    Daemon(Settings(state_dir=tmp_path), True, [output]).replay(demo_stream())
    assert len(found) > 3
    assert all(found)


def test_a_hung_and_a_failing_output_hold_up_nothing_and_show_in_health(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "STUCK_S", 0.2)
    released, shown = threading.Event(), []
    hung, failing = Calls(lambda _: released.wait(), "hung"), Calls(lambda _: 1 / 0, "failing")
    events, _ = live_dispatcher(tmp_path, hung, failing, Calls(shown.append))
    events.send([STATUS] * 20, 1.0, None)
    wait_for(lambda: len(shown) == 20)
    wait_for(lambda: events.health and events.health.faults.keys() == {"hung", "failing"})
    assert not events.stalled
    events.close(0, hurry=lambda: True)
    released.set()
    assert stored(tmp_path) == shown


def test_a_hung_disk_holds_up_no_frame_and_drops_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "MAX_QUEUED", 5)
    events, outbox = live_dispatcher(tmp_path)
    with outbox._mutex:
        events.send([STATUS] * 20, 1.0, None)
        monkeypatch.setattr(recorder, "_STALLED_S", 0.2)
        wait_for(lambda: events.stalled)
    events.close(0, hurry=lambda: False)
    assert (len(stored(tmp_path)), events.health.events_dropped) == (5, 15)


@pytest.mark.parametrize("warns", [True, False])
def test_a_hung_disk_is_reported_and_brings_no_restart_that_would_stop_warnings(
    broker, tmp_path, monkeypatch, warns
):
    pings, subscriber = [], broker.start().subscribe()
    monkeypatch.setattr(host, "notify_systemd", pings.append)
    settings = Settings(
        state_dir=tmp_path,
        mqtt=MqttSettings(url=broker.url),
        warnings=WarningSettings(command=["true"] if warns else None),
    )
    with closing(Daemon(settings, replay=False)) as daemon, daemon.dispatcher._outbox._mutex:
        daemon.dispatcher.send([STATUS], 1.0, None)
        monkeypatch.setattr(recorder, "_STALLED_S", 0.1)
        wait_for(lambda: daemon.dispatcher.stalled)
        daemon.dispatcher.send([], 2.0, None)
        daemon._feed_watchdog()
        assert pings == ["WATCHDOG=1"] * warns
        wait_for(lambda: subscriber.last("health").get("store_fault") == "the disk does not answer")


@pytest.fixture
def full_pipe():
    """The two ends of a pipe that has no room left."""
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    os.write(writing, b"\n" * fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ))
    yield reading, writing
    for end in (reading, writing):
        with suppress(OSError):
            os.close(end)


@pytest.fixture
def run_into(tmp_path):
    started = []

    def run(source, pipe):
        arguments = [*EDGE_FER, "run", "--json", "--source", source, "--state-dir", tmp_path]
        env = {**os.environ, "PYTHONPATH": str(REPO / "tests/fakes")}
        started.append(subprocess.Popen(arguments, stdout=pipe, stderr=pipe, env=env))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize("reader", ["blocked", "gone"])
def test_a_camera_is_stored_and_stops_cleanly_whatever_reads_its_output(
    tmp_path, full_pipe, run_into, reader
):
    if reader == "gone":
        os.dup2(full_pipe[1], full_pipe[0])  # closes the reading end
    service = run_into("picamera", full_pipe[1])
    wait_for(lambda: True in values(stored(tmp_path), "pose_ready"), 40)
    service.terminate()
    assert service.wait(10) == 0
    assert_sound_trip(stored(tmp_path))


def test_a_replay_is_stored_while_its_reader_pauses_and_then_shown_whole(
    tmp_path, demo_video, full_pipe, run_into
):
    replay = run_into(demo_video, full_pipe[1])
    wait_for(lambda: "stopped" in values(stored(tmp_path), "status"), 40)
    time.sleep(1.5)  # longer than a camera's service would wait
    os.dup2(full_pipe[0], full_pipe[1])  # closes our writing end
    with os.fdopen(os.dup(full_pipe[0])) as pipe:
        assert [json.loads(line) for line in pipe if line.strip()] == stored(tmp_path)
    assert replay.wait(10) == 0


@pytest.mark.parametrize(("redirection", "ok"), [(">&-", True), (">/dev/full", False)])
def test_a_replay_is_stored_without_standard_output(tmp_path, demo_video, redirection, ok):
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", *EDGE_FER]
    command("run", "--source", demo_video, "--state-dir", tmp_path, start=shell, ok=ok)
    assert_sound_trip(stored(tmp_path))


@pytest.mark.parametrize("jump_s", [-86400, 86400])
def test_a_clock_that_jumps_changes_no_duration_and_no_order(tmp_path, monkeypatch, jump_s):
    def frames():
        for frame in demo_stream():
            yield frame
            if frame.time_s == 4:
                monkeypatch.setattr(trip, "time", lambda: time.time() + jump_s)

    Daemon(Settings(state_dir=tmp_path / "steady"), True).replay(demo_stream())
    steady = stored(tmp_path / "steady")
    Daemon(Settings(state_dir=tmp_path), True).replay(frames())
    kept = stored(tmp_path)
    assert kept[0]["time"][:10] != kept[-1]["time"][:10]
    times = [[(r["offset_s"], r["began_s"]) for r in run] for run in (kept, steady)]
    assert times[0] == times[1]
    assert_sound_trip(kept)
