"""Helpers that many tests share."""

import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path

import jsonschema
import pytest

from edge_fer.sources.files import VideoFile

REPO = Path(__file__).parents[1]
EDGE_FER = (sys.executable, "-m", "edge_fer")
SCHEMA = jsonschema.Draft202012Validator(json.loads((REPO / "docs/event.schema.json").read_text()))


def require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return present


def program(name):
    return require(shutil.which(name) or shutil.which(name, path="/usr/sbin"), f"needs {name}")


def data(name=""):
    path = REPO.parent / "shared/data" / name
    require(path.exists(), "needs the face data sets, which may not be redistributed")
    return path


@cache
def clip(name):
    return list(VideoFile(data(f"clips/{name}")))


def command(*arguments, start=EDGE_FER, ok=True, **options):
    done = subprocess.run(
        [*start, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stderr + done.stdout
    return done


def ffmpeg(*arguments):
    command("-v", "error", *arguments, start=[program("ffmpeg")])


def json_lines(*arguments, **options):
    output = command(*arguments, "--json", **options).stdout
    return [json.loads(line) for line in output.splitlines()]


def refusal(*arguments, **options):
    """The one line that a refused command prints: the cause, then the next step."""
    (line,) = command(*arguments, ok=False, **options).stderr.splitlines()
    assert "; " in line
    return line


def wait_for(condition, timeout_s=20):
    until_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < until_s, "timed out"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def values(events, field):
    """One field of events or records, with repeats in a row left out."""
    found = [e.get(field) if isinstance(e, dict) else getattr(e, field, None) for e in events]
    found = [value for value in found if value is not None]
    return [value for index, value in enumerate(found) if found[index - 1 : index] != [value]]


def assert_sound_trip(records):
    for record in records:
        SCHEMA.validate(record)
        assert record["began_s"] <= record["offset_s"]
    assert [record["seq"] for record in records] == list(range(1, len(records) + 1))
    assert len({record["id"] for record in records}) == len(records)
    offsets = [record["offset_s"] for record in records]
    assert offsets == sorted(offsets)
    alerts = [(r["alert_id"], r["state"]) for r in records if r["type"] == "alert"]
    for alert_id, _ in alerts:
        assert [state for other, state in alerts if other == alert_id] == ["start", "end"]
    assert records[-1]["status"] == "stopped"


class Service:
    """`edge-fer run --json` in its own process. The fake picamera2 and gpiod are on its path."""

    def __init__(self, *arguments, env=(), start=(*EDGE_FER, "run", "--json")):
        self.process = subprocess.Popen(
            [*start, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "PYTHONPATH": str(REPO / "tests/fakes"), **dict(env)},
        )
        self.records = []
        self._unread = queue.Queue()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            if line.endswith("\n"):
                self.records.append(json.loads(line))
                self._unread.put(self.records[-1])
        self._unread.put(None)

    def next(self, **fields):
        while record := self._unread.get(timeout=30):
            if fields.items() <= record.items():
                return record
        pytest.fail(f"it ended: {self.process.stderr.read()}")

    def end(self, kill=False, timeout_s=10):
        """Returns what it wrote to standard error."""
        (self.process.kill if kill else self.process.terminate)()
        self.process.wait(timeout_s)
        self._reader.join()
        return self.process.stderr.read()


class Collector:
    """`edge-fer collect` in its own process."""

    def __init__(self, *arguments):
        self.process = subprocess.Popen(
            [*EDGE_FER, "collect", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._lines = []
        self._reader = threading.Thread(target=lambda: self._lines.extend(self.process.stdout))
        self._reader.start()

    def said(self, words):
        wait_for(lambda: words in "".join(self._lines) or not self._reader.is_alive(), 60)
        assert words in "".join(self._lines)
        return self

    def end(self, kill=False):
        """Returns all that it wrote."""
        (self.process.kill if kill else self.process.terminate)()
        assert self.process.wait(20) == 0 or kill
        self._reader.join()
        self.process.stdout.close()
        assert "Traceback" not in "".join(self._lines)
        return "".join(self._lines)
