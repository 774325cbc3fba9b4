"""Times a step on every frame. Preparing the frame is left out, as decoding is."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from edge_fer.arrays import Image
from edge_fer.sources.frame import Frame


def spread_ms(times_s: list[float]) -> dict[str, float]:
    median, slowest = np.percentile(times_s, (50, 99)) * 1000
    return {"median_ms": round(median, 4), "p99_ms": round(slowest, 4)}


def watch_calls(owner: Any, name: str) -> list[float]:
    """Puts a stopwatch around an object's method. The list gains the seconds of each call."""
    method, times_s = getattr(owner, name), []

    def timed(*arguments: Any, **options: Any) -> Any:
        began_s = time.perf_counter()
        result = method(*arguments, **options)
        times_s.append(time.perf_counter() - began_s)
        return result

    setattr(owner, name, timed)
    return times_s


class Timing:
    """The times of one contender's steps, over several rounds."""

    def __init__(self) -> None:
        self._times_s: list[float] = []
        self._cpu_s = 0.0

    def add(self, step: Callable[[Image, float], Any], frames: Iterable[Frame]) -> None:
        for time_s, image in frames:
            cpu_s, began_s = time.process_time(), time.perf_counter()  # CPU of all threads
            step(image, time_s)
            self._times_s.append(time.perf_counter() - began_s)
            self._cpu_s += time.process_time() - cpu_s

    def result(self) -> dict[str, float]:
        cpu_ms = round(self._cpu_s / len(self._times_s) * 1000, 4)
        return {"cpu_ms": cpu_ms, **spread_ms(self._times_s)}
