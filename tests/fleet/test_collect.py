"""`collect` on real Mosquitto, and the commands that read its store."""

import json
import re
import resource
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timezone

import pytest

from edge_fer.fleet.messages import Received
from edge_fer.fleet.store import FleetStore
from edge_fer.fleet.vehicles import read_vehicles
from tests.drives import dated, one_minute
from tests.store.test_retention import all_bytes
from tests.store.test_store import as_json, fill, records, stored
from tests.support import REPO, command, json_lines, program, refusal, wait_for

HEALTH = json.loads((REPO / "tests/fixtures/health-1.json").read_text())


def send(client, events, device=None):
    for event in events:
        text = event if isinstance(event, bytes) else json.dumps(event)
        topic = f"edge-fer/{device or event['device']}/events"
        sent = client.publish(topic, text, qos=1)
    sent.wait_for_publish(10)


@pytest.fixture
def sender(broker):
    return broker.start().subscribe("nothing").client


def trip_of(device, driver=None):
    return as_json(dated(one_minute(), "2027-01-02T08:00Z", device, driver))


def test_repeats_are_dropped_and_malformed_messages_stop_nothing(
    broker, sender, start_collector, tmp_path
):
    collector, good = start_collector(broker.url), trip_of("van")
    changes = [{"seq": 0}, {"seq": 2**70}, {"time": "soon"}, {"offset_s": 1e300}, {"id": ""}]
    bad = [b"", b"{", b"[]", b"\xff\xfe", b"[" * 50_000, b" " * 200_000, b'{"type":"alert"}']
    bad += [good[0] | change for change in (*changes, {"status": 3}, {"trip": "\ud800"})]
    later = good[-1] | {"type": "seat_belt", "id": "x", "seq": 8, "buckled": True}
    send(sender, [*good[:3], *bad, *good, json.dumps(later, indent=2).encode()], "van")
    wait_for(lambda: len(stored(tmp_path / "fleet")) == 8)
    assert json_lines("events", "--state-dir", tmp_path / "fleet") == [*good, later]
    assert f"Stored 8 events, dropped 3 repeats and refused {len(bad)} " in collector.end()


def test_a_vehicle_cannot_file_events_under_another_name(broker, sender, start_collector, tmp_path):
    start_collector(broker.url)
    event = trip_of("van-1")[0]
    send(sender, [event], "van-2")
    send(sender, [event])
    filed = event | {"device": "van-2", "logged_as": "van-1"}
    wait_for(lambda: stored(tmp_path / "fleet") == [filed, event])


def test_nothing_is_lost_while_it_is_away_or_cannot_write(
    broker, sender, start_collector, tmp_path
):
    start_collector(broker.url).end(kill=True)
    made = as_json(records(300))
    send(sender, made[:100])
    collector = start_collector(broker.url)
    wait_for(lambda: len(stored(tmp_path / "fleet")) == 100)
    resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    send(sender, made[100:])
    collector.said("cannot be stored")
    collector.end(kill=True)
    start_collector(broker.url)
    wait_for(lambda: stored(tmp_path / "fleet") == made)


def test_gaps_are_reported_and_resend_fills_them(
    broker, sender, start_collector, start_service, tmp_path
):
    collector, fleet = start_collector(broker.url), ("--state-dir", tmp_path / "fleet")
    made = fill(tmp_path / "state", 10, publish=False)
    send(sender, made[1:3] + made[5:8])
    health = HEALTH | {"trip": made[0]["trip"], "seq": 10, "backlog": 0}
    sender.publish("edge-fer/van/health", json.dumps(health))
    collector.said("seq 9-10 of trip")
    (vehicle,) = json_lines("fleet", *fleet)
    assert [(gap["first"], gap["last"]) for gap in vehicle["gaps"]] == [(1, 1), (4, 5), (9, 10)]
    start_service("--source", "picamera", "--mqtt", broker.url, "--device", "van").next()
    for words in re.findall("`edge-fer (.*?)`", command("fleet", *fleet).stdout):
        command(*words.split(), "--state-dir", tmp_path / "state")
    wait_for(lambda: all(event in stored(tmp_path / "fleet") for event in made))
    wait_for(lambda: json_lines("fleet", *fleet)[0]["health"]["settings"])
    assert "gap" not in command("fleet", *fleet).stdout


def test_the_fleet_is_filtered_and_erased_by_device_and_driver(
    broker, sender, start_collector, tmp_path
):
    collector, folder = start_collector(broker.url), tmp_path / "fleet"
    trips = [trip_of("van-1", "Annika"), trip_of("bus-9", "Bo"), trip_of("van-1", "Bo")]
    sender.publish("edge-fer/bus-9/health", json.dumps(HEALTH))
    send(sender, [event for together in zip(*trips, strict=True) for event in together])
    wait_for(lambda: len(stored(folder)) == 21)
    place = ("--state-dir", folder)
    assert json_lines("events", *place, "--device", "van-1", "--driver-id", "Bo") == trips[2]
    assert command("events", *place).stdout.count(", on bus-9") == 7
    report = ("report", *place, "--out", tmp_path / "fleet.html")
    assert "2 trips" in command(*report, "--driver-id", "Bo").stdout
    assert "1 trip " in command(*report, "--device", "bus-9").stdout

    command("erase", *place, "--device", "bus-9")
    command("erase", *place, "--driver-id", "Annika")
    send(sender, [*trips[0], *trips[1], last := trip_of("van-3")[0]])
    wait_for(lambda: stored(folder) == [*trips[2], last])
    assert not re.search(b"Annika|bus-9", all_bytes(folder))
    assert "gap" not in collector.end()


def test_old_events_expire_by_their_own_vehicles_clock(tmp_path):
    unset = dated(one_minute(), "1970-01-02T00:00Z", "van-1", synced_from_s=None)
    old, new = (dated(one_minute(), f"{year}-01-02T00:00Z", "van-2") for year in (2020, 2027))
    with closing(FleetStore(tmp_path)) as store:
        made = unset + old[2:] + new
        store.add([Received(r, json.dumps(as_json(r))) for r in made], [], 0)
        store.expire(datetime(2026, 1, 1, tzinfo=timezone.utc))
    assert stored(tmp_path) == as_json(unset + new)
    assert [vehicle.gaps for vehicle in read_vehicles(tmp_path)] == [[], []]


def test_a_damaged_fleet_store_is_salvaged_and_keeps_its_session(
    broker, sender, start_collector, tmp_path
):
    collector, made, folder = start_collector(broker.url), trip_of("van"), tmp_path / "fleet"
    send(sender, made[:4])
    wait_for(lambda: len(stored(folder)) == 4)
    collector.end()
    send(sender, made)
    with (folder / "events.sqlite").open("r+b") as file:
        file.write(bytes(100))
    start_collector(broker.url)
    wait_for(lambda: stored(folder) == made)


def test_a_vehicle_and_a_collector_refuse_each_others_store(
    broker, start_collector, tmp_path, demo_video
):
    start_collector(broker.start().url).end()
    run = ("run", "--source", demo_video, "--state-dir")
    assert "collector's store" in refusal(*run, tmp_path / "fleet")
    command(*run, tmp_path / "van")
    assert "vehicle's store" in refusal(
        "collect", "--mqtt", broker.url, "--state-dir", tmp_path / "van"
    )


def test_collectors_that_share_a_subscription_divide_the_events(
    broker, sender, start_collector, tmp_path
):
    for name in "ab":
        start_collector(broker.url, "--share", "depot", folder=name)
    send(sender, as_json(records(40)))
    wait_for(lambda: len(stored(tmp_path / "a") + stored(tmp_path / "b")) == 40)
    assert 0 < len(stored(tmp_path / "a")) < 40


def test_the_shipped_mosquitto_settings_admit_each_vehicle_to_its_own_topics(
    broker, start_collector, start_service, tmp_path
):
    folder = broker.folder
    broker.make_certificates()
    (folder / "passwords").touch()
    (folder / "secret").write_text("hunter2")
    for user in ("collector", "van-1"):
        command("-b", folder / "passwords", user, "hunter2", start=[program("mosquitto_passwd")])
    broker.set_acl((REPO / "mosquitto/acl").read_text())
    broker.start_with(broker.shipped_settings())

    def login(user):
        files = f'password_file = "{folder}/secret"\nca_file = "{folder}/ca.crt"'
        return f'[mqtt]\nurl = "mqtts://localhost:{broker.port}"\nusername = "{user}"\n{files}\n'

    (tmp_path / "collector.toml").write_text(login("collector"))
    url = f"mqtts://localhost:{broker.port}"
    start_collector(url, "--config", tmp_path / "collector.toml")
    impostor = start_service("--source", "picamera", "--device", "van-2", settings=login("van-1"))
    assert "Not authorized" in impostor.process.stderr.readline()
    impostor.end()
    assert stored(tmp_path / "fleet") == []
    van = start_service("--source", "picamera", "--device", "van-1", settings=login("van-1"))
    record = van.next()
    wait_for(lambda: record in stored(tmp_path / "fleet"))


def test_the_documented_subscriber_loses_nothing_while_it_restarts(broker, sender):
    (code,) = re.findall("```python\n(.*?)```", (REPO / "docs/events.md").read_text(), re.DOTALL)
    arguments = [sys.executable, "-c", code.replace("1883", str(broker.port))]
    made = as_json(records(20))
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as first:
        try:
            wait_for(lambda: "edge-fer/+/events" in broker.log())
        finally:
            first.kill()
    send(sender, made)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as second:
        try:
            lines = [second.stdout.readline() for _ in made]
        finally:
            second.kill()
    assert [line.split()[0] for line in lines] == [event["id"] for event in made]
