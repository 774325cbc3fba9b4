import json
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from edge_fer.events.kinds import StatusEvent
from edge_fer.service import courier
from edge_fer.service.daemon import Daemon
from edge_fer.service.settings import Settings
from edge_fer.service.trip import Trip
from edge_fer.sources.portraits import demo_stream
from edge_fer.store import database
from edge_fer.store.outbox import Outbox
from tests.support import assert_sound_trip, json_lines, refusal, wait_for

STATUS = StatusEvent(1.0, 1.0, "no_driver")


def records(count, trip=None):
    trip = trip or Trip("van", "models", replay=False)
    return [trip.record(STATUS, time.monotonic()) for _ in range(count)]


def stored(folder):
    return [json.loads(text) for page in database.read_records(folder) for text in page]


def fill(folder, count, publish=True, trip=None):
    with closing(Outbox(folder, 128, may_use_memory=False)) as outbox:
        outbox.append(made := records(count, trip), publish)
        outbox.commit()
    return made


def test_the_cap_drops_sent_events_first_and_counts_the_rest(tmp_path):
    with closing(Outbox(tmp_path, 0.5, may_use_memory=False)) as outbox:
        outbox.append(local := records(300), publish=False)
        outbox.append(records(600), publish=True)
        for position in range(301, 901):
            outbox.mark_sent(position)
        outbox.append(waiting := records(600), publish=True)
        outbox.commit()
        kept = stored(tmp_path)
        assert (kept[:300], kept[-600:], outbox.dropped) == (local, waiting, 0)
        assert len(kept) < 1500
        outbox.append(newest := records(2000), publish=True)
        outbox.commit()
    with closing(Outbox(tmp_path, 0.5, may_use_memory=False)) as outbox:
        assert outbox.dropped == 2900 - outbox.backlog() > 0
    assert stored(tmp_path)[-500:] == newest[-500:]


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b"junk" * 999,
        lambda b: b[:8192] + bytes(9000) + b[17192:],
    ],
)
def test_a_damaged_store_is_set_aside_whole(tmp_path, damage):
    fill(tmp_path, 500)
    path = tmp_path / database.FILE_NAME
    path.write_bytes(damaged := damage(path.read_bytes()))
    with closing(Outbox(tmp_path, 128, may_use_memory=False)) as outbox:
        assert (tmp_path / outbox.set_aside / database.FILE_NAME).read_bytes() == damaged
    assert fill(tmp_path, 1) == stored(tmp_path)


def test_a_newer_store_is_refused_and_left_alone(tmp_path, demo_video):
    fill(tmp_path, 1)
    with closing(sqlite3.connect(tmp_path / database.FILE_NAME)) as db:
        db.execute("PRAGMA user_version = 2")
    before = (tmp_path / database.FILE_NAME).read_bytes()
    assert "upgrade" in refusal("events", "--state-dir", tmp_path)
    assert "upgrade" in refusal("run", "--state-dir", tmp_path, "--source", demo_video)
    assert (tmp_path / database.FILE_NAME).read_bytes() == before


def test_on_a_full_disk_events_wait_in_memory_and_are_stored_later(tmp_path):
    with closing(Outbox(tmp_path, 128, may_use_memory=True)) as outbox:
        outbox._db.execute("PRAGMA max_page_count = 1")
        outbox.append(made := records(100), publish=True)
        outbox.commit()
        assert "full" in outbox.fault
        assert [json.loads(text) for _, text in outbox.waiting(0, 200)] == made
        for position in range(1, 61):
            outbox.mark_sent(position)
        outbox._db.execute("PRAGMA max_page_count = 100000")
        outbox.commit()
        assert (outbox.fault, outbox.backlog(), stored(tmp_path)) == (None, 40, made)


def test_events_that_a_failed_read_hid_are_not_taken_as_sent(tmp_path):
    hidden = fill(tmp_path, 5)
    with closing(Outbox(tmp_path, 128, may_use_memory=True)) as outbox:
        outbox._db.set_authorizer(lambda *_: sqlite3.SQLITE_DENY)
        outbox.append(records(1), publish=True)
        ((position, _),) = outbox.waiting(0, 10)
        outbox.mark_sent(position)
        outbox._db.set_authorizer(lambda *_: sqlite3.SQLITE_OK)
        outbox.commit()
    with closing(Outbox(tmp_path, 128, may_use_memory=True)) as outbox:
        assert [json.loads(text) for _, text in outbox.waiting(0, 10)] == hidden


def test_an_event_is_in_the_store_before_it_is_shown(tmp_path):
    found = []
    daemon = Daemon(
        Settings(state_dir=tmp_path), True, lambda r: found.append(r in stored(tmp_path))
    )
    daemon.replay(demo_stream())
    assert len(found) > 3
    assert all(found)


def test_a_blocked_sink_holds_up_no_frame_and_drops_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(courier, "MAX_QUEUED", 5)
    entered, released = threading.Event(), threading.Event()

    def show(record):
        entered.set()
        released.wait()

    carrier = courier.Courier(Settings(state_dir=tmp_path), Trip("van", "m", False), None, show)
    carrier.send([STATUS])
    entered.wait()
    carrier.send([STATUS] * 20)
    monkeypatch.setattr(courier, "_STALLED_S", 0.0)
    assert carrier.stalled
    released.set()
    carrier.close(0, hurry=lambda: False)
    assert (len(stored(tmp_path)), carrier.health["events_dropped"]) == (6, 15)


@pytest.mark.parametrize("jump_s", [-86400, 86400])
def test_a_clock_that_jumps_changes_no_duration_and_no_order(tmp_path, monkeypatch, jump_s):
    real_time, shown = time.time, []

    def show(record):
        shown.append(record)
        monkeypatch.setattr(time, "time", lambda: real_time() + jump_s * (len(shown) >= 2))

    def frames():
        for frame in demo_stream():
            yield frame
            if frame.time_s == 4:
                wait_for(lambda: len(shown) >= 2)

    Daemon(Settings(state_dir=tmp_path), True, show).replay(frames())
    assert stored(tmp_path) == shown
    assert shown[0]["time"][:10] != shown[-1]["time"][:10]
    times = [[(r["offset_s"], r["began_s"]) for r in run] for run in (shown, json_lines("demo"))]
    assert times[0] == times[1]
    assert_sound_trip(shown)
