"""An MQTT broker for what Mosquitto cannot be made to do. It hangs up on any broken limit."""

import json
import select
import socket
import struct
import threading
from contextlib import suppress

HANG_UP, IGNORE = "hang up", "ignore"


def _varint(data, at):
    value = shift = 0
    while True:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
        if data[at - 1] < 128:
            return value, at


def _packet(first_byte, body):
    return bytes([first_byte, len(body)]) + body


class StrictBroker:
    def __init__(self):
        self.receive_maximum, self.can_retain = 10, True
        self.on_v5 = None  # for a 3.1.1 broker: its CONNACK code, or HANG_UP
        self.connack = 0
        self.silent = False
        self.goodbye = None  # a reason code to disconnect with, once
        self.judge = lambda event: 0  # gives a PUBACK code, HANG_UP or IGNORE
        self.events, self.others, self.violations, self.tries = [], [], [], 0
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                link = self._server.accept()[0]
                threading.Thread(target=self._serve, args=[link], daemon=True).start()

    def _serve(self, link):
        def read():
            head = link.recv(2, socket.MSG_WAITALL)
            while head[-1] > 127:
                head += link.recv(1)
            size = _varint(head, 1)[0]
            return head[0], link.recv(size, socket.MSG_WAITALL) if size else b""

        with link, suppress(OSError, IndexError):
            login = read()[1]
            is_v5, unacknowledged = login[6] == 5, []
            if not self._greet(link, login, is_v5):
                return
            while True:
                # It answers only when the client pauses, so that all that is in flight is counted.
                if not select.select([link], [], [], 0.001)[0]:
                    link.sendall(b"".join(unacknowledged))
                    unacknowledged.clear()
                    if self.goodbye:
                        code, self.goodbye = self.goodbye, None
                        link.sendall(_packet(0xE0, bytes([code, 0])))
                        return
                    continue
                first_byte, body = read()
                if self.silent:
                    continue
                if first_byte == 0xC0:
                    link.sendall(b"\xd0\x00")
                elif first_byte >> 4 == 3:
                    answer = self._take(first_byte, body, is_v5)
                    unacknowledged += [answer] if isinstance(answer, bytes) else []
                    if len(unacknowledged) > self.receive_maximum:
                        self.violations.append("receive maximum")
                    if answer == HANG_UP or self.violations:
                        return

    def _greet(self, link, login, is_v5):
        if self.silent:
            link.recv(1)
            return False
        if is_v5 and self.on_v5:
            if self.on_v5 != HANG_UP:
                link.sendall(_packet(0x20, bytes([0, self.on_v5])))
            return False
        code = 0x9A if login[7] & 0x20 and not self.can_retain else self.connack
        limits = struct.pack(">BBHBB", 5, 0x21, self.receive_maximum, 0x25, self.can_retain)
        link.sendall(_packet(0x20, bytes([0, code]) + limits * is_v5))
        return code == 0

    def _take(self, first_byte, body, is_v5):
        end = 2 + int.from_bytes(body[:2], "big")
        topic, packet_id, at = body[2:end].decode(), body[end : end + 2], end + 2
        if is_v5:
            at = sum(_varint(body, at))
        if first_byte & 1 and not self.can_retain:
            self.violations.append("retain")
        code = 0
        if topic.endswith("/events"):
            self.tries += 1
            code = self.judge(event := json.loads(body[at:]))
            self.events += [event] if code == 0 else []
        else:
            self.others.append((topic.split("/")[-1], bool(first_byte & 1)))
        return code if isinstance(code, str) else _packet(0x40, packet_id + bytes([code]) * is_v5)
