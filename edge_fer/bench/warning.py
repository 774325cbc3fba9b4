"""The delay from an alert to its first sound."""

import os
import select
import shutil
import statistics
import time
from pathlib import Path

from edge_fer.events.kinds import AlertEvent
from edge_fer.outputs.warnings.sound import Sound
from edge_fer.service.dispatcher import EventDispatcher
from edge_fer.service.settings import Settings
from edge_fer.service.trip import Trip
from edge_fer.store.outbox import Outbox

_ALERTS = 10
_TIMEOUT_S = 5.0


def _drain(pipe: int) -> None:
    """Returns when the pipe has been quiet for a moment."""
    while select.select([pipe], [], [], 0.15)[0]:
        os.read(pipe, 65536)


def time_warning(scratch: Path) -> dict[str, float] | None:
    """From handing over the event to the first samples leaving `aplay`; None if it cannot play.

    ALSA's file plugin takes the speaker's place, so a sound card's own delay is not included.
    """
    if shutil.which("aplay") is None:
        return None
    os.mkfifo(scratch / "speaker")
    speaker = os.open(scratch / "speaker", os.O_RDWR)
    sound = Sound(f'file:FILE="{scratch}/speaker",FORMAT=raw')
    outbox = Outbox(scratch / "warnings", 1, may_use_memory=False)
    dispatcher = EventDispatcher(Settings(), Trip("bench", "", False), outbox, [sound])
    delays_ms = []
    try:
        for n in range(_ALERTS):
            _drain(speaker)
            began_s = time.perf_counter()
            dispatcher.send([AlertEvent(n, n, "sleep", "start", str(n))], n, None)
            if not select.select([speaker], [], [], _TIMEOUT_S)[0]:
                return None
            delays_ms.append(round((time.perf_counter() - began_s) * 1000, 1))
            dispatcher.send([AlertEvent(n, n, "sleep", "end", str(n))], n, None)
    finally:
        dispatcher.close(0, hurry=lambda: True)
        os.close(speaker)
    return {"median_ms": round(statistics.median(delays_ms), 1), "worst_ms": max(delays_ms)}
