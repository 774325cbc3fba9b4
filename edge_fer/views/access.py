"""Who may see the preview. It shows a person's face."""

import hashlib
import hmac
import ipaddress
import socket
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from edge_fer.errors import SettingsError
from edge_fer.outputs.mqtt.broker import is_loopback
from edge_fer.secrets import read_secret

_MIN_TOKEN_LENGTH = 12


def _plain(token: str) -> bytes:
    """The same for a token as written and as a browser sends it.

    A browser percent-encodes some characters but leaves % itself alone. It also drops tabs, line
    breaks and spaces at the end.
    """
    return unquote_to_bytes(token).translate(None, b"\t\r\n").strip()


class Access:
    """Checks the Host header, the token, and the cookie that stands for the token."""

    def __init__(self, host: str, token_file: Path | None) -> None:
        self._token = read_secret(token_file)
        self._on_loopback = is_loopback(host)
        name = socket.gethostname().lower()
        self._names = () if self._on_loopback else (host.lower(), name, f"{name}.local")
        if self._token is None and not self._on_loopback:
            raise SettingsError(
                f"the preview on {host} would show a face to the network; name a file with a "
                "token in preview.token_file"
            )
        token = self._token
        if token is not None and (len(token.strip()) < _MIN_TOKEN_LENGTH or not _plain(token)):
            raise SettingsError(
                f"the preview's token is under {_MIN_TOKEN_LENGTH} characters, without the spaces "
                "at its ends; make a longer one"
            )
        # A hash, because a cookie cannot hold every character.
        self.cookie = hashlib.sha256(b"edge-fer preview " + _plain(token or "")).hexdigest()

    def allows_host(self, header: str) -> bool:
        """Whether the Host header names this machine. This check prevents DNS rebinding."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
            if is_loopback(name) or name in self._names:
                return True
            return not self._on_loopback and _is_own_address(name)
        except ValueError:
            return False

    def allows_token(self, given: str) -> bool:
        return self._token is None or hmac.compare_digest(_plain(given), _plain(self._token))

    def allows_cookie(self, given: str) -> bool:
        return self._token is None or hmac.compare_digest(given.encode(), self.cookie.encode())


def _is_own_address(address: str) -> bool:
    family = socket.AF_INET if ipaddress.ip_address(address).version == 4 else socket.AF_INET6
    try:
        with socket.socket(family) as probe:
            probe.bind((address, 0))  # Sends nothing, and works only on this machine's addresses.
    except OSError:
        return False
    return True
