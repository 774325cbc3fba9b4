"""A vehicle's whole service behind the camera, given 100 made-up events a second until SIGTERM."""

import itertools
import signal
import sys
import threading
import time
from pathlib import Path

from edge_fer.events.kinds import AlertEvent, StatusEvent
from edge_fer.outputs.console import Console
from edge_fer.outputs.mqtt import publisher
from edge_fer.service.dispatcher import EventDispatcher
from edge_fer.service.outputs import OutputContext, open_outputs
from edge_fer.service.settings import load_settings
from edge_fer.service.trip import Trip
from edge_fer.store.outbox import Outbox


def main(url, folder):
    publisher.FIRST_RETRY_S = 0.1  # so that more kills meet events on their way
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    settings = load_settings(None, {"mqtt.url": url, "state_dir": Path(folder)})
    trip, outbox = Trip("van", "made up", replay=False), Outbox(Path(folder), 128, False)
    outputs = open_outputs(OutputContext(settings, trip, outbox, ()))
    dispatcher = EventDispatcher(settings, trip, outbox, [*outputs, Console(as_json=True)])
    for n in itertools.count():
        if n % 2 == 0 and stopping.is_set():
            break
        dispatcher.send([AlertEvent(n, n, "yawn", ("start", "end")[n % 2], str(n // 2))], n, None)
        time.sleep(0.01)
    dispatcher.send([StatusEvent(n, n, "stopped")], n, None)
    dispatcher.close(60, hurry=lambda: False)


if __name__ == "__main__":
    main(*sys.argv[1:])
