"""Which MQTT broker, and how to reach it safely."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from edge_fer.errors import SettingsError
from edge_fer.secrets import read_secret


class MqttSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[mqtt]` table of the settings file."""

    url: str | None = None
    client_id: str | None = None
    username: str | None = None
    password_file: Path | None = None
    send_password_in_clear: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    health_s: Annotated[float, Meta(gt=0, le=86400)] = 60.0
    home_assistant: bool = False


@dataclass(frozen=True)
class Refusal:
    """Why a broker did not take a message."""

    NOT_AUTHORIZED, TOO_LARGE, BAD_PAYLOAD = 135, 149, 153  # MQTT 5's reason codes

    words: str
    code: int | None
    certain: bool = False  # known from the broker's stated limits, without sending

    @property
    def is_about_content(self) -> bool:
        return self.code in (self.TOO_LARGE, self.BAD_PAYLOAD)

    def explain(self, what: str, topic: str) -> str:
        next_steps: dict[int | None, str] = {
            self.NOT_AUTHORIZED: f"let this device write to {topic}",
            self.TOO_LARGE: "raise its limit on the size of a message",
        }
        next_step = next_steps.get(self.code, "see its log and its limits")
        return f"refuses {what} ({self.words}); {next_step}"


class BrokerError(Exception):
    """The connection failed. The message completes a sentence that starts "the broker"."""

    def __init__(self, text: str, code: int | None = None) -> None:
        super().__init__(text)
        self.code = code  # MQTT 5's reason code, if there is one

    @property
    def refusal(self) -> Refusal:
        """Treats the lost connection as a refusal of the message that was being sent."""
        return Refusal(f"it {str(self).rpartition('; ')[0]}", self.code)


def topic_of(device: str, name: str) -> str:
    return f"edge-fer/{device}/{name}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Broker:
    """A broker's address and login, checked, with the password and certificate files read."""

    def __init__(self, settings: MqttSettings) -> None:
        self.host, self.port, secure = _address(settings.url or "")
        self.username = settings.username
        self.health_s = settings.health_s
        self.password = read_secret(settings.password_file)
        self.tls = _tls_context(settings) if secure else None
        if self.password and not self.username:
            raise SettingsError("mqtt.password_file is set without a user name; set mqtt.username")
        if not secure and (settings.ca_file or settings.cert_file):
            raise SettingsError("certificates are set, but mqtt:// does not use TLS; use mqtts://")
        client_id = settings.client_id
        if client_id is not None and not (0 < len(client_id) <= 128 and client_id.isprintable()):
            raise SettingsError("mqtt.client_id cannot be used; give 1 to 128 characters")
        safe = secure or is_loopback(self.host) or settings.send_password_in_clear
        if self.password and not safe:
            raise SettingsError(
                f"the password would go to {self.host} unencrypted; use mqtts://, or set "
                "mqtt.send_password_in_clear = true"
            )

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def _address(url: str) -> tuple[str, int, bool]:
    if "@" in url:
        raise SettingsError(
            "the broker's address holds a user or password; set mqtt.username and "
            "mqtt.password_file instead"
        )
    try:
        parts = urlsplit(url)
        if parts.scheme in ("mqtt", "mqtts") and parts.hostname and parts.path in ("", "/"):
            # Raises for a name that cannot be looked up, which is no fault of the network.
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
        if settings.ca_file:
            # Python 3.13 refuses a CA that states no key usage, as in mosquitto-tls(7). The chain
            # and the host name are verified all the same.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        name = "mqtt.cert_file and mqtt.key_file"
        if settings.cert_file or settings.key_file:
            context.load_cert_chain(settings.cert_file or "", settings.key_file, password="")
    except OSError as error:
        raise SettingsError(
            f"cannot load {name} ({error.strerror}); give PEM files without a passphrase"
        ) from error
    return context
