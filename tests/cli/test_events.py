"""`events` and `report` on the stores of this, the first and a later release."""

import csv
import io
import json
import shutil
import signal
import subprocess
import threading
from contextlib import closing

import pytest

from edge_fer.events.kinds import AlertEvent, StatusEvent
from edge_fer.service.trip import Trip
from edge_fer.store.outbox import Outbox
from tests.drives import one_minute, store_trip
from tests.store.test_store import execute, stored
from tests.support import EDGE_FER, REPO, SCHEMA, assert_sound_trip, command, json_lines, wait_for

RELEASED = REPO / "tests/fixtures"
RELEASED_TEXT = (RELEASED / "store-1.jsonl").read_text()
RELEASED_RECORDS = [json.loads(line) for line in RELEASED_TEXT.splitlines()]


@pytest.fixture
def store_1(tmp_path):
    return shutil.copytree(RELEASED / "store-1", tmp_path / "state")


def listing(folder, *flags):
    return command("events", "--state-dir", folder, *flags).stdout


def table(folder):
    return list(csv.DictReader(io.StringIO(listing(folder, "--csv"))))


def report(folder):
    command("report", "--state-dir", folder, "--out", folder / "trips.html")
    return (folder / "trips.html").read_text()


def test_the_first_releases_store_reads_whole(store_1):
    assert listing(store_1, "--json") == RELEASED_TEXT
    for record, row in zip(RELEASED_RECORDS, table(store_1), strict=True):
        SCHEMA.validate(record)
        for field, value in record.items():
            cell = json.loads(row[field]) if field == "scores" else row[field]
            assert cell == (value if field == "scores" else "" if value is None else str(value))
    lines = listing(store_1).splitlines()
    assert len(lines) == 15
    assert lines[4].endswith("yawn ends after 5.6 s, began at 4.1 s  [replay]")
    assert report(store_1).count("replayed from a file") == 2


def test_its_waiting_events_are_delivered_and_its_cut_trip_is_closed(store_1, broker, demo_video):
    execute(store_1, "DELETE FROM events WHERE position = 15")
    ending = {"records": [RELEASED_RECORDS[-1] | {"reason": "interrupted"}], "publish": True}
    execute(store_1, "UPDATE notes SET value = ? WHERE name = 'ending'", [json.dumps(ending)])
    subscriber = broker.start().subscribe()
    command("run", "--source", demo_video, "--state-dir", store_1, "--mqtt", broker.url)
    wait_for(lambda: subscriber.events() == stored(store_1)[6:])
    assert stored(store_1)[:14] == RELEASED_RECORDS[:14]
    assert stored(store_1)[14].items() >= ending["records"][0].items()
    assert_sound_trip(stored(store_1)[6:15])


def test_fields_and_values_from_a_later_release_are_tolerated(store_1):
    later = {
        3: {"status": "calibrating", "limits": ["nose_hidden"], "humidity": {"inside": 3}},
        4: {"alert": "phone", "cause": "hand"},
        5: {"alert": "phone", "reason": "put_down"},
        10: {"type": "seat_belt"},
    }
    for position, change in later.items():
        SCHEMA.validate(record := RELEASED_RECORDS[position - 1] | change)
        statement = "UPDATE events SET record = ? WHERE position = ?"
        execute(store_1, statement, [json.dumps(record), position])
    assert json_lines("events", "--state-dir", store_1)[2]["humidity"] == {"inside": 3}
    assert len(table(store_1)) == 15
    words, page = listing(store_1), report(store_1)
    for name in ("calibrating", "nose_hidden", "phone", "put_down"):
        assert name in words
        assert name.replace("_", " ") in page


def test_cause_duration_speed_limits_driver_and_tags_reach_every_view(tmp_path):
    trip = Trip("van", "models", replay=False, tags={"depot": "<b>north", "route": 12})
    events = [
        StatusEvent(1, 0, "watching", None, True, ("eyes_hidden", "seat_unsure")),
        AlertEvent(13, 10, "looking_away", "start", "1", cause="head_down", speed_kmh=81.2),
        AlertEvent(15, 14.5, "looking_away", "end", "1", cause="head_down", duration_s=4.5),
        StatusEvent(20, 20, "stopped"),
    ]
    with closing(Outbox(tmp_path, 1, may_use_memory=False)) as outbox:
        outbox.append([trip.record(event, "=Ann") for event in events], publish=False)
        outbox.commit()
    assert_sound_trip(stored(tmp_path))
    assert [line[42:] for line in listing(tmp_path).splitlines()[:3]] == [
        "watching (eyes_hidden, seat_unsure), began at 0.0 s, driver =Ann",
        "looking_away starts (head_down), began at 10.0 s, 81 km/h, driver =Ann",
        "looking_away ends after 4.5 s, began at 10.0 s, driver =Ann",
    ]
    status, start, end, _ = table(tmp_path)
    assert (status["limits"], status["driver_id"]) == ("eyes_hidden seat_unsure", "'=Ann")
    assert (start["cause"], start["speed_kmh"], end["duration_s"]) == ("head_down", "81.2", "4.5")
    assert json.loads(end["tags"]) == {"depot": "<b>north", "route": "12"}
    page = report(tmp_path)
    for words in ("eyes hidden", "(head down)", "81&nbsp;km/h", "=Ann", "&lt;b&gt;north"):
        assert words in page


def test_the_alert_filter_keeps_that_alert_and_any_other_type_asked_for(tmp_path):
    sleep = [AlertEvent(s, s, "sleep", state, "2") for s, state in ((1, "start"), (2, "end"))]
    store_trip(tmp_path, sleep + one_minute())

    def names(*flags):
        found = json_lines("events", "--state-dir", tmp_path, *flags)
        return [record[record["type"]] for record in found]

    assert (
        names("--alert", "sleep") == names("--alert", "sleep", "--type", "alert") == ["sleep"] * 2
    )
    assert names("--alert", "yawn", "--type", "emotion") == ["neutral", "happiness", "yawn", "yawn"]


def test_follow_lists_each_event_once_through_restarts_and_a_new_store(tmp_path):
    arguments = [*EDGE_FER, "events", "--state-dir", tmp_path, "--follow", "--json"]
    lines = []
    with subprocess.Popen(
        [*arguments, "--alert", "yawn"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as at a terminal
    ) as follower:
        threading.Thread(target=lambda: lines.extend(map(json.loads, follower.stdout))).start()
        try:
            store_trip(tmp_path, one_minute(), device="first")
            wait_for(lambda: len(lines) == 2)
            store_trip(tmp_path, one_minute(), device="second")
            wait_for(lambda: len(lines) == 4)
            (tmp_path / "events.sqlite").unlink()
            store_trip(tmp_path, one_minute(), device="third")
            wait_for(lambda: len(lines) == 6)
        finally:
            follower.send_signal(signal.SIGINT)
        assert follower.wait(10) == 0
    assert [line["device"] for line in lines[::2]] == ["first", "second", "third"]
