"""Which MQTT broker, and how to reach it safely."""

import ipaddress
import socket
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from edge_fer.errors import SettingsError
from edge_fer.secrets import read_secret


class MqttSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str | None = None
    username: str | None = None
    password_file: Path | None = None
    send_password_in_clear: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    health_s: Annotated[float, Meta(gt=0, le=86400)] = 60.0
    home_assistant: bool = False


def topic_of(device: str, name: str) -> str:
    return f"edge-fer/{device}/{name}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Broker:
    """The settings, checked, with the files that they name read."""

    def __init__(self, settings: MqttSettings) -> None:
        self.host, self.port, secure = _address(settings.url or "")
        self.username = settings.username
        self.health_s = settings.health_s
        self._password = read_secret(settings.password_file)
        self._tls = _tls_context(settings) if secure else None
        if self._password and not self.username:
            raise SettingsError("mqtt.password_file is set without a user; set mqtt.username")
        if not secure and (settings.ca_file or settings.cert_file):
            raise SettingsError("certificates are set, but mqtt:// does not use TLS; use mqtts://")
        safe = secure or is_loopback(self.host) or settings.send_password_in_clear
        if self._password and not safe:
            raise SettingsError(
                f"the password would go to {self.host} unencrypted; use mqtts://, or set "
                "mqtt.send_password_in_clear = true"
            )

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def client(self, client_id: str) -> Any:
        # Imported here, so that a run without a broker starts sooner.
        from paho.mqtt.client import Client, MQTTv5
        from paho.mqtt.enums import CallbackAPIVersion

        # Before version 5, a publish that the broker refuses is reported as a success.
        client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5)
        client.username_pw_set(self.username, self._password)
        client.on_socket_open = _disable_nagle
        if self._tls is not None:
            client.tls_set_context(self._tls)
        return client


def _disable_nagle(client: Any, userdata: None, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _address(url: str) -> tuple[str, int, bool]:
    if "@" in url:
        raise SettingsError(
            "the broker's address holds a user or password; set mqtt.username and "
            "mqtt.password_file instead"
        )
    try:
        parts = urlsplit(url)
        if parts.scheme in ("mqtt", "mqtts") and parts.hostname and parts.path in ("", "/"):
            # Raises for a name that cannot be looked up, which would end paho's thread.
            parts.hostname.encode("idna")
            secure = parts.scheme == "mqtts"
            return parts.hostname, parts.port or (8883 if secure else 1883), secure
    except ValueError:
        pass
    raise SettingsError(f"{url!r} is not a broker's address; write mqtt[s]://HOST:PORT")


def _tls_context(settings: MqttSettings) -> Any:
    import ssl  # Imported here, so that a run without TLS starts sooner.

    name = "mqtt.ca_file"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        name = "mqtt.cert_file and mqtt.key_file"
        if settings.cert_file or settings.key_file:
            context.load_cert_chain(settings.cert_file or "", settings.key_file, password="")
    except OSError as error:
        raise SettingsError(
            f"cannot load {name} ({error.strerror}); give PEM files without a passphrase"
        ) from error
    return context
