"""Publishes the outbox over MQTT: in order, at least once, and as sent only when accepted."""

import logging
import sys
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec

from edge_fer.outputs.broker import Broker
from edge_fer.store.outbox import Outbox

log = logging.getLogger(__name__)

# The backlog stays in SQLite: paho is handed this many at a time.
_WINDOW = 100
_KEEPALIVE_S = 60
_RETRY_S = (1, 30)
_FLAPS = (5, 60.0)  # so many connections in so many seconds


class Publisher:
    """paho's callbacks only leave messages, which `pump` reads on the outbox's thread."""

    def __init__(
        self, broker: Broker, device: str, client_id: str, outbox: Outbox, wake: Callable[[], None]
    ) -> None:
        self._broker = broker
        self._topic = f"edge-fer/{device}"
        self._outbox = outbox
        self._wake = wake
        self._news: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        # By message id, oldest first. paho keeps these, and sends them again after a reconnection.
        self._in_flight: dict[int, int] = {}
        self._answers: dict[int, Any] = {}
        self._handed_through = 0
        self._window = 1
        self._retry_s: float = _RETRY_S[0]
        self._resume_s = 0.0
        # By topic. One message of each is in flight at most, so that a bad link piles up none.
        self._retained = {"availability": b"online"}
        self._retained_sent: dict[str, bytes] = {}
        self._retained_in_flight: dict[int, str] = {}
        self._connections_s: deque[float] = deque(maxlen=_FLAPS[0])
        self.connected = False
        self.fault: str | None = None

        self._client = client = broker.client(client_id)
        client.will_set(f"{self._topic}/availability", "offline", qos=1, retain=True)
        client.reconnect_delay_set(*_RETRY_S)
        client.on_connect = lambda _, __, ___, reason, ____: self._tell(self._on_connect, reason)
        client.on_connect_fail = lambda *_: self._tell(self._on_unreachable, str(sys.exc_info()[1]))
        client.on_disconnect = lambda *_: self._tell(self._on_disconnect)
        client.on_publish = lambda _, __, mid, reason, ___: self._tell(self._on_answer, mid, reason)
        client.connect_async(broker.host, broker.port, _KEEPALIVE_S)
        client.loop_start()

    def set_state(self, state: dict[str, Any]) -> None:
        self._retained["state"] = msgspec.json.encode(state)

    def send_health(self, health: dict[str, Any]) -> None:
        if self.connected:
            # Said again, because a replay under this device's name signs off for it.
            self._retained_sent.pop("availability", None)
            self._client.publish(f"{self._topic}/health", msgspec.json.encode(health), retain=True)

    def pump(self) -> None:
        while self._news:
            handle, arguments = self._news.popleft()
            handle(*arguments)
        if not self.connected:
            return
        for name, payload in self._retained.items() - self._retained_sent.items():
            if name not in self._retained_in_flight.values():
                self._retained_in_flight[self._retain(name, payload).mid] = name
                self._retained_sent[name] = payload
        room = self._window - len(self._in_flight)
        if room > self._window // 2 and time.monotonic() >= self._resume_s:
            for position, record in self._outbox.waiting(self._handed_through, room):
                message = self._client.publish(f"{self._topic}/events", record, qos=1)
                self._in_flight[message.mid] = self._handed_through = position

    @property
    def drained(self) -> bool:
        return not self._outbox.waiting(0, 1) and self._retained == self._retained_sent

    def close(self) -> None:
        if self.connected:
            # A clean disconnection sends no will.
            farewell = self._retain("availability", "offline")
            until_s = time.monotonic() + 0.3
            while farewell.rc == 0 and not farewell.is_published() and time.monotonic() < until_s:
                time.sleep(0.005)
            if farewell.rc or not farewell.is_published():
                return  # The broker will send the will instead.
        # No `loop_stop`: it would wait for a connection attempt. The thread ends by itself.
        self._client.disconnect()

    def _tell(self, handle: Callable[..., None], *arguments: Any) -> None:
        self._news.append((handle, arguments))
        self._wake()

    def _retain(self, name: str, payload: bytes | str) -> Any:
        return self._client.publish(f"{self._topic}/{name}", payload, qos=1, retain=True)

    def _on_connect(self, reason: Any) -> None:
        if reason.is_failure:
            self._report(f"refused the login ({reason}); check mqtt.username and the password")
            return
        self.connected, self._retained_sent, self._window = True, {}, 1
        self._connections_s.append(now_s := time.monotonic())
        if len(self._connections_s) == _FLAPS[0] and now_s - self._connections_s[0] < _FLAPS[1]:
            self._report("keeps dropping us; check that no other vehicle has this device name")
        else:
            self.fault = None

    def _on_unreachable(self, cause: str) -> None:
        self._report(f"cannot be reached ({cause}); events wait in the store")

    def _on_disconnect(self) -> None:
        self.connected = False

    def _on_answer(self, mid: int, reason: Any) -> None:
        self._retained_in_flight.pop(mid, None)
        if mid in self._in_flight:
            self._answers[mid] = reason
        while (oldest := next(iter(self._in_flight), None)) in self._answers:
            position, reason = self._in_flight.pop(oldest), self._answers.pop(oldest)
            if reason.is_failure:
                self._start_over(reason)
                return
            self._outbox.mark_sent(position)
            if self._resume_s:
                self.fault, self._resume_s = None, 0.0
            self._window, self._retry_s = _WINDOW, _RETRY_S[0]

    def _start_over(self, reason: Any) -> None:
        """Later, from the refused event, one at a time so that none overtakes it."""
        self._report(f"refuses events ({reason}); let this device write to {self._topic}/#")
        self._in_flight.clear()
        self._answers.clear()
        self._handed_through, self._window = 0, 1
        self._resume_s = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _RETRY_S[1])

    def _report(self, fault: str) -> None:
        fault = f"the broker {self._broker} {fault}"
        if fault != self.fault:
            log.warning("%s", fault)
        self.fault = fault
