"""Publishes the outbox over MQTT: in order, at least once, and as sent only when accepted."""

import logging
import math
import random
import socket
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from edge_fer.events.health import Health
from edge_fer.events.record import Record, readable_record
from edge_fer.events.state import State
from edge_fer.outputs.mqtt import home_assistant
from edge_fer.outputs.mqtt.backlog import Backlog
from edge_fer.outputs.mqtt.broker import Broker, BrokerError, Refusal, topic_of
from edge_fer.outputs.mqtt.connection import Connection, Will, connect
from edge_fer.outputs.mqtt.repeats import Repeats
from edge_fer.outputs.output import Output
from edge_fer.store.outbox import Outbox

log = logging.getLogger(__name__)

# A broker drops what a slow subscriber cannot take: Mosquitto, past a queue of 1,000.
EVENTS_PER_S = 500
FIRST_RETRY_S, _LAST_RETRY_S = 1.0, 30.0
# This many lost connections within this time are a fault, until one connection has lasted.
_LOOP_COUNT, _LOOP_S, STEADY_S = 4, 60.0, 5.0
_REFRESH_S = 60.0  # The state is sent at least this often, and expires after three such times.
REFUSED_TOPIC_S = 15.0
_GOODBYE_S = 0.4
_HEALTH_JITTER_S = 0.05  # Health that arrives this much early is sent, and not skipped.


class Publisher(Output[Record | State | Health]):
    """The MQTT output. It reads events from the outbox, so a record only wakes it.

    A thread of its own holds the connection. It sends one message at a time, since with more in
    flight a later event would overtake one that the broker refuses in passing.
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
        self._broker, self._client_id = broker, client_id
        self._events, self._state, self._availability, self._health_topic = (
            topic_of(device, name) for name in ("events", "state", "availability", "health")
        )
        self._retain = not outbox.replay  # What is retained under this name is the camera's.
        self._outbox, self._backlog, self._repeats = outbox, Backlog(outbox), Repeats(outbox)
        self._discovery = discovery or {}
        # The topics that have only a latest value.
        self._latest = {self._availability: b"online", **self._discovery}
        self._sent: dict[str, bytes] = {}
        self._refused: dict[str, tuple[float, Refusal]] = {}  # with the time to try again
        self._health: Health | None = None
        self._health_due_s = self._refresh_due_s = self._event_due_s = 0.0
        self._refresh_s = min(broker.health_s, _REFRESH_S)
        self._losses_s: deque[float] = deque(maxlen=_LOOP_COUNT)
        self._link_fault: str | None = None
        self._retry_s = FIRST_RETRY_S
        self._stopping = threading.Event()
        self._bell, self._bell_push = socket.socketpair()  # wakes the thread from its wait
        self._bell.setblocking(False)
        self._bell_push.setblocking(False)
        self.connected = False
        self.limits: tuple[str, ...] = ()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._thread.start()

    def handle(self, message: Record | State | Health) -> None:
        if isinstance(message, State):
            self._latest[self._state] = msgspec.json.encode(message)
        elif isinstance(message, Health):
            previous, self._health = self._health, message
            changed = previous is None or previous.faults.keys() != message.faults.keys()
            if changed or time.monotonic() >= self._health_due_s:
                self._health_due_s = time.monotonic() + self._broker.health_s - _HEALTH_JITTER_S
                self._latest[self._health_topic] = msgspec.json.encode(message)
        self._ring()

    @property
    def busy(self) -> bool:
        try:
            return bool(self._outbox.waiting() or self._repeats.any_due or self._unsent_topic())
        except TimeoutError:
            return True

    def close(self) -> None:
        if self._health is not None and self._health.backlog:
            log.warning("%d events wait in the store for the broker", self._health.backlog)
        self._stopping.set()
        self._ring()
        if self.connected:  # Else it may be waiting for a network that does not answer.
            self._thread.join(_GOODBYE_S)

    def _ring(self) -> None:
        with suppress(OSError):
            self._bell_push.send(b"!")

    def _run(self) -> None:
        will = Will(self._availability, b"offline", self._retain)
        while not self._stopping.is_set():
            connection = None
            try:
                connection = connect(self._broker, self._client_id, will, self._on_message)
                self._serve(connection)
                self._say_goodbye(connection)
            except BrokerError as error:
                self._link_fault = str(error)
            except Exception as error:  # Nothing may end this thread while the service runs.
                self._link_fault = f"could not be used ({error!r}); it will be tried again"
            self.connected = False
            if connection is not None:
                connection.abandon()
                self._repeats.connection_lost()
                self._losses_s.append(time.monotonic())
            self._update_fault()
            # At random within a range, so that a fleet does not come back all at once.
            self._stopping.wait(self._retry_s * random.uniform(0.5, 1))
            self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
        self._bell.close()
        self._bell_push.close()

    def _serve(self, connection: Connection) -> None:
        connected_s, losses_s = time.monotonic(), self._losses_s
        in_a_loop = len(losses_s) == _LOOP_COUNT and connected_s - losses_s[0] < _LOOP_S
        if in_a_loop and self._link_fault and "no reason" in self._link_fault:
            self._link_fault = (
                "keeps closing the connection, giving no reason; see its log, and whether another "
                f"client has the id {self._client_id}"
            )
        self.connected, self.limits, self._sent = True, connection.limits, {}
        if self._discovery:
            connection.subscribe(home_assistant.STATUS_TOPIC, 0)
        while not self._stopping.is_set():
            with suppress(BlockingIOError):
                self._bell.recv(4096)
            now_s = time.monotonic()
            self._repeats.confirm(connection.heard_s)
            if not in_a_loop or now_s - connected_s > STEADY_S:
                self._link_fault = None
            if now_s >= self._refresh_due_s:
                self._refresh_due_s = now_s + self._refresh_s
                self._sent.pop(self._state, None)
                self._sent.pop(self._availability, None)  # A replay may have said `offline`.
            # One of each in turn, so that neither kind can starve the other.
            sent_latest = self._send_latest(connection)
            sent_event = now_s >= self._event_due_s and self._send_event(connection, now_s)
            self._update_fault()
            if not (sent_latest or sent_event):
                due = (self._event_due_s, self._backlog.resume_s, self._refresh_due_s)
                until_s = min((due_s for due_s in due if due_s > now_s), default=now_s)
                connection.wait(until_s - time.monotonic(), self._bell)

    def _unsent_topic(self) -> str | None:
        now_s = time.monotonic()
        for topic, payload in self._latest.copy().items():
            refused_until_s = self._refused.get(topic, (0.0,))[0]
            if self._sent.get(topic) != payload and now_s >= refused_until_s:
                return topic
        return None

    def _send_latest(self, connection: Connection) -> bool:
        if (topic := self._unsent_topic()) is None:
            return False
        payload, retain, expiry_s = self._latest[topic], self._retain, None
        if topic == self._state:  # It tells of a person, so it is retained only where it expires.
            retain, expiry_s = retain and connection.is_v5, math.ceil(3 * self._refresh_s) + 1
        try:
            refusal = connection.publish(topic, payload, retain, expiry_s)
        except BrokerError as error:
            # Some brokers refuse by hanging up. Let the events go first next time.
            pause_s = REFUSED_TOPIC_S if topic in self._refused else 0.0
            self._refused[topic] = (time.monotonic() + pause_s, error.refusal)
            raise
        if refusal is None:
            self._sent[topic] = payload
            self._refused.pop(topic, None)
        else:
            self._refused[topic] = (time.monotonic() + REFUSED_TOPIC_S, refusal)
        self._retry_s = FIRST_RETRY_S
        return True

    def _send_event(self, connection: Connection, now_s: float) -> bool:
        backlog = self._backlog
        try:
            entry = backlog.next(now_s)
            held_up = backlog.refusal is not None
            repeat = None if entry or held_up else self._repeats.take(now_s)
        except TimeoutError:  # The disk hangs. Health must still go out.
            return False
        if entry is None:
            if repeat is not None and readable_record(repeat.text):
                connection.publish(self._events, repeat.text)
        else:
            try:
                refusal = connection.publish(self._events, entry.text)
            except BrokerError as error:
                backlog.refused(entry, error.refusal, time.monotonic())
                raise
            if refusal is None:
                self._repeats.sent(entry, time.monotonic())
                backlog.accepted(entry, time.monotonic())
            else:
                backlog.refused(entry, refusal, time.monotonic())
                return True
        if entry is None and repeat is None:
            return False
        # From the time it was due, so that late wake-ups do not add up; but with no long burst.
        self._event_due_s = max(self._event_due_s, now_s - 0.02) + 1 / EVENTS_PER_S
        self.delivered += 1
        return True

    def _say_goodbye(self, connection: Connection) -> None:
        if self._health is not None:
            self._latest[self._health_topic] = msgspec.json.encode(self._health)
        while self._send_latest(connection):
            pass
        self._repeats.confirm(math.inf)
        # A clean disconnection sends no will, so say `offline` first.
        connection.publish(self._availability, b"offline", self._retain)
        connection.close()

    def _on_message(self, message: Any) -> None:
        if message.payload == b"online":  # Home Assistant has started.
            for topic in (*self._discovery, self._state):
                self._sent.pop(topic, None)

    def _update_fault(self) -> None:
        refused = [(topic, refusal) for topic, (_, refusal) in self._refused.items()]
        if self._backlog.refusal is not None:
            refused.insert(0, (self._events, self._backlog.refusal))
        fault = self._link_fault
        if fault is None and refused:
            topic, refusal = refused[0]
            what = "events" if topic == self._events else topic
            if topic in self._discovery:
                what, topic = "Home Assistant's discovery", f"{home_assistant.PREFIX}/#"
            fault = refusal.explain(what, topic)
        fault = fault and f"the broker {self._broker} {fault}"
        if fault != self.fault:
            self.fault = fault
            self.wakeup.set()  # Its worker logs it.
