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

from tests.support import REPO, command, free_port, program, wait_for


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
        """`more` may change a setting or add a second listener."""
        queue = "" if "max_queued" in more else "max_queued_messages 999999"
        return self.start_with(
            f"per_listener_settings true\npersistence true\npersistence_location ./\n{queue}\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nacl_file acl\n"
            f"log_type error\nlog_type notice\nlog_type subscribe\n{more}\n"
        )

    def shipped_settings(self):
        text = (REPO / "mosquitto/mosquitto.conf").read_text()
        assert text.count("listener 8883") == 1
        return text.replace("listener 8883", f"listener {self.port} 127.0.0.1")

    def start_with(self, settings):
        for path in self.folder.iterdir():
            path.chmod(0o666)
        (self.folder / "conf").write_text(settings)
        with (self.folder / "log").open("a") as log:
            arguments = [self._program, "-c", "conf"]
            self._process = subprocess.Popen(arguments, stderr=log, cwd=self.folder)
        wait_for(self._listens)
        return self

    def log(self):
        return (self.folder / "log").read_text()

    def send(self, signal_number):
        self._process.send_signal(signal_number)

    def make_certificates(self):
        """As mosquitto-tls(7) says, for the name localhost."""
        for words in (
            "req -new -x509 -extensions v3_ca -keyout ca.key -out ca.crt -nodes -subj /CN=ca",
            "genrsa -out server.key 2048",
            "req -out server.csr -key server.key -new -subj /CN=localhost",
            "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
        ):
            command(*words.split(), start=[program("openssl")], cwd=self.folder)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def set_acl(self, text):
        (self.folder / "acl").write_text(text + "\n")
        if self._process:
            self._process.send_signal(signal.SIGHUP)

    def stop(self, kill=False):
        if self._process:
            self.send(signal.SIGKILL if kill else signal.SIGTERM)
            self._process.wait()
        self._process = None

    def subscribe(self, topics="edge-fer/#"):
        self._subscribers.append(Subscriber(self.port, f"test-{len(self._subscribers)}", topics))
        return self._subscribers[-1]

    def close(self):
        for subscriber in self._subscribers:
            subscriber.client.disconnect()
        self.stop(kill=True)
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
