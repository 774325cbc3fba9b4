"""Checks what vehicles send. Whatever passes can be read by `events` and `report`."""

import re
from typing import NamedTuple

import msgspec

from edge_fer.events.health import Health
from edge_fer.events.record import UNREADABLE, YEARS, Record, decode_record, moment_of
from edge_fer.outputs.mqtt.broker import topic_of

MAX_BYTES = 100_000  # The largest event that the settings allow has about 35,000.
_TOPIC = re.compile(topic_of("([^/]+)", "(events|health)"))


class MalformedError(Exception):
    """A message is not a valid event or health message."""


class Received(NamedTuple):
    """An event that has arrived from a vehicle."""

    record: Record
    text: str  # one line of JSON, with any fields that this release does not know


def parse_message(topic: str, payload: bytes) -> Received | Health:
    """Decodes and checks a message.

    The vehicle is taken from the topic, which the broker checks.
    """
    if (levels := _TOPIC.fullmatch(topic)) is None:
        raise MalformedError("its topic is not a vehicle's events or health topic")
    device, kind = levels.groups()
    if len(payload) > MAX_BYTES:
        raise MalformedError(f"it is too large, at {len(payload)} bytes")
    try:
        return _event(device, payload.decode()) if kind == "events" else _health(device, payload)
    except UNREADABLE as error:
        raise MalformedError(str(error)) from None


def _event(device: str, text: str) -> Received:
    record = decode_record(text)
    if not record.id:
        raise MalformedError("its id is empty")
    if record.device != device:  # as from a vehicle that was renamed while events waited
        fields = msgspec.json.decode(text) | {"device": device, "logged_as": record.device}
        return _event(device, msgspec.json.encode(fields).decode())
    if "\n" in text or "\r" in text:
        text = msgspec.json.format(text, indent=-1)
    return Received(record, text)


def _health(device: str, payload: bytes) -> Health:
    health = msgspec.json.decode(payload, type=Health)
    if moment_of(health.time).year not in YEARS:
        raise MalformedError("its time is out of range")
    return msgspec.structs.replace(health, device=device)
