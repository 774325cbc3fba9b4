"""A real Mosquitto on loopback, and a subscriber that misses nothing while it restarts."""

import json
import signal
import socket
import subprocess
import tempfile
import threading
from collections import defaultdict
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support import free_port, program, wait_for


class Mosquitto:
    def __init__(self):
        self._program = program("mosquitto")
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)
        self.folder.chmod(0o777)  # Started as root, it becomes another user.
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._process = None
        self._subscribers = []
        self.set_acl("topic readwrite #\npattern readwrite #")

    def start(self, more=""):
        """`more` may add a second listener."""
        for path in self.folder.iterdir():
            path.chmod(0o666)
        (self.folder / "conf").write_text(
            f"per_listener_settings true\npersistence true\npersistence_location {self.folder}/\n"
            f"max_queued_messages 999999\nlistener {self.port} 127.0.0.1\nallow_anonymous true\n"
            f"acl_file {self.folder}/acl\n{more}\n"
        )
        self._process = subprocess.Popen(
            [self._program, "-c", self.folder / "conf"], stderr=subprocess.DEVNULL
        )
        wait_for(self._listens)
        return self

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def set_acl(self, text):
        (self.folder / "acl").write_text(text + "\n")
        if self._process:
            self._process.send_signal(signal.SIGHUP)

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()
        self._process = None

    def subscribe(self, topics="edge-fer/#"):
        self._subscribers.append(Subscriber(self.port, f"test-{len(self._subscribers)}", topics))
        return self._subscribers[-1]

    def close(self):
        for subscriber in self._subscribers:
            subscriber.client.disconnect()
        self.stop()
        self._scratch.cleanup()


class Subscriber:
    def __init__(self, port, name, topics):
        self.payloads = defaultdict(list)  # by the topic's last level
        self.messages = []
        subscribed = threading.Event()
        self.client = client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        client.on_message = self._on_message
        client.on_subscribe = lambda *_: subscribed.set()
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", port)
        client.subscribe(topics, qos=1)
        client.loop_start()
        assert subscribed.wait(10)

    def _on_message(self, client, userdata, message):
        self.messages.append(message)
        self.payloads[message.topic.split("/")[-1]].append(message.payload)

    def last(self, topic):
        return json.loads(self.payloads[topic][-1]) if self.payloads[topic] else {}

    def events(self):
        """In order of first arrival."""
        return list({e["id"]: e for e in map(json.loads, self.payloads["events"][:])}.values())
