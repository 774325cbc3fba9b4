"""Debounces each frame's faults into a steady verdict. It is handed timestamps."""

import math
from collections.abc import Set
from typing import Literal

from edge_fer.driver.filters import ROUNDING_S
from edge_fer.driver.mount.faults import Fault

State = Literal["checking", "good", "bad"]
_Frames = list[tuple[float, Set[Fault]]]  # the length and faults of each, newest first

# The verdict changes when the other one has held for this much of the window. A mirror check is
# shorter: after 3 s, a glance is an alert.
HOLD_S, WINDOW_S = 3.5, 5.0
# A first verdict that is still open after this long is bad: a mount must work nearly all the time.
_UNDECIDED_S = 10.0
# Advice is added when its fault fills the first of these in the window, and stays to the second.
_LISTED_FROM_S, _LISTED_TO_S = 3.0, 1.5
# A yawn, a blink or a hand at the mouth says nothing about the mount, so its time is left out. One
# that lasts longer than this is counted after all.
_MAX_PAUSE_S = 6.0
_PASSING = {Fault.EYES_CLOSED, Fault.MOUTH_HIDDEN}
# One frame stands for no more than the first of these. After the second, the check starts again.
_MAX_FRAME_S, MAX_GAP_S = 1.0, 3.0
LONGEST_CHECK_S = _UNDECIDED_S + _MAX_PAUSE_S


def _within_window(frames: _Frames) -> _Frames:
    """As many as fill the window, with the oldest cut short to fit."""
    kept, left_s = [], WINDOW_S
    for length_s, faults in frames:
        if left_s > 0:
            kept.append((min(length_s, left_s), faults))
        left_s -= length_s
    return kept


class MountJudge:
    """Approves a mount that has been free of every fault for most of the last few seconds."""

    def __init__(self) -> None:
        self._last_s = -math.inf
        self._start()

    def _start(self) -> None:
        self.state: State = "checking"
        self.faults: tuple[Fault, ...] = ()  # at least one when the state is bad, else none
        self._frames: _Frames = []
        self._counted_s = self._paused_s = 0.0

    def update(self, time_s: float, faults: Set[Fault], is_yawning: bool = False) -> None:
        passed_s, self._last_s = time_s - self._last_s, time_s
        if passed_s > MAX_GAP_S:
            self._start()
            return
        if is_yawning or (faults and faults <= _PASSING):
            if self._paused_s < _MAX_PAUSE_S:
                self._paused_s += passed_s
                return
        else:
            self._paused_s = max(self._paused_s - passed_s, 0.0)
        self._frames = _within_window([(min(passed_s, _MAX_FRAME_S), faults), *self._frames])
        self._counted_s += passed_s
        self._decide()

    def _decide(self) -> None:
        good_s = sum(length_s for length_s, faults in self._frames if not faults)
        bad_s = sum(length_s for length_s, faults in self._frames if faults)
        is_overdue = self.state == "checking" and self._counted_s >= _UNDECIDED_S
        if good_s + ROUNDING_S >= HOLD_S:
            self.state, self.faults = "good", ()
        elif bad_s + ROUNDING_S >= HOLD_S or (is_overdue and bad_s) or self.state == "bad":
            self.state, self.faults = "bad", self._worth_listing()

    def _worth_listing(self) -> tuple[Fault, ...]:
        fault_s = dict.fromkeys(Fault, 0.0)
        for length_s, faults in self._frames:
            for fault in faults:
                fault_s[fault] += length_s
        lasting = tuple(
            fault
            for fault in Fault
            if fault_s[fault] >= (_LISTED_TO_S if fault in self.faults else _LISTED_FROM_S)
        )
        still_seen = tuple(fault for fault in self.faults if fault_s[fault])
        return lasting or still_seen or (max(Fault, key=fault_s.__getitem__),)
