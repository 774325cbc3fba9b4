"""Home Assistant's MQTT discovery: one device, whose entities read our retained topics."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, get_args

import msgspec

from edge_fer import __version__
from edge_fer.events.kinds import Alert, Limit, Status
from edge_fer.outputs.mqtt.broker import topic_of

PREFIX = "homeassistant"
STATUS_TOPIC = f"{PREFIX}/status"  # Home Assistant says `online` here when it starts.


def _node_id(device: str) -> str:
    """Ids allow few characters. The hash keeps apart names that differ only in the others."""
    plain = re.sub("[^a-zA-Z0-9_-]", "_", device)
    if plain != device:
        plain += "_" + hashlib.sha256(device.encode()).hexdigest()[:8]
    return f"edge-fer_{plain}"


def _one_of(options: Sequence[str], value: str) -> dict[str, Any]:
    return {"device_class": "enum", "options": options, "value_template": f"{{{{ {value} }}}}"}


def _problem_if(condition: str) -> dict[str, Any]:
    template = f"{{{{ 'ON' if {condition} else 'OFF' }}}}"
    return {"device_class": "problem", "value_template": template}


def discovery_messages(device: str, labels: Sequence[str]) -> dict[str, bytes]:
    """The payloads to retain, by topic. With no `labels`, the expression entity is removed."""
    node, health_topic = _node_id(device), topic_of(device, "health")
    # Home Assistant shows the text None as "unknown".
    expression = "None if value_json.emotion == 'unknown' else value_json.emotion"
    entities = {
        ("sensor", "status"): _one_of(get_args(Status), "value_json.status"),
        ("sensor", "expression"): _one_of(labels, expression) if labels else None,
        **{
            ("binary_sensor", name): _problem_if(f"'{name}' in value_json.{field}")
            for field, names in (("alerts", Alert), ("limits", Limit))
            for name in get_args(names)
        },
        ("binary_sensor", "health"): {
            **_problem_if("value_json.faults"),
            "state_topic": health_topic,
            "json_attributes_topic": health_topic,
            "entity_category": "diagnostic",
        },
    }
    messages = {}
    for (component, name), particulars in entities.items():
        common = {
            "name": name.replace("_", " ").capitalize(),
            "unique_id": f"{node}_{name}",
            "state_topic": topic_of(device, "state"),
            "availability_topic": topic_of(device, "availability"),
            "device": {
                "identifiers": [node],
                "name": device,
                "model": "edge-fer",
                "sw_version": __version__,
            },
        }
        payload = msgspec.json.encode(common | particulars) if particulars else b""
        messages[f"{PREFIX}/{component}/{node}/{name}/config"] = payload
    return messages
