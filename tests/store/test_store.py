import json
import sqlite3
from contextlib import closing

import msgspec

from edge_fer.events.kinds import StatusEvent
from edge_fer.service.trip import Trip
from edge_fer.store import database
from edge_fer.store.history import read_pages
from edge_fer.store.outbox import Outbox
from tests.support import refusal

STATUS = StatusEvent(1.0, 1.0, "no_driver")


def records(count, trip=None):
    trip = trip or Trip("van", "models", replay=False)
    return [trip.record(STATUS) for _ in range(count)]


def as_json(made):
    return json.loads(msgspec.json.encode(made))


def stored(folder):
    return [json.loads(text) for page in read_pages(folder) for text in page]


def fill(folder, count, publish=True, trip=None):
    with closing(Outbox(folder, 128, may_use_memory=False)) as outbox:
        outbox.append(made := records(count, trip), publish)
        outbox.commit()
    return as_json(made)


def drain(outbox, limit=None):
    """Takes the waiting events as a broker would."""
    sent = []
    while len(sent) != limit and (entry := outbox.waiting()):
        outbox.mark_sent(entry)
        sent.append(json.loads(entry.text))
    return sent


def execute(folder, *statement):
    with closing(sqlite3.connect(folder / database.FILE_NAME)) as db, db:
        db.execute(*statement)


def test_the_cap_drops_sent_events_first_and_counts_the_rest(tmp_path):
    with closing(Outbox(tmp_path, 0.5, may_use_memory=False)) as outbox:
        outbox.append(local := records(300), publish=False)
        outbox.append(records(600), publish=True)
        outbox.commit()
        drain(outbox)
        outbox.append(waiting := records(600), publish=True)
        outbox.commit()
        kept = stored(tmp_path)
        assert (kept[:300], kept[-600:], outbox.dropped) == (as_json(local), as_json(waiting), 0)
        assert len(kept) < 1500
        outbox.append(newest := records(2000), publish=True)
        outbox.commit()
    with closing(Outbox(tmp_path, 0.5, may_use_memory=False)) as outbox:
        assert outbox.dropped == 2900 - outbox.backlog() > 0
    assert stored(tmp_path)[-500:] == as_json(newest[-500:])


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
        outbox._file.db.execute("PRAGMA max_page_count = 1")
        outbox.append(made := records(100), publish=True)
        outbox.commit()
        assert "full" in outbox.fault
        assert drain(outbox, 60) == as_json(made[:60])
        outbox._file.db.execute("PRAGMA max_page_count = 100000")
        outbox.commit()
        assert (outbox.fault, outbox.backlog(), stored(tmp_path)) == (None, 40, as_json(made))


def test_events_that_a_failed_read_hid_are_not_taken_as_sent(tmp_path):
    hidden = fill(tmp_path, 5)
    with closing(Outbox(tmp_path, 128, may_use_memory=True)) as outbox:
        outbox._file.db.set_progress_handler(lambda: True, 1)  # Every statement is interrupted.
        outbox.append(records(1), publish=True)
        outbox.commit()
        assert len(drain(outbox)) == 1
        outbox._file.db.set_progress_handler(None, 1)
        outbox.commit()
    with closing(Outbox(tmp_path, 128, may_use_memory=True)) as outbox:
        assert drain(outbox) == hidden


def test_an_event_cannot_be_published_before_its_commit(tmp_path):
    with closing(Outbox(tmp_path, 128, may_use_memory=False)) as outbox:
        outbox.append(records(1), publish=True)
        assert outbox.waiting() is None
        outbox.commit()
        assert len(drain(outbox)) == 1


def test_a_store_that_is_made_while_its_format_is_read_is_not_taken_for_damaged(tmp_path):
    path = tmp_path / database.FILE_NAME
    path.touch()
    with closing(database.connect(path, "ro")) as db:
        db.set_trace_callback(lambda sql: "sqlite_master" in sql and fill(tmp_path, 1))
        assert database.format_version(db, path) == database.FORMAT_VERSION
