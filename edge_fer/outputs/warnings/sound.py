"""Warnings as generated tones, played through ALSA by `aplay`."""

import io
import time
import wave

import numpy as np

from edge_fer.outputs.warnings.messages import Level, WarningStart
from edge_fer.outputs.warnings.program import ProgramOutput
from edge_fer.outputs.warnings.settings import WarningSettings

# At this rate a whole warning fits in a pipe, so playing needs no file and never waits to write.
RATE_HZ = 24_000
_FADE_S = 0.005  # A tone that starts or ends abruptly clicks.
_RECHECK_S = 30.0


def _wav(samples: bytes) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as wav:
        wav.setnchannels(1)
        wav.setsampwidth(2)
        wav.setframerate(RATE_HZ)
        wav.writeframes(samples)
    return file.getvalue()


def samples_of(level: Level) -> bytes:
    """Returns a warning's sound as 16-bit mono samples."""
    parts = []
    for pitch_hz, on_s, off_s in level.beeps:
        times_s = np.arange(round(on_s * RATE_HZ)) / RATE_HZ
        fade = np.minimum(np.minimum(times_s, on_s - times_s) / _FADE_S, 1)
        parts += [fade * np.sin(2 * np.pi * pitch_hz * times_s), np.zeros(round(off_s * RATE_HZ))]
    return (np.concatenate(parts) * level.loudness * 32767).astype(np.int16).tobytes()


class Sound(ProgramOutput):
    """The output that plays each warning through a speaker."""

    name = "sound"
    fix = "install alsa-utils, and set warnings.sound_device to a name from `aplay -L`"

    def __init__(self, device: str | None) -> None:
        super().__init__(["aplay", "-q", *([f"--device={device}"] if device else [])])
        self._checked_s: float | None = None

    def start(self, warning: WarningStart) -> None:
        self.run(_wav(samples_of(warning.level)))

    def poll(self) -> float | None:
        # Opens the device and plays nothing, so that a missing speaker shows before it is needed.
        now_s = time.monotonic()
        if self._checked_s is None or (self.fault and now_s - self._checked_s >= _RECHECK_S):
            self._checked_s = now_s
            if not self.busy:
                self.run(_wav(b""))
        return super().poll() or (_RECHECK_S if self.fault else None)


def from_settings(settings: WarningSettings) -> Sound | None:
    return Sound(settings.sound_device) if settings.sound else None
