"""Whatever happens to the file, the service runs on, saves what it can and counts the rest."""

import random
import resource
import shutil
import signal
import sqlite3
from contextlib import closing, contextmanager, suppress

import msgspec
import pytest

from edge_fer.errors import EdgeFerError
from edge_fer.fleet.erase import erase
from edge_fer.outputs.mqtt.backlog import Backlog
from edge_fer.service.trip import Trip, closing_records
from edge_fer.store import database, salvage
from edge_fer.store.database import FILE_NAME
from edge_fer.store.ending import ENDING, Ending
from edge_fer.store.history import Selection, decode_pages, read_pages
from edge_fer.store.outbox import Outbox
from edge_fer.views.report import write_report
from tests.drives import one_minute
from tests.store.test_store import STATUS, as_json, drain, execute, fill, stored
from tests.support import command, json_lines


def opened(folder, may_use_memory=False):
    return closing(Outbox(folder, 128, may_use_memory))


def damage_file(folder, change):
    path = folder / FILE_NAME
    path.write_bytes(damaged := change(path.read_bytes()))
    return damaged


def put(offset, new):
    return lambda old: old[:offset] + new + old[offset + len(new) :]


def checkpoint(outbox, trip, events):
    made = [trip.record(event) for event in events]
    outbox.append(made, publish=True)
    closing_texts = map(msgspec.json.encode, closing_records(trip.state, 0))
    outbox.set_note(ENDING, Ending([*map(msgspec.Raw, closing_texts)], True))
    outbox.commit()
    return as_json(made)


@pytest.mark.parametrize(
    ("change", "most_lost"),
    [
        pytest.param(put(0, bytes(100)), 0, id="header"),
        pytest.param(put(18, b"\x09"), 0, id="write version"),
        pytest.param(put(47, b"\x09"), 0, id="schema format"),
        pytest.param(put(63, b"\x05"), 0, id="format number"),
        pytest.param(lambda old: old.replace(b"record TEXT", b"recorl TEXT"), 0, id="column"),
        pytest.param(put(4096, bytes(4096)), 0, id="root page"),
        pytest.param(put(4096 * 3, bytes(4096)), 0, id="notes"),
        pytest.param(put(4096 * 50, bytes(4096)), 15, id="one page"),
        pytest.param(lambda old: old[: len(old) // 2], 1200, id="cut short"),
    ],
)
def test_a_damaged_store_is_salvaged_and_the_rest_is_counted(tmp_path, change, most_lost):
    local, made = fill(tmp_path, 3, publish=False), fill(tmp_path, 2000)
    damaged = damage_file(tmp_path, change)
    with opened(tmp_path) as outbox:
        assert (tmp_path / outbox.set_aside / FILE_NAME).read_bytes()[100:] == damaged[100:]
        sent = drain(outbox)
        assert len(sent) + outbox.dropped == 2000
        assert bool(most_lost) <= outbox.dropped <= most_lost
    ids = {event["id"] for event in sent}
    assert sent == [event for event in made if event["id"] in ids]
    assert stored(tmp_path) == local + sent
    with opened(tmp_path) as outbox:
        assert (outbox.set_aside, outbox.dropped) == (None, 2000 - len(sent))


def test_salvage_reads_the_log_of_a_power_cut_and_rows_longer_than_a_page(tmp_path):
    trip = Trip("van", "models", replay=False, tags={str(n): "é" * 128 for n in range(32)})
    with opened(tmp_path / "on") as outbox:
        made = checkpoint(outbox, trip, [STATUS] * 5)
        shutil.copytree(tmp_path / "on", tmp_path / "cut")
    log = tmp_path / "cut" / f"{FILE_NAME}-wal"
    damage_file(tmp_path / "cut", lambda old: b"")
    assert log.stat().st_size
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as new:
        new.executescript(database.TABLES)
        assert salvage.salvage(tmp_path / "cut" / FILE_NAME, new) == (5, 0)
    assert stored(tmp_path) == made


def test_a_file_of_junk_is_set_aside(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"junk" * 999)
    assert fill(tmp_path, 1) == stored(tmp_path)
    assert len(list(tmp_path.glob("damaged-*"))) == 1


def test_damage_that_comes_while_running_is_mended(tmp_path):
    fill(tmp_path, 8000)  # more than SQLite keeps in memory
    with opened(tmp_path) as outbox:
        with (tmp_path / FILE_NAME).open("r+b") as file:
            file.seek(4096 * 20)
            file.write(bytes(4096))
        sent = drain(outbox)
        outbox.commit()
        sent += drain(outbox)
        assert (len({event["id"] for event in sent}) + outbox.dropped, outbox.fault) == (8000, None)


def survive_bit_flips(seeds, folder):
    """Returns how many of the stores had to be salvaged."""
    with opened(folder / "whole") as outbox:
        checkpoint(outbox, Trip("van", "models", replay=False), one_minute())
        drain(outbox)
        checkpoint(outbox, Trip("van", "models", replay=False), one_minute()[:4] * 8)
    whole, salvaged = (folder / "whole" / FILE_NAME).read_bytes(), 0
    used = [at for at, byte in enumerate(whole) if byte or at % 4096 < 100]
    for seed in seeds:
        rng, damaged, state = random.Random(seed), bytearray(whole), folder / "flipped"
        structure = [at for at in used if at < 4096 or at % 4096 < 40]
        for _ in range(rng.choice([1, 1, 3, 20])):
            damaged[rng.choice(rng.choice([used, structure]))] ^= 1 << rng.randrange(8)
        shutil.rmtree(state, ignore_errors=True)
        state.mkdir()
        (state / FILE_NAME).write_bytes(damaged)
        for read in (
            lambda state: list(decode_pages(read_pages(state, Selection(alerts=("yawn",))))),
            lambda state: write_report(state, Selection(), folder / "report.html"),
            lambda state: erase(state, Selection(drivers=("nobody",)), dry_run=True),
        ):
            with suppress(EdgeFerError):
                read(state)
        with opened(state) as outbox:
            new = checkpoint(outbox, Trip("van", "models", replay=False), [STATUS])
            backlog, last = Backlog(outbox), None
            while entry := backlog.next(0):
                backlog.accepted(last := entry, 0)
            outbox.commit()
            assert [msgspec.json.decode(last.text)] == new, seed
            assert (outbox.backlog(), outbox.fault) == (0, None), seed
            salvaged += outbox.set_aside is not None
        assert write_report(state, Selection(), folder / "report.html"), seed
    return salvaged


def test_bit_flips_give_no_traceback_and_no_stuck_outbox(tmp_path):
    assert 4 < survive_bit_flips(range(40), tmp_path) < 40


def test_damaged_records_are_left_out_of_events_and_report(tmp_path):
    made = fill(tmp_path, 8)
    damage = [
        "substr(record, 1, 90)",
        "CAST(x'7bff' AS TEXT)",
        "replace(record, 'offset_s\":1.0', 'offset_s\":1e300')",
        "json_set(record, '$.time', '2027-13-01T00:00:00.000Z')",
        "json_set(record, '$.time', '0001-01-01T00:00:00.000Z')",
        "json_remove(record, '$.status')",
    ]
    for position, value in enumerate(damage, 2):
        execute(tmp_path, f"UPDATE events SET record = {value} WHERE position = {position}")
    assert json_lines("events", "--state-dir", tmp_path) == [made[0], made[7]]
    for words in (("events", "--csv"), ("report", "--out", tmp_path / "trips.html")):
        assert "6 stored events are damaged" in command(*words, "--state-dir", tmp_path).stderr


@contextmanager
def full_disk(after_bytes):
    """No file of this process can grow past that size."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (after_bytes, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_disk_that_is_full_at_start_is_used_once_it_has_room(tmp_path):
    with opened(tmp_path) as outbox:
        old = checkpoint(outbox, Trip("van", "models", replay=False), [STATUS])
    with full_disk(1000):
        outbox = Outbox(tmp_path, 128, may_use_memory=True)
        new = checkpoint(outbox, Trip("van", "models", replay=False), [STATUS] * 2)
        fault, sent = outbox.fault, drain(outbox)
    assert (bool(fault), sent) == (True, new)
    while outbox.fault:
        outbox.commit()
    ending = stored(tmp_path)[1]
    assert (ending["trip"], ending["reason"]) == (old[0]["trip"], "interrupted")
    assert (stored(tmp_path), drain(outbox)) == ([*old, ending, *new], [*old, ending])
    outbox.close()


def test_a_disk_that_fills_gives_no_two_events_one_seq(tmp_path):
    trip = Trip("van", "models", replay=False)
    with opened(tmp_path / "on", may_use_memory=True) as outbox:
        checkpoint(outbox, trip, [STATUS] * 2)
        with full_disk(1000):
            checkpoint(outbox, trip, [STATUS] * 3)
            sent = drain(outbox)
        shutil.copytree(tmp_path / "on", tmp_path / "cut")
    Outbox(tmp_path / "cut", 128, may_use_memory=False).close()
    assert [event["seq"] for event in sent] == [1, 2, 3, 4, 5]
    assert [event["seq"] for event in stored(tmp_path / "cut")] == [1, 2, 6]


@pytest.mark.parametrize("names", [FILE_NAME, f"{FILE_NAME}*", "*-wal", "*"])
def test_a_store_that_is_deleted_while_running_is_written_again(tmp_path, caplog, names):
    trip, state = Trip("van", "models", replay=False), tmp_path / "state"
    with opened(state) as outbox:
        made = checkpoint(outbox, trip, [STATUS] * 3)
        for path in list(state.glob(names)):
            path.unlink()
        if names == "*":
            state.rmdir()
        made += checkpoint(outbox, trip, [STATUS])
        assert (stored(state), drain(outbox), outbox.fault) == (made, made, None)
        with pytest.raises(EdgeFerError, match="another edge-fer"):
            Outbox(state, 128, may_use_memory=False)
    assert "was deleted" in caplog.text


def test_lowering_the_cap_shrinks_the_file(tmp_path):
    made = fill(tmp_path, 5000, publish=False)
    with closing(Outbox(tmp_path, 0.2, may_use_memory=False)):
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 0.25e6
    assert stored(tmp_path)[-300:] == made[-300:]


def test_an_event_in_flight_during_a_salvage_hides_no_other(tmp_path):
    made = fill(tmp_path, 6)
    execute(tmp_path, "DELETE FROM events WHERE position = 1")
    with opened(tmp_path) as outbox:
        in_flight = outbox.waiting()
        outbox._file._salvage(sqlite3.DatabaseError())
        outbox.commit()
        outbox.mark_sent(in_flight)
        sent = drain(outbox)
        outbox.commit()
        assert sorted(sent + drain(outbox), key=lambda event: event["seq"]) == made[1:]
