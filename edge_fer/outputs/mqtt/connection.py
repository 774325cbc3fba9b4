"""One connection to a broker, used by one thread, within the limits that the broker states.

paho only encodes and decodes here. Its own reconnection would repeat whatever was in flight,
including the very message that the broker hung up over, so each connection gets a new client.
"""

import select
import socket
import ssl
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from paho.mqtt.client import MQTT_LOG_ERR, Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edge_fer.outputs.mqtt.broker import Broker, BrokerError, Refusal

# A broker that has gone silent is noticed within twice the keepalive.
KEEPALIVE_S = 12
ANSWER_S = 20.0
CONNECT_S = 10.0
_NEVER_EXPIRES = 0xFFFFFFFF
_RECEIVE_MAXIMUM = 2000  # messages that the broker may send before we acknowledge any

# MQTT 5's reason codes.
_BAD_VERSION, _NO_RETAIN, _NO_QOS, _KEEPALIVE = 132, 154, 155, 141
_LOGIN = "check mqtt.username and the password"
_NEXT_STEPS = {
    133: "set an mqtt.client_id that it allows",
    134: _LOGIN,
    135: "check its access rules, mqtt.username and the password",
    136: "it will be tried again",
    137: "it will be tried again",
    139: "it will be tried again",
    142: "check that no other client has this device name or mqtt.client_id",
}


class Will(NamedTuple):
    """The MQTT last will: a message that the broker publishes if the connection dies."""

    topic: str
    payload: bytes
    retain: bool
    qos: int = 1


def _explain(what: str, reason: Any) -> BrokerError:
    next_step = _NEXT_STEPS.get(reason.value, "see its log and its limits")
    return BrokerError(f"{what} ({reason}); {next_step}", reason.value)


class _NoAnswerError(BrokerError):
    """It hung up on the login, as some MQTT 3.1.1 brokers do when they are offered MQTT 5."""


class Connection:
    """An open MQTT connection. Once it is lost, every method but `close` raises BrokerError."""

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        version: Any,
        will: Will | None,
        on_message: Callable[[Any], None] | None,
        persistent: bool,
    ) -> None:
        self.is_v5 = version == MQTTv5
        self.heard_s = time.monotonic()  # when the broker last sent anything
        self._answers: dict[int, Any] = {}  # by packet id; the login's is 0
        self._subscribing: dict[int, str] = {}  # topics by packet id
        self._acknowledged_s = 0.0
        self._lost: BrokerError | None = None
        self._socket_error = ""
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if self.is_v5 else not persistent,
            protocol=version,
            reconnect_on_failure=False,
            manual_ack=persistent,
        )
        client.connect_timeout = CONNECT_S
        client.username_pw_set(broker.username, broker.password)
        if broker.tls is not None:
            client.tls_set_context(broker.tls)
        if will is not None:
            client.will_set(will.topic, will.payload, will.qos, will.retain)
        answers = self._answers
        client.on_connect = lambda _, __, *answer: answers.update({0: answer})
        client.on_publish = lambda _, __, mid, reason, ___: answers.update({mid: reason})
        client.on_subscribe = lambda _, __, mid, reasons, ___: answers.update({mid: reasons[0]})
        client.on_message = lambda _, __, message: on_message and on_message(message)
        client.on_disconnect = self._on_disconnect
        client.on_log = self._on_log  # TLS 1.3 reports a refused certificate only here.
        try:
            flags, limits = self._log_in(broker, persistent)
        except BrokerError:
            self.abandon()
            raise
        client.on_log = None
        self.session_present: bool = flags.session_present
        self.can_retain = bool(getattr(limits, "RetainAvailable", 1))
        self.qos: int = min(getattr(limits, "MaximumQoS", 1), 1)
        self._max_packet_bytes = getattr(limits, "MaximumPacketSize", 2**28)

    @property
    def limits(self) -> tuple[str, ...]:
        lacks = {"mqtt_3.1.1": self.is_v5, "no_retain": self.can_retain, "qos_0": self.qos}
        return tuple(name for name, has in lacks.items() if not has)

    def publish(
        self, topic: str, payload: bytes, retain: bool = False, expiry_s: int | None = None
    ) -> Refusal | None:
        """Sends one message and waits for the answer, which obeys any broker's Receive Maximum."""
        properties = None
        if expiry_s is not None and self.is_v5:
            properties = Properties(PacketTypes.PUBLISH)
            properties.MessageExpiryInterval = expiry_s
        # The topic with its length, the packet id and the properties; then the fixed header.
        size = 2 + len(topic.encode()) + 2 * self.qos + (6 if properties else 1) + len(payload)
        size += 1 + -(-size.bit_length() // 7)
        if size > self._max_packet_bytes:
            words = f"Packet too large: {size} bytes, and it takes {self._max_packet_bytes}"
            return Refusal(words, Refusal.TOO_LARGE, certain=True)
        retain = retain and self.can_retain
        self._answers.clear()  # Packet ids come round again.
        mid = self._client.publish(topic, payload, self.qos, retain, properties).mid
        reason = self._answer_to(mid, ANSWER_S)
        return Refusal(str(reason), reason.value) if reason.is_failure else None

    def subscribe(self, topic: str, qos: int) -> None:
        """Asks to subscribe, without waiting: the answer may come after many queued messages."""
        self._subscribing[self._client.subscribe(topic, qos)[1] or -1] = topic

    def is_subscribed(self) -> bool:
        """Whether every subscription has been granted. A refusal raises BrokerError."""
        for packet_id in self._subscribing.keys() & self._answers.keys():
            topic, reason = self._subscribing.pop(packet_id), self._answers.pop(packet_id)
            if reason.is_failure:
                raise BrokerError(f"refuses a subscription ({reason}); let this user read {topic}")
        return not self._subscribing

    def acknowledge(self, messages: Iterable[Any]) -> None:
        link = self._client.socket()
        _send_at_once(link, False)  # so that they share packets
        for message in messages:
            if message.qos:
                self._client.ack(message.mid, message.qos)
                self._acknowledged_s = time.monotonic()
        _send_at_once(link, True)

    def wait(self, timeout_s: float, wakeup: socket.socket | None = None) -> bool:
        """Handles one packet, if one comes before the timeout or `wakeup`. True if one did."""
        client, link = self._client, self._client.socket()
        if self._lost or link is None:
            raise self._lost or BrokerError("closed the connection; see its log")
        poller = select.poll()
        poller.register(link, select.POLLIN | select.POLLOUT * client.want_write())
        if wakeup is not None:
            poller.register(wakeup, select.POLLIN)
        buffered = isinstance(link, ssl.SSLSocket) and link.pending() > 0
        ready = dict(poller.poll(0 if buffered else 1000 * min(max(timeout_s, 0), 1)))
        readable = buffered or bool(ready.get(link.fileno(), 0) & ~select.POLLOUT)
        try:
            failed = readable and client.loop_read()
        except (ValueError, KeyError, IndexError) as error:  # from paho, for a bad packet
            raise BrokerError(f"sent a packet that is not MQTT ({error}); see its log") from error
        if readable and not failed and not self._lost:
            self.heard_s = time.monotonic()
        if client.want_write():
            client.loop_write()
        # While both sides are talking, skip the keepalive: the answer to a ping would come behind
        # a long queue, and paho would hang up.
        if not (readable and self.heard_s - self._acknowledged_s < KEEPALIVE_S / 2):
            client.loop_misc()
        return readable

    def close(self) -> None:
        """Disconnects cleanly, so that the broker does not publish the last will."""
        self._client.disconnect()
        self.abandon()

    def abandon(self) -> None:
        if link := self._client.socket():
            link.close()

    def _log_in(self, broker: Broker, persistent: bool) -> tuple[Any, Any]:
        options: dict[str, Any] = {}
        if persistent and self.is_v5:
            properties = Properties(PacketTypes.CONNECT)
            properties.SessionExpiryInterval = _NEVER_EXPIRES
            properties.ReceiveMaximum = _RECEIVE_MAXIMUM
            options = {"clean_start": False, "properties": properties}
        self._client.on_socket_open = lambda _, __, link: _send_at_once(link, True)
        try:
            self._client.connect(broker.host, broker.port, KEEPALIVE_S, **options)
        except ssl.SSLError as error:
            fix = "check that the port uses TLS, mqtt.ca_file, the host name and the clock"
            raise BrokerError(f"failed the TLS handshake ({error}); {fix}") from error
        except OSError as error:
            fix = "check mqtt.url and the network"
            raise BrokerError(f"cannot be reached ({error}); {fix}") from error
        try:
            flags, reason, limits = self._answer_to(0, CONNECT_S)
        except BrokerError as error:
            if error is not self._lost or error.code is not None:
                raise
            raise _NoAnswerError(
                f"hung up on the login ({self._socket_error or 'no reason given'}); check its "
                "port, its use of TLS, and the client certificate"
            ) from error
        if reason.is_failure:
            is_login = reason.value in (134, 135)
            raise _explain(f"refused the {'login' if is_login else 'connection'}", reason)
        return flags, limits

    def _answer_to(self, packet_id: int, timeout_s: float) -> Any:
        until_s = time.monotonic() + timeout_s
        while packet_id not in self._answers:
            if (left_s := until_s - time.monotonic()) < 0:
                raise _silent()
            self.wait(left_s)
        return self._answers.pop(packet_id)

    def _on_disconnect(self, _: Any, __: Any, flags: Any, reason: Any, ___: Any) -> None:
        if self._lost is not None:
            return
        if flags.is_disconnect_packet_from_server and reason.is_failure:
            self._lost = _explain("closed the connection", reason)
        elif reason.value == _KEEPALIVE:
            self._lost = _silent()
        else:
            self._lost = BrokerError("closed the connection, giving no reason; see its log")

    def _on_log(self, _: Any, __: Any, level: int, text: str) -> None:
        if level == MQTT_LOG_ERR:
            self._socket_error = text.partition(": ")[2]


def _silent() -> BrokerError:
    return BrokerError("does not answer; check the network and the broker", _KEEPALIVE)


def _send_at_once(link: Any, at_once: bool) -> None:
    """Whether small writes go out one by one, or are gathered."""
    if link is not None:
        with suppress(OSError):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, at_once)
            if hasattr(socket, "TCP_CORK"):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, not at_once)


def connect(
    broker: Broker,
    client_id: str,
    will: Will | None = None,
    on_message: Callable[[Any], None] | None = None,
    persistent: bool = False,
) -> Connection:
    """Connects with MQTT 5 if the broker has it, because 3.1.1 cannot report a refused message.

    A `persistent` session outlives the connection, and its messages must be acknowledged.
    """

    def speaking(version: Any, will: Will | None = will) -> Connection:
        try:
            return Connection(broker, client_id, version, will, on_message, persistent)
        except BrokerError as error:
            if error.code == _BAD_VERSION and version == MQTTv5:
                return speaking(MQTTv311, will)
            if error.code == _NO_RETAIN and will and will.retain:
                return speaking(version, will._replace(retain=False))
            if error.code == _NO_QOS and will and will.qos:
                return speaking(version, will._replace(qos=0))
            raise

    with suppress(_NoAnswerError):
        return speaking(MQTTv5)
    # A broker that was only restarting must not be taken for an old one, so 5 gets a second try.
    Connection(broker, client_id, MQTTv311, None, None, persistent).close()
    with suppress(_NoAnswerError):
        return speaking(MQTTv5)
    return speaking(MQTTv311)
