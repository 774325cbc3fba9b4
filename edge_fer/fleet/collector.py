"""Subscribes to every vehicle, and acknowledges each event only once it is on the disk."""

import logging
import time
from collections import Counter
from typing import Any

from edge_fer.errors import SettingsError
from edge_fer.events.health import Health
from edge_fer.events.words import printable
from edge_fer.fleet.messages import MalformedError, Received, parse_message
from edge_fer.fleet.store import FleetStore
from edge_fer.fleet.vehicles import describe_gap
from edge_fer.outputs.mqtt.broker import Broker, BrokerError, topic_of
from edge_fer.outputs.mqtt.connection import Connection, connect
from edge_fer.service import host
from edge_fer.service.settings import Settings
from edge_fer.store.database import SQLITE_ERRORS, StoreError
from edge_fer.store.retention import EXPIRE_EVERY_S

log = logging.getLogger(__name__)

_BATCH = 1000  # messages in one transaction, at most
_IDLE_S = 0.2
# Shorter than a vehicle's wait, so that after a broker's restart we are back before they are.
_FIRST_RETRY_S, _LAST_RETRY_S = 0.2, 5.0
_LINES_A_MINUTE = 60  # of each kind, so that a faulty sender cannot fill the log


class Collector:
    """The MQTT subscriber behind `edge-fer collect`."""

    def __init__(self, settings: Settings, share: str | None = None) -> None:
        """Collectors with the same `share` divide the events between them."""
        if share is not None and not (share.isascii() and share.replace("-", "").isalnum()):
            raise SettingsError(f"{share!r} is not a valid --share name; use letters, digits and -")
        self._broker = Broker(settings.mqtt)
        self._max_days = settings.store.max_days
        events = topic_of("+", "events")
        # Health at QoS 0, so that it does not fill the broker's queue while we are away.
        self._topics = {f"$share/{share}/{events}" if share else events: 1}
        self._topics[topic_of("+", "health")] = 0
        try:
            self._store = FleetStore(settings.state_dir)
        except (OSError, *SQLITE_ERRORS) as error:
            raise StoreError(
                f"cannot write in {settings.state_dir} ({error}); check its free space and "
                "permissions, or give another --state-dir"
            ) from error
        self._client_id = settings.mqtt.client_id or self._store.client_id
        self._inbox: list[Any] = []
        self._stopping = False
        self._fault: str | None = None
        self._retry_s = _FIRST_RETRY_S
        self._expiry_due_s = self._minute_ends_s = 0.0
        self._lines: Counter[str] = Counter()
        self.counts: Counter[str] = Counter()  # stored, repeats and refused

    def stop(self) -> None:
        """Makes `run` return. It is safe to call from a signal handler."""
        self._stopping = True

    def run(self) -> None:
        """Collects until `stop` is called. While the disk fails, events wait at the broker."""
        try:
            while not self._stopping:
                try:
                    self._session()
                except BrokerError as error:
                    self._pause(f"the broker {self._broker} {error}")
                except (OSError, *SQLITE_ERRORS) as error:
                    self._pause(f"events cannot be stored ({error}); check the disk")
        finally:
            self._store.close()

    def _pause(self, fault: str) -> None:
        if fault != self._fault:
            self._log("fault", fault)
        self._fault, until_s = fault, time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
        while not self._stopping and time.monotonic() < until_s:
            time.sleep(0.05)

    def _session(self) -> None:
        self._inbox.clear()  # They were not acknowledged, so the broker sends them again.
        connection = connect(self._broker, self._client_id, None, self._inbox.append, True)
        try:
            for topic, qos in self._topics.items():
                connection.subscribe(topic, qos)
            announced = False
            while not self._stopping:
                timeout_s = _IDLE_S
                while len(self._inbox) < _BATCH and connection.wait(timeout_s):
                    timeout_s = 0.0
                self._commit(connection)
                if not announced and connection.is_subscribed():
                    announced, self._fault, self._retry_s = True, None, _FIRST_RETRY_S
                    session = "resumed" if connection.session_present else "new"
                    self._log("session", f"Collecting from {self._broker}, in a {session} session")
        finally:
            connection.close()

    def _commit(self, connection: Connection) -> None:
        if time.monotonic() >= self._expiry_due_s and (before := host.days_ago(self._max_days)):
            self._expiry_due_s = time.monotonic() + EXPIRE_EVERY_S
            self._store.expire(before)
        if not self._inbox:
            return
        events: list[Received] = []
        healths: list[Health] = []
        refused = 0
        for message in self._inbox:
            try:
                # An empty health is how a retained one is removed.
                if message.payload or message.topic.endswith("/events"):
                    parsed = parse_message(message.topic, message.payload)
                    healths.append(parsed) if isinstance(parsed, Health) else events.append(parsed)
            except MalformedError as error:
                refused += 1
                self._log("refused", f"a message on {message.topic} is refused: {error}"[:300])
        added = self._store.add(events, healths, refused)
        connection.acknowledge(self._inbox)
        self._inbox.clear()
        self.counts.update(stored=added.events, repeats=added.repeats, refused=refused)
        for gap in added.gaps:
            self._log("gap", describe_gap(gap))

    def _log(self, kind: str, text: str) -> None:
        if time.monotonic() >= self._minute_ends_s:
            self._minute_ends_s, self._lines = time.monotonic() + 60, Counter()
        self._lines[kind] += 1
        if self._lines[kind] <= _LINES_A_MINUTE:
            log.warning("%s", printable(text))
