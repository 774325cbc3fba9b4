"""Discovery on real Mosquitto, read by the rules of Home Assistant's MQTT integration."""

import json
import re
from typing import get_args

import jinja2
import pytest

from edge_fer.events.kinds import Alert
from edge_fer.outputs.mqtt.home_assistant import discovery_messages
from tests.support import wait_for

SETTINGS = "mqtt.home_assistant = true\nmqtt.health_s = 0.2\n"
TOPIC = re.compile("homeassistant/(sensor|binary_sensor)/[a-zA-Z0-9_-]+/([a-zA-Z0-9_-]+)/config")
COUNT = len(discovery_messages("van", ["neutral"]))


def shown(config, payload):
    """An entity's state after a message on its topic."""
    template = jinja2.Template(config["value_template"], undefined=jinja2.StrictUndefined)
    value = template.render(value_json=json.loads(payload)).strip()
    assert value in ([*config["options"], "None"] if "options" in config else ["ON", "OFF"])
    return value


def test_one_device_has_status_expression_each_alert_and_health(broker, start_service):
    early = broker.start().subscribe("#")
    name = 'Zoë\'s van {{ 1 }} "2"'
    flags = ("--source", "picamera", "--mqtt", broker.url, "--device", name)
    service = start_service(*flags, settings=SETTINGS)
    service.next(emotion="happiness")
    wait_for(lambda: early.last("state").get("emotion") and early.last("health"))
    late = broker.subscribe("#")  # It gets only what was retained.
    wait_for(lambda: len(late.payloads["config"]) == COUNT and len(late.payloads) == 4)
    latest = {message.topic: message.payload for message in late.messages[:]}
    configs = {}
    for topic in filter(lambda topic: topic.startswith("homeassistant"), latest):
        component, entity = TOPIC.fullmatch(topic).groups()
        configs[entity] = config = json.loads(latest[topic])
        assert latest[config["availability_topic"]] == b"online"
        assert config["device"]["name"] == name
        if component == "sensor":
            assert (config["device_class"], bool(config["options"])) == ("enum", True)
            assert not {"unit_of_measurement", "state_class"} & config.keys()
        for message in early.messages[:]:  # every state that it has been in
            if message.topic == config["state_topic"]:
                shown(config, message.payload)
    assert len({config["unique_id"] for config in configs.values()}) == COUNT
    assert len({tuple(config["device"]["identifiers"]) for config in configs.values()}) == 1
    states = {entity: shown(c, latest[c["state_topic"]]) for entity, c in configs.items()}
    assert (states["status"], states["expression"]) == ("watching", "happiness")
    assert {states[entity] for entity in (*get_args(Alert), "health")} == {"OFF"}

    asleep = json.dumps(late.last("state") | {"alerts": ["microsleep"], "emotion": "unknown"})
    values = [shown(configs[entity], asleep) for entity in ("microsleep", "sleep", "expression")]
    assert values == ["ON", "OFF", "None"]

    late.client.publish("homeassistant/status", "online")
    wait_for(lambda: len(late.payloads["config"]) == 2 * COUNT)


def test_a_failing_output_turns_the_health_entity_on_at_once(broker, start_service, tmp_path):
    subscriber = broker.start().subscribe("#")
    settings = 'mqtt.home_assistant = true\ndriver_id_file = "badge"'
    start_service("--source", "picamera", "--mqtt", broker.url, settings=settings)
    wait_for(lambda: subscriber.last("health"))
    (config,) = (c for c in map(json.loads, subscriber.payloads["config"]) if c["name"] == "Health")
    (tmp_path / "badge").mkdir()
    wait_for(lambda: shown(config, subscriber.payloads["health"][-1]) == "ON")


@pytest.mark.parametrize(("settings", "count"), [("", 0), (SETTINGS, COUNT)])
def test_discovery_is_off_unless_set_and_drops_the_expression_with_emotion(
    broker, start_service, settings, count
):
    subscriber = broker.start().subscribe("#")
    start_service("--source", "picamera", "--mqtt", broker.url, "--no-emotion", settings=settings)
    wait_for(lambda: subscriber.last("state"))
    assert len(subscriber.payloads["config"]) == count
    assert all(m.payload == b"" for m in subscriber.messages if "/expression/" in m.topic)


def test_a_broker_that_refuses_discovery_says_so_and_still_gets_events(broker, start_service):
    broker.set_acl("topic readwrite edge-fer/#")
    subscriber = broker.start().subscribe()
    record = start_service("--source", "picamera", "--mqtt", broker.url, settings=SETTINGS).next()
    wait_for(lambda: "homeassistant/#" in (subscriber.last("health").get("broker_fault") or ""))
    wait_for(lambda: record in subscriber.events())


def test_names_that_differ_only_in_odd_characters_stay_apart():
    topics = [set(discovery_messages(name, [])) for name in ("van 1", "van.1", "van_1")]
    assert len(set.union(*topics)) == 3 * COUNT
