"""Filters over time, which behave the same at any frame rate."""

import math
from collections import deque
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value", bound=Hashable)

# Sums of frame times fall a rounding error short of a limit that they meet exactly.
ROUNDING_S = 1e-6


class Debouncer(Generic[Value]):
    """Debounces a value: it changes only after a new value has been seen for long enough."""

    def __init__(self, value: Value) -> None:
        self.value = value
        self.began_s = 0.0
        self._rivals: dict[Value, tuple[float, float]] = {}  # its lead, and when it first showed
        self._last: Value = value
        self._last_s = 0.0

    def update(self, time_s: float, seen: Value, hold_s: float) -> bool:
        """Takes one frame's value. Returns True if the debounced value has just changed to it."""
        passed_s = time_s - self._last_s
        # Time counts for what the last frame showed: against every rival, or for one.
        if self._rivals and self._last == self.value:
            self._rivals = {
                rival: (lead_s - passed_s, began_s)
                for rival, (lead_s, began_s) in self._rivals.items()
                if lead_s > passed_s
            }
        elif self._last in self._rivals:
            lead_s, began_s = self._rivals[self._last]
            self._rivals[self._last] = (lead_s + passed_s, began_s)
        self._last, self._last_s = seen, time_s
        if seen == self.value:
            return False
        lead_s, began_s = self._rivals.setdefault(seen, (0.0, time_s))
        if lead_s + ROUNDING_S < hold_s:
            return False
        self.reset(seen)
        self.began_s = began_s
        return True

    def reset(self, value: Value) -> None:
        self.value = self._last = value
        self._rivals = {}


class Episode:
    """A timer for one stretch of a condition, such as closed eyes.

    Time during which the condition is unknown neither lengthens the episode nor counts against it.
    """

    def __init__(self) -> None:
        self.is_on = False
        self.began_s = self.ended_s = -math.inf
        self.seen_s = 0.0  # its length, less the unknown time in it
        self._last: bool | None = False
        self._last_s = 0.0
        self._against_s = self._lapse_s = self._unknown_s = 0.0

    def update(self, time_s: float, holds: bool | None, release_s: float, forget_s: float) -> None:
        """Takes one frame's condition, which is None if unknown.

        The episode ends when the condition has been false for `release_s`, or unknown for
        `forget_s`.
        """
        # The time since the last frame counts for what that frame showed.
        passed_s, last = time_s - self._last_s, self._last
        self._last, self._last_s = holds, time_s
        self._unknown_s = self._unknown_s + passed_s if last is None else 0.0
        if self.is_on and self._unknown_s >= forget_s:
            self.is_on, self.ended_s = False, time_s - self._unknown_s
        if not self.is_on:
            if holds:
                self.is_on, self.began_s = True, time_s
                self.seen_s = self._against_s = self._lapse_s = 0.0
            return
        if last:
            self.seen_s += passed_s
            self._against_s = max(self._against_s - passed_s, 0.0)
        elif last is not None:
            self._against_s += passed_s
            self._lapse_s += passed_s
        if holds:  # A lapse that was too short to end it was a misreading, and is part of it.
            self.seen_s, self._lapse_s = self.seen_s + self._lapse_s, 0.0
        elif holds is not None:
            if last is not False:
                self.ended_s = time_s
            # At a very low frame rate, one frame is all that there is to go by.
            is_slow = last is not None and passed_s >= 2 * release_s
            self.is_on = self._against_s + ROUNDING_S < release_s and not is_slow

    def has_lasted(self, seconds: float) -> bool:
        return self.is_on and self.seen_s + ROUNDING_S >= seconds


class RecentSpans:
    """A sliding window that adds up the spans of time in it, such as glances."""

    def __init__(self, window_s: float) -> None:
        self._window_s = window_s
        self._spans: deque[list[float]] = deque()

    def cover(self, began_s: float, until_s: float) -> None:
        """Adds a span, or extends the last span if the two touch."""
        if self._spans and self._spans[-1][1] >= began_s - ROUNDING_S:
            self._spans[-1][1] = until_s
        else:
            self._spans.append([began_s, until_s])

    def clear(self) -> None:
        self._spans.clear()

    def within(self, now_s: float) -> tuple[int, float, float]:
        """Returns the number of spans in the window, their total length, and the first's start."""
        from_s = now_s - self._window_s
        while self._spans and self._spans[0][1] <= from_s:
            self._spans.popleft()
        if not self._spans:
            return 0, 0.0, now_s
        total_s = sum(until_s - max(began_s, from_s) for began_s, until_s in self._spans)
        return len(self._spans), total_s + ROUNDING_S, self._spans[0][0]
