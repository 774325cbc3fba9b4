"""A video file, read on its own timestamps and past any damage."""

import logging
import math
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from edge_fer.arrays import Image
from edge_fer.errors import DamageError, InputError
from edge_fer.perception.recognizer import Recognizer
from edge_fer.perception.state.reader import CLOSED_ABOVE
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.frame import Frame
from edge_fer.sources.pictures import is_picture, within_memory
from edge_fer.sources.timeline import Timeline

if TYPE_CHECKING:
    from edge_fer.sources.decoder import Decoder

log = logging.getLogger(__name__)

_DEFAULTS = CameraSettings()
# Most cameras write a keyframe at least this often.
_KEYFRAME_WAIT_S = 2.0
_EYE_CHECK_GAP_S = 0.5
# `frame_at` decodes its way to a frame that is nearer than this, and seeks to any other.
_SEEK_BEYOND_S = 10.0
_TRACK_SAMPLES = 12
# Where seeking cannot be trusted or the length is unknown, only this much of a track is sampled.
_TRACK_SAMPLE_S = 60.0
_LISTED_LOSSES = 3


class VideoFile:
    """A video file. Iterate over it once for every frame, or call `frame_at` for a few frames.

    If frames were lost, iterating gives all the others and then raises `DamageError`.
    """

    def __init__(self, path: Path, camera: CameraSettings = _DEFAULTS) -> None:
        self.path = path
        self._camera = camera
        self._decoder = decoder = _open(path)
        try:
            self._track = camera.track or self._choose_track()
            decoder.select(self._track)
            self.fps = self._frame_rate()
        except InputError:
            self.close()
            raise
        # For a progress bar: it is an estimate, and 0 if the file does not state its length.
        self.frame_count = round((decoder.stated_length_s or 0) * self.fps)
        self._lost: list[tuple[float, float]] = []  # from and to, in seconds
        self._end_s = 0.0  # of the last frame that could be used
        self._frames = self._usable_frames()
        self._asked_s = 0.0  # in the latest call of `frame_at`
        self._latest: tuple[float, Any] = (-math.inf, None)  # the frame that `frame_at` is on

    def __iter__(self) -> Iterator[Frame]:
        with within_memory(self.path):
            for time_s, frame in self._frames:
                yield Frame(time_s, self._decoder.to_image(frame))
        if not self._end_s:
            raise self._decoder.unreadable()
        if damage := self._describe_damage():
            lost_s = sum(to_s - from_s for from_s, to_s in self._lost if from_s < self._end_s)
            raise DamageError(f"{self.path} {damage}; copy it again if you can", lost_s)

    def length_s(self) -> float:
        """The video's length. A file that does not state it is read to its end."""
        if stated_s := self._decoder.stated_length_s:
            return stated_s
        deque(self._frames, maxlen=0)
        self._asked_s = math.inf
        return self._end_s

    def frame_at(self, time_s: float) -> Frame:
        """The first frame at or after a time. Asking in rising order avoids seeking."""
        is_behind, self._asked_s = time_s < self._asked_s, time_s
        if is_behind or time_s > max(self._latest[0], 0) + _SEEK_BEYOND_S:
            self._go_before(time_s, is_behind)
        while self._latest[0] < time_s and not math.isclose(self._latest[0], time_s):
            if (following := next(self._frames, None)) is None:
                if not self._end_s:
                    raise self._decoder.unreadable()
                if self._lost and self._lost[-1][0] >= self._end_s:
                    raise InputError(
                        f"{self.path} is cut off or damaged before {time_s:.1f} s; copy it again"
                    )
                raise InputError(f"{self.path} ends before {time_s:.1f} s; check the span")
            self._latest = following
        if any(from_s <= time_s < to_s for from_s, to_s in self._lost):
            raise InputError(f"{self.path} is damaged at {time_s:.1f} s; copy it again if you can")
        return Frame(self._latest[0], self._decoder.to_image(self._latest[1]))

    def sample_times(self, count: int) -> list[float]:
        """Times spread over as much of the video as `frame_at` reaches quickly."""
        length_s = self._decoder.stated_length_s or _TRACK_SAMPLE_S
        if not self._decoder.seeks_by_time:
            length_s = min(length_s, _TRACK_SAMPLE_S)
        return [length_s * index / count for index in range(count)]

    def close(self) -> None:
        self._decoder.close()

    def _choose_track(self) -> int:
        if self._decoder.track_count == 1:
            return 1
        if self._decoder.is_pipe:
            raise InputError(f"{self.path} is a pipe with several video tracks; give --track")
        changed_ns = self.path.stat().st_mtime_ns
        return _track_with_face(self.path, changed_ns, self._decoder.track_count, self._camera)

    def _frame_rate(self) -> float:
        stated = self._decoder.stated_fps
        if not self._decoder.is_raw or is_picture(self.path):
            return stated or self._camera.fps
        if fps := self._camera.raw_fps or stated:
            return fps
        if not any(self._decoder.frames()):
            raise self._decoder.unreadable()
        raise InputError(
            f"{self.path} is a raw stream that does not state its frame rate; give the rate that "
            "it was recorded at, with --fps or camera.raw_fps"
        )

    def _go_before(self, time_s: float, is_behind: bool) -> None:
        """Where timestamps are missing or may jump, a time is only found by counting from 0."""
        decoder = self._decoder
        if decoder.seeks_by_time and time_s > 1 and decoder.seek(decoder.start_s + time_s - 1):
            self._frames = self._usable_frames(after_seek=True)
        elif is_behind:
            decoder.close()
            self._decoder = _open(self.path)
            self._decoder.select(self._track)
            self._frames = self._usable_frames()
        else:
            return
        self._latest, self._lost = (-math.inf, None), []

    def _usable_frames(self, after_seek: bool = False) -> Iterator[tuple[float, Any]]:
        """The frames with their times. Those that damage has spoilt go to `_lost` instead."""
        decoder, step_s = self._decoder, 1 / self.fps
        timeline = Timeline(self.fps, decoder.clock_may_jump, decoder.start_s)
        end_s = 0.0  # of the last frame given
        is_damaged = False  # since that frame
        is_smeared = False  # that frame came after damage, and before the next sound keyframe
        retry_s = None  # when to stop waiting for such a keyframe
        for frame in decoder.frames():
            if frame is None:
                is_damaged, retry_s = True, None
                if decoder.is_raw:
                    timeline.place(None)
                continue
            stamp_s = decoder.stamp_s(frame)
            if frame.is_corrupt and not is_damaged:
                # In a stream with a fault in every frame, no wait would bring a better one.
                is_damaged, retry_s = True, end_s if is_smeared else None
            if is_damaged and not frame.key_frame and timeline.is_past(stamp_s):
                continue  # Damage can put frames out of order, which is no jump of the clock.
            time_s = timeline.place(stamp_s, is_damaged)
            gap = timeline.gap if end_s else None  # A file may start between two keyframes.
            if after_seek and not end_s:
                end_s = time_s
            elif gap and decoder.signs.lost_frames_between(*gap):
                is_damaged, retry_s = True, None
            is_sound_keyframe = frame.key_frame and not frame.is_corrupt
            if is_damaged and not is_sound_keyframe:
                retry_s = retry_s or time_s + _KEYFRAME_WAIT_S
                if time_s + step_s / 2 < retry_s:
                    continue
                # Until a keyframe, frames are built on the last one before the damage. If that
                # was a blink, they can show closed eyes long after the eyes have opened.
                if self._shows_closed_eyes(decoder.to_image(frame)):
                    retry_s = time_s + _EYE_CHECK_GAP_S
                    continue
            if is_damaged and time_s > end_s + step_s / 2:
                self._lost.append((end_s, time_s))
            elif not end_s and time_s > 1.5 * step_s:
                log.warning(
                    "%s has no picture before its first keyframe, at %.1f s", self.path, time_s
                )
            is_smeared = (is_smeared or is_damaged) and not is_sound_keyframe
            is_damaged, retry_s = False, None
            self._end_s = end_s = time_s + step_s
            yield time_s, frame
        if is_damaged:
            self._lost.append((end_s, max(timeline.last_s, end_s) + step_s))

    @cached_property
    def _recognizer(self) -> Recognizer:
        return Recognizer()

    def _shows_closed_eyes(self, image: Image) -> bool:
        reading = self._recognizer.recognize(self._camera.upright(image))
        return reading is not None and reading.eyes_closed > CLOSED_ABOVE

    def _describe_damage(self) -> str:
        holes = [(from_s, to_s) for from_s, to_s in self._lost if from_s < self._end_s]
        parts = []
        if holes:
            lost_s = sum(to_s - from_s for from_s, to_s in holes)
            places = [f"{from_s:.1f} to {to_s:.1f} s" for from_s, to_s in holes[:_LISTED_LOSSES]]
            more = [f"and {len(holes) - len(places)} more"] * (len(holes) > len(places))
            # With no timestamps, frames that are gone without trace cannot be counted.
            at_least = "at least " * self._decoder.is_raw
            parts.append(
                f"is damaged: {at_least}{lost_s:.1f} s of frames were lost "
                f"({', '.join(places + more)}), and the rest was read"
            )
        is_cut_off = self._decoder.is_cut_off()
        if is_cut_off or len(holes) < len(self._lost):
            known_ends_s = (self._decoder.stated_length_s or 0, *(to_s for _, to_s in self._lost))
            missing_s = max(known_ends_s) - self._end_s
            parts.append(
                f"is cut off {'' if is_cut_off else 'or damaged '}at {self._end_s:.1f} s"
                + (f", and {missing_s:.1f} s of frames were lost" if missing_s >= 0.5 else "")
            )
        return ". It also ".join(parts)


def _open(path: Path) -> "Decoder":
    from edge_fer.sources.decoder import Decoder

    return Decoder(path)


@lru_cache(maxsize=1024)  # `evaluate` opens a file many times, and the line is wanted once.
def _track_with_face(path: Path, changed_ns: int, count: int, camera: CameraSettings) -> int:
    recognizer = Recognizer()
    scores = [
        _face_score(path, replace(camera, track=track), recognizer) for track in range(1, count + 1)
    ]
    track = scores.index(max(scores)) + 1
    why = "which shows a face best" if max(scores) else "as none of them shows a face"
    log.warning(
        "%s: reading video track %d of %d, %s; --track chooses another", path, track, count, why
    )
    return track


def _face_score(path: Path, camera: CameraSettings, recognizer: Recognizer) -> float:
    """A driver's face is large and nearly always there. A pedestrian's is small, or soon gone."""
    widths = []  # as shares of the picture's
    with suppress(InputError), closing(VideoFile(path, camera)) as video:
        for time_s in video.sample_times(_TRACK_SAMPLES):
            with suppress(InputError):
                image = camera.upright(video.frame_at(time_s).image)
                if face := recognizer.find(image):
                    widths.append(face.box_xywh[2] / image.shape[1])
    return len(widths) * sum(widths)
