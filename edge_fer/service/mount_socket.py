"""How `doctor` asks a running service for its verdict on the mount. Only words pass, no picture.

The socket is local, and in Linux's abstract namespace, so it needs no disk and leaves no file. The
asker must give the trip's id, which is in the store's health.
"""

import hashlib
import hmac
import socket
import threading
import time
from contextlib import suppress

import msgspec

from edge_fer.driver.mount.check import SAMPLE_GAP_S, Verdict
from edge_fer.driver.mount.verdict import LONGEST_CHECK_S
from edge_fer.service.mount_watch import MountWatch

_TIMEOUT_S = 3.0
_MAX_BYTES = 16384


def _address(trip_id: str) -> str:
    """A hash, because every user of the machine can list these names."""
    return f"\0edge-fer-{hashlib.sha256(trip_id.encode()).hexdigest()[:32]}"


def _new_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


class MountSocket:
    """The socket on which the service answers `doctor`.

    If it cannot listen, the service runs on.
    """

    def __init__(self, trip_id: str, watch: MountWatch) -> None:
        self._trip_id = trip_id
        self._watch = watch
        self._listener: socket.socket | None = None
        with suppress(OSError):
            self._listener = listener = _new_socket()
            listener.bind(_address(trip_id))
            listener.listen()
            threading.Thread(
                target=self._serve, args=[listener], name="doctor", daemon=True
            ).start()

    def close(self) -> None:
        if self._listener is not None:
            with suppress(OSError):
                self._listener.shutdown(socket.SHUT_RDWR)  # Ends the wait in `accept`.
            self._listener.close()

    def _serve(self, listener: socket.socket) -> None:
        with suppress(OSError):  # The listener was closed.
            while True:
                asker, _ = listener.accept()
                with asker, suppress(OSError):
                    asker.settimeout(_TIMEOUT_S)
                    if hmac.compare_digest(asker.recv(_MAX_BYTES), self._trip_id.encode()):
                        asker.send(msgspec.json.encode(self._watch.ask()[1]))


def ask_service(trip_id: str) -> Verdict | None:
    """Asks the service for its verdict, waiting a few seconds.

    Returns None if it does not answer.
    """
    until_s = time.monotonic() + LONGEST_CHECK_S
    while True:
        try:
            with _new_socket() as service:
                service.settimeout(_TIMEOUT_S)
                service.connect(_address(trip_id))
                service.send(trip_id.encode())
                verdict = msgspec.json.decode(service.recv(_MAX_BYTES), type=Verdict)
        except (OSError, msgspec.DecodeError):
            return None
        if verdict.state != "checking" or time.monotonic() > until_s:
            return verdict
        time.sleep(SAMPLE_GAP_S)
