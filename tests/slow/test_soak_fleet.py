"""`make soak`, for a fleet. SOAK_SHARE=0.1 runs a tenth of each size. Use an idle machine."""

import itertools
import json
import os
import random
import socket
import struct
import sys
import threading
import time
from collections import Counter

import pytest

from edge_fer.store import database
from tests.drives import dated, one_minute, store_month
from tests.outputs.test_delivery import drain_to_a_slow_subscriber, publish  # noqa: F401
from tests.slow.test_soak import memory_mb
from tests.store.test_recovery import survive_bit_flips
from tests.store.test_store import as_json, stored
from tests.support import REPO, Collector, Service, assert_sound_trip, command, json_lines, wait_for
from tests.views.conftest import browser, visit  # noqa: F401
from tests.views.test_report import WIDTHS, assert_the_sleep_is_on_the_first_screen

pytestmark = pytest.mark.slow


def sized(count):
    return max(round(count * float(os.environ.get("SOAK_SHARE", "1"))), 1)


def start_as_shipped(broker):
    """The shipped queue and persistence, without TLS and passwords."""
    logins = ("certfile", "keyfile", "password_file", "acl_file", "allow_anonymous")
    lines = [line for line in broker.shipped_settings().splitlines() if not line.startswith(logins)]
    return broker.start_with("\n".join([*lines, "allow_anonymous true\n"]))


def count_in(folder):
    with database.reading(folder) as db:
        return db.execute("SELECT max(position) FROM events").fetchone()[0] or 0


def test_kills_of_vehicle_broker_and_collector_lose_no_event_that_was_shown(broker, tmp_path):
    rng, shown, kills = random.Random(0), [], Counter()
    state, fleet = tmp_path / "state", tmp_path / "fleet"
    start_as_shipped(broker)

    def start_vehicle():
        return Service(
            broker.url,
            state,
            start=[sys.executable, "-m", "tests.slow.busy_vehicle"],
            env={"PYTHONPATH": str(REPO)},
        )

    def start_collector():
        return Collector("--mqtt", broker.url, "--state-dir", fleet)

    collector = start_collector().said("Collecting")
    saved = broker.folder / "mosquitto.db"
    wait_for(lambda: saved.exists() and b"edge-fer/+/events" in saved.read_bytes())
    vehicle, delivering = start_vehicle(), 0
    try:
        for _ in range(sized(1000)):
            victim = rng.choice(["vehicle", "broker", "collector"])
            if rng.random() < 0.5:  # Else one of them may still be starting or reconnecting.
                before = count_in(fleet)
                wait_for(lambda before=before: count_in(fleet) > before, 60)
                delivering += 1
            time.sleep(rng.uniform(0, 0.1))
            kills[victim] += 1
            if victim == "vehicle":
                vehicle.end(kill=True)
                shown += vehicle.records
                vehicle = start_vehicle()
            elif victim == "broker":
                broker.stop(kill=True)
                start_as_shipped(broker)
            else:
                collector.end(kill=True)
                collector = start_collector()
        vehicle.next()
        vehicle.end(timeout_s=200)
        shown += vehicle.records
        wait_for(lambda: count_in(fleet) >= count_in(state))
    finally:
        vehicle.process.kill()
        collector.end(kill=True)
    kept = {record["id"]: record for record in stored(state)}
    assert all(kept.get(record["id"]) == record for record in shown)
    assert {record["id"]: record for record in stored(fleet)} == kept
    assert len(stored(fleet)) == len(kept) > len(shown) > kills["vehicle"] / 3
    assert json_lines("fleet", "--state-dir", fleet)[0]["gaps"] == []
    for _, trip in itertools.groupby(kept.values(), lambda record: record["trip"]):
        assert_sound_trip(list(trip))
    print(
        f"\nKills {dict(kills)}: {len(shown)} events shown, {len(kept)} stored and collected, "
        f"with {delivering} kills timed to meet arriving events"
    )


def test_bit_flips(tmp_path):
    salvaged = survive_bit_flips(range(1000, 1000 + sized(1000)), tmp_path)
    print(f"\n{sized(1000)} stores with flipped bits, {salvaged} of them salvaged")


def test_10_000_waiting_events_reach_a_slow_subscriber(broker, publish, tmp_path):  # noqa: F811
    rate = drain_to_a_slow_subscriber(sized(10_000), broker, publish, tmp_path)
    print(f"\n{sized(10_000)} events reached a subscriber that takes 1 ms, at {rate:.0f} a second")


def _packet(first_byte, body):
    size = [len(body)] if len(body) < 128 else [len(body) & 127 | 128, len(body) >> 7]
    return bytes([first_byte, *size]) + body


def _text(text):
    return struct.pack(">H", len(text)) + text.encode()


def send_from_1000_vehicles(port, rounds):
    """Bare MQTT on a connection for each, so that the load takes little of the machine."""
    links = [socket.create_connection(("127.0.0.1", port)) for _ in range(1000)]
    for n, link in enumerate(links):
        link.sendall(_packet(0x10, _text("MQTT") + b"\x04\x02\x00\x00" + _text(f"van-{n}")))
        link.recv(4, socket.MSG_WAITALL)
    event = as_json(dated(one_minute(), "2027-03-01T08:00Z"))[1]
    blanks = {"id": "%032x", "device": "van-%d", "trip": "%016x", "seq": "%d"}
    template = json.dumps(event | blanks, separators=",:").replace('"seq":"%d"', '"seq":%d')
    for seq in range(1, rounds + 1):
        for n, link in enumerate(links):
            text = template % (random.getrandbits(128), n, n, seq)
            link.sendall(_packet(0x32, _text(f"edge-fer/van-{n}/events") + b"\0\1" + text.encode()))
        for link in links:
            link.recv(4, socket.MSG_WAITALL)
    for link in links:
        link.close()


@pytest.mark.parametrize("away", [False, True])
def test_collect_takes_5000_events_a_second_in_flat_memory(broker, start_collector, tmp_path, away):
    rounds, fleet = sized(200), tmp_path / "fleet"
    collector, total = start_collector(start_as_shipped(broker).url), 1000 * sized(200)
    if away:  # The whole load then waits at the broker.
        collector.end()
        send_from_1000_vehicles(broker.port, rounds)
        collector = start_collector(broker.url, wait=False)
    else:
        threading.Thread(target=send_from_1000_vehicles, args=(broker.port, rounds)).start()
    wait_for(lambda: count_in(fleet))
    began_s, levels_mb = time.monotonic(), []
    for share in (0.25, 1):
        wait_for(lambda share=share: time.sleep(0.2) or count_in(fleet) >= share * total, 200)
        levels_mb.append(memory_mb(collector.process.pid))
    rate = total / (time.monotonic() - began_s)
    print(f"\nCollected {total} at {rate:.0f} a second; MB after a quarter and all: {levels_mb}")
    said = collector.end()
    assert "gap" not in said
    assert "the broker" not in said
    assert (rate > 5000, max(levels_mb) < 120 and levels_mb[1] - levels_mb[0] < 5) == (True, True)


def test_a_month_of_20_vehicles_is_reported_in_10_s(tmp_path, visit):  # noqa: F811
    count, out = store_month(tmp_path, hours_a_day=sized(800) / 100), tmp_path / "month.html"
    began_s = time.monotonic()
    command("report", "--state-dir", tmp_path, "--out", out)
    took_s = time.monotonic() - began_s
    print(f"\nA report on {count} events took {took_s:.1f} s and {out.stat().st_size / 1e6:.1f} MB")
    for width in WIDTHS:
        assert_the_sleep_is_on_the_first_screen(visit(out.as_uri(), width))
    assert took_s < 10
