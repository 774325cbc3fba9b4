"""Publishes the outbox over MQTT: in order, at least once, and as sent only when accepted."""

import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from edge_fer.events.health import Health
from edge_fer.events.record import Record
from edge_fer.events.state import State
from edge_fer.outputs import home_assistant
from edge_fer.outputs.broker import Broker, topic_of
from edge_fer.outputs.output import Output
from edge_fer.store.outbox import Outbox

log = logging.getLogger(__name__)

# The backlog stays in SQLite: paho is handed this many events at a time.
_WINDOW = 100
_KEEPALIVE_S = 60
_FIRST_RETRY_S, _LAST_RETRY_S = 1, 30
# This many connections within this time mean that another client has our id.
_RECONNECT_LOOP_COUNT, _RECONNECT_LOOP_S = 5, 60.0
_GOODBYE_S = 0.3
_HEALTH_JITTER_S = 0.05  # Health that arrives this much early is sent, and not skipped.


class Publisher(Output[Record | State | Health]):
    """The MQTT output. It reads events from the outbox, so a record only wakes it.

    paho's callbacks run on paho's thread, and only queue a call that `poll` then makes.
    """

    name = "broker"
    accepts = (Record, State, Health)

    def __init__(
        self,
        broker: Broker,
        device: str,
        client_id: str,
        outbox: Outbox,
        discovery: Mapping[str, bytes] | None = None,
    ) -> None:
        """`discovery` holds Home Assistant's retained messages, by topic."""
        super().__init__()
        self._broker = broker
        self._device = device
        self._outbox = outbox
        self._discovery = discovery or {}
        self._callbacks: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        # Positions in the store by message id, oldest first. paho resends these on reconnecting.
        self._in_flight: dict[int, int] = {}
        self._acknowledgements: dict[int, Any] = {}
        self._published_through = 0
        self._window = 1
        self._retry_s: float = _FIRST_RETRY_S
        self._resume_s = 0.0
        # By topic. Each has at most one message in flight, so that none pile up on a bad link.
        self._availability_topic = topic_of(device, "availability")
        self._retained = {self._availability_topic: b"online", **self._discovery}
        self._retained_sent: dict[str, bytes] = {}
        self._retained_in_flight: dict[int, str] = {}
        self._health: Health | None = None
        self._health_due_s = 0.0
        self._connections_s: deque[float] = deque(maxlen=_RECONNECT_LOOP_COUNT)
        self.connected = False

        self._client = client = broker.client(client_id)
        client.will_set(self._availability_topic, "offline", qos=1, retain=True)
        client.reconnect_delay_set(_FIRST_RETRY_S, _LAST_RETRY_S)
        defer = self._defer
        client.on_connect = lambda _, __, ___, reason, ____: defer(self._on_connect, reason)
        client.on_connect_fail = lambda *_: defer(self._on_unreachable, str(sys.exc_info()[1]))
        client.on_disconnect = lambda *_: defer(self._on_disconnect)
        client.on_publish = lambda _, __, mid, reason, ___: defer(self._on_puback, mid, reason)
        client.on_message = lambda _, __, message: defer(self._on_home_assistant, message.payload)
        client.connect_async(broker.host, broker.port, _KEEPALIVE_S)
        client.loop_start()

    def handle(self, message: Record | State | Health) -> None:
        if isinstance(message, State):
            self._retained[topic_of(self._device, "state")] = msgspec.json.encode(message)
        elif isinstance(message, Health):
            if self._health is not None and self._health.faults.keys() != message.faults.keys():
                self._health_due_s = 0.0
            self._health = message
            if time.monotonic() >= self._health_due_s:
                self._publish_health()

    def poll(self) -> float | None:
        while self._callbacks:
            callback, arguments = self._callbacks.popleft()
            callback(*arguments)
        if not self.connected:
            return None
        for topic, payload in self._retained.items():
            changed = self._retained_sent.get(topic) != payload
            if changed and topic not in self._retained_in_flight.values():
                self._retained_in_flight[self._retain(topic, payload).mid] = topic
                self._retained_sent[topic] = payload
        if (pause_s := self._resume_s - time.monotonic()) > 0:
            return pause_s
        room = self._window - len(self._in_flight)
        if room > self._window // 2:
            for position, record in self._outbox.waiting(self._published_through, room):
                message = self._client.publish(topic_of(self._device, "events"), record, qos=1)
                self._in_flight[message.mid] = self._published_through = position
        return None

    @property
    def busy(self) -> bool:
        return self._retained != self._retained_sent or self._outbox.has_waiting

    def close(self) -> None:
        if self._health is not None and self._health.backlog:
            log.warning("%d events wait in the store for the broker", self._health.backlog)
        self._publish_health()
        if self.connected:
            # A clean disconnection sends no will, so say `offline` first.
            offline = self._retain(self._availability_topic, b"offline")
            if offline.rc == 0:
                offline.wait_for_publish(_GOODBYE_S)
            if offline.rc or not offline.is_published():
                return  # The broker will send the will instead.
        # No `loop_stop`: it would wait for a connection attempt. The thread ends by itself.
        self._client.disconnect()

    def _defer(self, callback: Callable[..., None], *arguments: Any) -> None:
        self._callbacks.append((callback, arguments))
        self.wakeup.set()

    def _retain(self, topic: str, payload: bytes) -> Any:
        return self._client.publish(topic, payload, qos=1, retain=True)

    def _publish_health(self) -> None:
        if self.connected and self._health is not None:
            self._health_due_s = time.monotonic() + self._broker.health_s - _HEALTH_JITTER_S
            # Repeat `online` too: a replay under this device's name ends by retaining `offline`.
            self._retained_sent.pop(self._availability_topic, None)
            payload = msgspec.json.encode(self._health)
            self._client.publish(topic_of(self._device, "health"), payload, retain=True)

    def _on_connect(self, reason: Any) -> None:
        if reason.is_failure:
            self._report(f"refused the login ({reason}); check mqtt.username and the password")
            return
        self.connected, self._retained_sent, self._window = True, {}, 1
        if self._discovery:
            self._client.subscribe(home_assistant.STATUS_TOPIC)
        times_s = self._connections_s
        times_s.append(time.monotonic())
        if len(times_s) == _RECONNECT_LOOP_COUNT and times_s[-1] - times_s[0] < _RECONNECT_LOOP_S:
            self._report("keeps dropping us; check that no other vehicle has this device name")
        else:
            self.fault = None

    def _on_unreachable(self, cause: str) -> None:
        self._report(f"cannot be reached ({cause}); events wait in the store")

    def _on_disconnect(self) -> None:
        self.connected = False

    def _on_home_assistant(self, status: bytes) -> None:
        if status == b"online":
            for topic in self._discovery:
                self._retained_sent.pop(topic, None)

    def _on_puback(self, mid: int, reason: Any) -> None:
        topic = self._retained_in_flight.pop(mid, None)
        if topic in self._discovery and reason.is_failure:
            self._report(
                f"refuses Home Assistant's discovery ({reason}); let this device write to "
                f"{home_assistant.PREFIX}/#"
            )
        if mid in self._in_flight:
            self._acknowledgements[mid] = reason
        while (oldest := next(iter(self._in_flight), None)) in self._acknowledgements:
            position, reason = self._in_flight.pop(oldest), self._acknowledgements.pop(oldest)
            if reason.is_failure:
                self._retry_later(reason)
                return
            self._outbox.mark_sent(position)
            if self._resume_s:
                self.fault, self._resume_s = None, 0.0
            self._window, self._retry_s = _WINDOW, _FIRST_RETRY_S

    def _retry_later(self, reason: Any) -> None:
        """Starts again from the refused event, one at a time so that none overtakes it."""
        topics = topic_of(self._device, "#")
        self._report(f"refuses events ({reason}); let this device write to {topics}")
        self._in_flight.clear()
        self._acknowledgements.clear()
        self._published_through, self._window = 0, 1
        self._resume_s = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)

    def _report(self, fault: str) -> None:
        self.fault = f"the broker {self._broker} {fault}"
