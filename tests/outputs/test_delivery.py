"""Delivery cannot jam or misdirect: on Mosquitto where it can show a fault, else on a stand-in."""

import json
import signal
import time
from contextlib import closing

import pytest

from edge_fer.events.kinds import EmotionEvent
from edge_fer.outputs.mqtt import backlog, connection, publisher, repeats
from edge_fer.outputs.mqtt.broker import Broker, MqttSettings
from edge_fer.service.trip import Trip
from edge_fer.store.outbox import Outbox
from tests.fakes.strict_broker import HANG_UP, IGNORE, StrictBroker
from tests.store.test_store import STATUS, as_json, execute, fill, stored
from tests.support import command, free_port, json_lines, values, wait_for


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(backlog, "FIRST_PAUSE_S", 0.004)
    monkeypatch.setattr(backlog, "_LONGEST_PAUSE_S", 0.1)
    monkeypatch.setattr(publisher, "FIRST_RETRY_S", 0.02)
    monkeypatch.setattr(publisher, "_LAST_RETRY_S", 0.1)
    monkeypatch.setattr(publisher, "STEADY_S", 1.0)


@pytest.fixture
def strict():
    with closing(StrictBroker()) as started:
        yield started


@pytest.fixture
def publish(tmp_path):
    """Starts a publisher on a store, and returns both."""
    started = []

    def start(url, folder=tmp_path, **settings):
        outbox = Outbox(folder, 128, may_use_memory=False)
        address = Broker(MqttSettings(url=url, **settings))
        started.append((publisher.Publisher(address, "van", "van", outbox), outbox))
        return started[-1]

    yield start
    for output, outbox in started:
        output.close()
        outbox.close()


def first_arrivals(events):
    return list(dict.fromkeys(event["seq"] for event in events[:]))


def fill_with_large(folder, count, large):
    """The events whose `seq` is in `large` have over 2,000 bytes."""
    trip = Trip("van", "models", replay=False)
    with closing(Outbox(folder, 128, may_use_memory=False)) as outbox:
        drivers = ("x" * 2000 if seq in large else None for seq in range(1, count + 1))
        outbox.append([trip.record(STATUS, driver) for driver in drivers], publish=True)
    return [seq for seq in range(1, count + 1) if seq not in large]


@pytest.mark.parametrize("receive_maximum", [1, 10])
def test_the_receive_maximum_and_no_retain_are_obeyed(strict, publish, tmp_path, receive_maximum):
    strict.receive_maximum, strict.can_retain = receive_maximum, False
    made = fill(tmp_path, 300)
    output, _ = publish(strict.url)
    wait_for(lambda: len(strict.events) == 300 or strict.violations)
    assert (strict.events, strict.violations, output.limits) == (made, [], ("no_retain",))


@pytest.mark.parametrize(
    ("setting", "limit"), [("retain_available false", "no_retain"), ("max_qos 0", "qos_0")]
)
def test_mosquitto_without_retain_or_qos_gets_everything(broker, publish, tmp_path, setting, limit):
    subscriber, made = broker.start(setting).subscribe(), fill(tmp_path, 20)
    output, _ = publish(broker.url)
    wait_for(lambda: subscriber.events() == made)
    assert output.limits == (limit,)


@pytest.mark.parametrize(
    ("setting", "large"),
    [
        ("max_packet_size 1000", {1, 5, 6, 7}),
        ("message_size_limit 1000", {1, 5, 6}),
        ("max_packet_size 1000", set(range(3, 58))),
    ],
)
def test_events_that_are_too_large_are_set_aside(broker, publish, tmp_path, setting, large):
    subscriber, small = broker.start(setting).subscribe(), fill_with_large(tmp_path, 60, large)
    output, outbox = publish(broker.url)
    wait_for(lambda: outbox.backlog() == 0 and len(subscriber.events()) == len(small))
    assert sorted(first_arrivals(subscriber.events())) == small
    assert len(large) > 8 or first_arrivals(subscriber.events()) == small
    assert (outbox.events_set_aside, len(stored(tmp_path))) == (len(large), 60)
    wait_for(lambda: output.fault is None, 30)


@pytest.mark.parametrize("answer", [0x80, 0x87, 0x97, 0x99, HANG_UP, IGNORE])
def test_refused_events_are_set_aside_and_counted(strict, publish, tmp_path, monkeypatch, answer):
    monkeypatch.setattr(connection, "ANSWER_S", 0.15 if answer == IGNORE else 20)
    strict.judge = lambda event: answer if event["seq"] in (1, 4) else 0
    fill(tmp_path, 10)
    _, outbox = publish(strict.url)
    wait_for(lambda: outbox.backlog() == 0)
    assert first_arrivals(strict.events) == [2, 3, 5, 6, 7, 8, 9, 10]
    outbox.close()
    with closing(Outbox(tmp_path, 128, may_use_memory=False)) as reopened:
        assert (reopened.events_set_aside, reopened.backlog()) == (2, 0)


@pytest.mark.parametrize("damage", ["'{\"schema\":1,'", "x'fffe00'", "''", "'[]'"])
def test_an_unreadable_event_is_set_aside_unsent(strict, publish, tmp_path, damage):
    fill(tmp_path, 3)
    execute(tmp_path, f"UPDATE events SET record = CAST({damage} AS TEXT) WHERE position = 2")
    _, outbox = publish(strict.url)
    wait_for(lambda: outbox.backlog() == 0)
    assert (first_arrivals(strict.events), outbox.events_set_aside) == ([1, 3], 1)


def test_a_passing_refusal_keeps_the_order(strict, publish, tmp_path):
    refusals = {seq: [0x97] * count for seq, count in ((5, 1), (6, 4), (30, 2))}
    strict.judge = lambda event: (refusals.get(event["seq"]) or [0]).pop()
    made = fill(tmp_path, 40)
    publish(strict.url)
    wait_for(lambda: len(strict.events) == 40)
    assert strict.events == made


@pytest.mark.parametrize("count", [5, 6, 9])
def test_a_refusal_of_everything_that_ends_at_any_try_keeps_the_order(
    strict, publish, tmp_path, count
):
    strict.judge = lambda event: 0x97 * (3 < strict.tries <= 3 + count)
    fill(tmp_path, 20)
    _, outbox = publish(strict.url)
    wait_for(lambda: outbox.backlog() == 0)
    assert first_arrivals(strict.events) == list(range(1, 21))


@pytest.mark.parametrize(("code", "words"), [(0x87, "Not authorized"), (0x97, "Quota exceeded")])
def test_a_refusal_of_everything_loses_nothing(strict, publish, tmp_path, code, words):
    opening = []  # It opens just as the oldest comes, since one tried in its place would pass it.

    def judge(event):
        opening.extend([True] * (strict.tries > 60 and event["seq"] == 1))
        return 0 if opening else code

    strict.judge, made = judge, fill(tmp_path, 50)
    output, outbox = publish(strict.url)
    fault = wait_for(lambda: output.fault)
    assert words in fault
    assert ("let this device write" in fault) == (code == 0x87)
    wait_for(lambda: outbox.backlog() == 0 and output.fault is None)
    assert (strict.events, outbox.events_set_aside) == (made, 0)


def drain_to_a_slow_subscriber(count, broker, publish, folder):
    subscriber, arrived = broker.start("max_queued_messages 1000").subscribe(), []
    subscriber.client.on_message = lambda _, __, m: (arrived.append(m.topic), time.sleep(0.001))
    fill(folder, count)
    began_s = time.monotonic()
    publish(broker.url, folder)
    wait_for(lambda: arrived.count("edge-fer/van/events") == count, 20 + count / 200)
    rate = count / (time.monotonic() - began_s)
    assert rate < 1.05 * publisher.EVENTS_PER_S
    return rate


def test_the_drain_is_paced_for_a_slow_subscriber(broker, publish, tmp_path):
    drain_to_a_slow_subscriber(1500, broker, publish, tmp_path)


def emotional_state():
    trip = Trip("van", "models", replay=False)
    for event in (STATUS, EmotionEvent(2, 2, "anger", None, 1.0, {})):
        trip.record(event)
    return trip.state.summary()


@pytest.mark.parametrize("answer", [1, HANG_UP])
def test_an_mqtt_3_1_1_broker_gets_everything_and_retains_no_state(
    strict, publish, tmp_path, answer
):
    strict.on_v5, made = answer, fill(tmp_path, 20)
    output, _ = publish(strict.url)
    output.handle(emotional_state())
    wait_for(lambda: strict.events == made and len(strict.others) >= 2)
    assert set(strict.others) == {("availability", True), ("state", False)}
    assert (output.limits, output.fault) == (("mqtt_3.1.1",), None)


def test_the_retained_state_lasts_while_its_vehicle_does_and_no_longer(broker, publish):
    output, _ = publish(broker.start().url, health_s=0.3)
    output.handle(emotional_state())
    early = broker.subscribe()

    def retained_state():
        late = broker.subscribe()
        late.client.publish("edge-fer/van/end", qos=1)  # It comes after all that was retained.
        wait_for(lambda: late.payloads["end"])
        return [json.loads(m.payload) for m in late.messages if m.retain and "state" in m.topic]

    wait_for(lambda: len(early.payloads["state"]) > 8)  # longer than one message's expiry
    assert values(retained_state(), "emotion") == ["anger"]
    output.close()
    wait_for(lambda: time.sleep(0.5) or not retained_state())


@pytest.mark.parametrize(
    ("code", "words"),
    [(0x88, "Server unavailable"), (0x85, "mqtt.client_id"), (0x8A, "Banned"), (0x97, "Quota")],
)
def test_a_refused_connection_is_named_until_it_is_over(strict, publish, code, words):
    strict.connack = code
    output, _ = publish(strict.url)
    fault = wait_for(lambda: output.fault)
    assert words in fault
    assert "password" not in fault
    strict.connack = 0
    wait_for(lambda: output.connected and output.fault is None)


def test_repeated_disconnections_give_the_brokers_reason(strict, publish):
    output, _ = publish(strict.url)
    for _ in range(6):
        strict.goodbye = 0x96
        wait_for(lambda: strict.goodbye is None)
    assert "Message rate too high" in wait_for(lambda: output.fault)
    wait_for(lambda: output.fault is None)


def test_two_clients_with_one_id_report_the_loop(broker, publish, tmp_path):
    broker.start()
    twins = [publish(broker.url, tmp_path / name)[0] for name in "ab"]
    wait_for(lambda: "another client has the id van" in (twins[0].fault or ""))


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_silent_broker_is_a_fault_until_it_answers(broker, publish, monkeypatch, from_the_start):
    assert max(2 * connection.KEEPALIVE_S + 2, connection.ANSWER_S, 2 * connection.CONNECT_S) < 30
    monkeypatch.setattr(connection, "KEEPALIVE_S", 1)
    monkeypatch.setattr(connection, "CONNECT_S", 0.5)
    subscriber = broker.start().subscribe()
    if from_the_start:
        broker.send(signal.SIGSTOP)
    output, _ = publish(broker.url)
    if not from_the_start:
        wait_for(lambda: subscriber.payloads["availability"])
        broker.send(signal.SIGSTOP)
    wait_for(lambda: "does not answer" in (output.fault or ""))
    broker.send(signal.SIGCONT)
    wait_for(lambda: output.connected and output.fault is None)


def test_what_a_broker_took_just_before_it_died_is_repeated(strict, publish, tmp_path, monkeypatch):
    made = fill(tmp_path, 5)
    output, outbox = publish(strict.url)
    wait_for(lambda: len(strict.events) == 5 and outbox.backlog() == 0)
    strict.goodbye = 0x8B
    wait_for(lambda: strict.events == made * 2)
    outbox.close()  # as in a power cut: the publisher says no goodbye
    monkeypatch.setattr(repeats, "SAVED_AFTER_S", -1.0)
    output.close()
    output, outbox = publish(strict.url)
    wait_for(lambda: strict.events == made * 3)
    output.close()
    outbox.close()
    output, outbox = publish(strict.url)
    assert not output._repeats.any_due


def test_a_replay_leaves_a_cameras_backlog_and_the_camera_a_replays(
    broker, start_service, tmp_path, demo_video
):
    state, subscriber = tmp_path / "state", broker.start().subscribe()
    cameras = fill(state, 50)
    replay = ("run", "--source", demo_video, "--state-dir", state)
    earlier = fill(state, 5, trip=Trip("van", "models", replay=True))
    shown = json_lines(*replay, "--mqtt", broker.url)
    wait_for(lambda: subscriber.events() == earlier + shown)
    left = fill(state, 5, trip=Trip("van", "models", replay=True))
    start_service("--source", "picamera", "--mqtt", broker.url, settings="mqtt.health_s = 0.2")
    wait_for(lambda: subscriber.last("health").items() >= {"backlog": 0, "replay": False}.items())
    arrived = subscriber.events()[len(earlier + shown) :]
    assert arrived[:50] == cameras
    assert not any(event in arrived for event in left)


def test_a_replays_size_cap_spares_a_cameras_backlog(tmp_path):
    cameras, trip = fill(tmp_path, 600), Trip("van", "models", replay=True)
    with closing(Outbox(tmp_path, 0.1, may_use_memory=False, replay=True)) as outbox:
        outbox.append([trip.record(STATUS)], publish=True)
    assert stored(tmp_path)[:600] == as_json(cameras)


def test_a_replay_with_a_cameras_settings_leaves_its_connection_and_retained_topics(
    broker, start_service, tmp_path, demo_video
):
    settings = f'device = "van"\n[mqtt]\nurl = "{broker.start().url}"\nclient_id = "thing-7"'
    watcher = broker.subscribe()
    start_service("--source", "picamera", settings=settings).next(emotion="happiness")
    wait_for(lambda: watcher.last("health"))
    flags = ("--config", tmp_path / "settings.toml", "--state-dir", tmp_path / "other")
    command("run", "--source", demo_video, "--mqtt", broker.url, *flags)
    late = broker.subscribe()
    wait_for(lambda: len([m for m in late.messages if m.retain]) == 3)
    retained = {m.topic.split("/")[-1]: m.payload for m in late.messages if m.retain}
    assert retained.pop("availability") == b"online"
    assert [json.loads(text)["replay"] for text in retained.values()] == [False, False]
    assert broker.log().count(" as thing-7 ") == 1


def test_mosquittos_own_recipe_for_a_ca_works_with_the_name_verified(broker, publish, tmp_path):
    port, made = free_port(), fill(tmp_path, 1)
    broker.make_certificates()
    files = f"certfile {broker.folder}/server.crt\nkeyfile {broker.folder}/server.key"
    subscriber = broker.start(
        f"listener {port} 127.0.0.1\nallow_anonymous true\n{files}"
    ).subscribe()
    ca_file = broker.folder / "ca.crt"
    wrong_name, _ = publish(f"mqtts://127.0.0.1:{port}", tmp_path / "other", ca_file=ca_file)
    publish(f"mqtts://localhost:{port}", ca_file=ca_file)
    wait_for(lambda: subscriber.events() == made)
    assert "mismatch" in wait_for(lambda: wrong_name.fault)
