import random
import time

import pytest

from tests.store.test_store import fill, stored
from tests.support import (
    assert_sound_trip,
    command,
    free_port,
    json_lines,
    program,
    wait_for,
)

QUICK_HEALTH = "mqtt.health_s = 0.2\n"


def test_a_replay_publishes_in_order_and_only_when_asked(broker, tmp_path, demo_video):
    subscriber = broker.start().subscribe()
    (tmp_path / "s.toml").write_text(f'mqtt.url = "{broker.url}"')
    run = ("run", "--source", demo_video, "--state-dir", tmp_path, "--config", tmp_path / "s.toml")
    command(*run)
    shown = json_lines(*run, "--mqtt", broker.url)
    wait_for(lambda: subscriber.payloads["availability"][-2:] == [b"online", b"offline"])
    assert subscriber.events() == shown
    assert len(subscriber.payloads["events"]) == len(shown)


def test_state_and_health_are_retained_and_a_kill_leaves_the_will(broker, start_service):
    broker.start()
    service = start_service("--source", "picamera", "--mqtt", broker.url, settings=QUICK_HEALTH)
    record = service.next(emotion="happiness")
    subscriber = broker.subscribe()
    wait_for(lambda: subscriber.last("state").get("emotion") == "happiness")
    assert subscriber.last("state").items() >= {"status": "watching", "alerts": []}.items()
    wait_for(lambda: subscriber.last("health").get("fps"))
    assert subscriber.last("health")["models"] == record["models"]
    service.end(kill=True)
    wait_for(lambda: subscriber.payloads["availability"][-2:] == [b"online", b"offline"])


def test_a_broker_that_refuses_by_acl_loses_nothing(broker, start_service, tmp_path):
    broker.set_acl("topic read #\ntopic readwrite edge-fer/+/health")
    subscriber = broker.start().subscribe()
    backlog = fill(tmp_path / "state", 300)
    service = start_service("--source", "picamera", "--mqtt", broker.url, settings=QUICK_HEALTH)
    wait_for(lambda: "refuses events" in (subscriber.last("health").get("broker_fault") or ""))
    assert subscriber.last("health")["backlog"] >= 300
    broker.set_acl("topic readwrite #")
    wait_for(lambda: subscriber.last("health")["backlog"] == 0)
    service.end()
    wait_for(lambda: subscriber.events() == backlog + service.records)
    assert subscriber.last("health")["events_set_aside"] == 0


def test_events_are_published_from_memory_when_the_disk_fails(broker, start_service, tmp_path):
    subscriber = broker.start().subscribe()
    (tmp_path / "state").write_text("a file, where the folder should be")
    service = start_service("--source", "picamera", "--mqtt", broker.url, settings=QUICK_HEALTH)
    record = service.next(emotion="happiness")
    wait_for(lambda: record in subscriber.events() and subscriber.last("health").get("store_fault"))


def survive_kills(kills, broker, start_service, tmp_path, demo_video):
    rng, shown = random.Random(0), []
    subscriber = broker.start().subscribe()
    flags = ("--source", demo_video, "--mqtt", broker.url)
    broker_is_up = True
    for _ in range(kills):
        service = start_service(*flags)
        if rng.random() < 0.8:
            service.next()
        time.sleep(rng.uniform(0, 0.15))
        if rng.random() < 0.3:
            (broker.stop if broker_is_up else broker.start)()
            broker_is_up = not broker_is_up
        service.end(kill=True)
        shown += service.records
    if not broker_is_up:
        broker.start()
    assert start_service(*flags).process.wait(30) == 0
    kept = stored(tmp_path / "state")
    assert len(shown) > kills / 2
    assert all(record in kept for record in shown)
    wait_for(lambda: len(subscriber.events()) >= len(kept))
    assert subscriber.events() == kept
    for trip in {record["trip"] for record in kept}:
        assert_sound_trip([record for record in kept if record["trip"] == trip])
    return len(shown), len(kept)


def test_kills_and_broker_restarts_lose_nothing(broker, start_service, tmp_path, demo_video):
    survive_kills(12, broker, start_service, tmp_path, demo_video)


@pytest.fixture
def secure(broker):
    """A second listener that wants TLS, a client certificate and a password."""
    folder, port = broker.folder, free_port()
    make = [
        program("openssl"),
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "group:P-256",
        "-nodes",
    ]
    for name in ("ca", "other-ca", "server", "client"):
        signed = ("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1")
        signed += ("-addext", "basicConstraints=CA:FALSE")
        usage = ("-addext", "keyUsage=keyCertSign") if name.endswith("ca") else signed
        files = ("-out", f"{name}.pem", "-keyout", f"{name}.key")
        command("-subj", f"/CN={name}", *files, *usage, start=make, cwd=folder)
    command("-b", "-c", "users", "van", "hunter2", start=[program("mosquitto_passwd")], cwd=folder)
    (folder / "right").write_text("hunter2\n")
    (folder / "wrong").write_text("hunter3\n")
    broker.start(
        f"listener {port} 127.0.0.1\ncafile {folder}/ca.pem\ncertfile {folder}/server.pem\n"
        f"keyfile {folder}/server.key\nrequire_certificate true\npassword_file {folder}/users"
    )

    def settings(host="127.0.0.1", ca="ca", password="right"):
        return (
            f'[mqtt]\nurl = "mqtts://{host}:{port}"\nusername = "van"\n'
            f'password_file = "{folder}/{password}"\nca_file = "{folder}/{ca}.pem"\n'
            f'cert_file = "{folder}/client.pem"\nkey_file = "{folder}/client.key"\n'
        )

    return settings


def test_tls_with_a_private_ca_a_certificate_and_a_password(broker, secure, start_service):
    subscriber = broker.subscribe()
    record = start_service("--source", "picamera", settings=secure()).next()
    wait_for(lambda: record in subscriber.events())


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"ca": "other-ca"}, "verify failed"),
        ({"host": "localhost"}, "mismatch"),
        ({"password": "wrong"}, "refused the login"),
    ],
)
def test_a_wrong_broker_or_login_gets_nothing_and_is_explained(
    broker, secure, start_service, tmp_path, mistake, cause
):
    subscriber = broker.subscribe()
    service = start_service("--source", "picamera", settings=secure(**mistake))
    service.next(emotion="happiness")
    complaints = (
        service.end() + command("doctor", "--config", tmp_path / "settings.toml", ok=False).stdout
    )
    assert complaints.count(cause) == 2
    assert "hunter" not in complaints
    assert not subscriber.payloads["events"]
