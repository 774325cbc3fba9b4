"""Turns a file's timestamps into times that start at 0 and only ever rise."""

# In MPEG-TS and its kin a longer leap is a restart of the recorder's clock, as FFmpeg also holds.
_CLOCK_JUMP_S = 10.0


class Timeline:
    """Gives each frame its time, even where the file's timestamps are missing or jump."""

    def __init__(self, fps: float, clock_may_jump: bool, zero_s: float) -> None:
        """`zero_s` is the timestamp that becomes time 0."""
        self._step_s = 1 / fps
        self._clock_may_jump = clock_may_jump
        self._zero_s = zero_s
        self.last_s = -self._step_s
        self._last_step_s = self._step_s
        self._last_stamp_s = zero_s - self._step_s
        # The timestamps on each side of the latest step, if that was unusually long.
        self.gap: tuple[float, float] | None = None

    def is_past(self, stamp_s: float | None) -> bool:
        return stamp_s is not None and stamp_s - self._zero_s <= self.last_s

    def place(self, stamp_s: float | None, after_damage: bool = False) -> float:
        """Returns the next frame's time. With no timestamp, it is one frame after the last."""
        time_s = due_s = self.last_s + self._step_s
        if stamp_s is not None:
            leap_s = stamp_s - self._zero_s - self.last_s
            jumps_ahead = leap_s > _CLOCK_JUMP_S and self._clock_may_jump and not after_damage
            if (jumps_ahead and self.last_s >= 0) or leap_s < -2 * self._step_s:
                self._zero_s = stamp_s - due_s
            elif leap_s > 0:
                time_s = max(stamp_s - self._zero_s, 0.0)
            else:  # A repeated timestamp. Half a step lets the following ones catch up.
                time_s = max(self.last_s + self._step_s / 2, 0.0)
        step_s = time_s - self.last_s
        self.gap = None
        if stamp_s is not None:
            if step_s > 1.5 * max(self._step_s, self._last_step_s):
                self.gap = self._last_stamp_s, stamp_s
            self._last_stamp_s = stamp_s
        self.last_s, self._last_step_s = time_s, step_s
        return time_s
