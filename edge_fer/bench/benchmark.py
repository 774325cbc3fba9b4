"""Runs every measurement on one source."""

import math
import platform
import tempfile
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from msgspec.structs import replace

from edge_fer import __version__
from edge_fer.bench import machine
from edge_fer.bench.contenders import compare
from edge_fer.bench.service import as_jpegs, time_live
from edge_fer.bench.stages import centre_error, time_stages
from edge_fer.bench.start import time_start
from edge_fer.bench.verdict import judge
from edge_fer.bench.warning import time_warning
from edge_fer.bench.work import count_work
from edge_fer.service.bundles import installed_bundle
from edge_fer.service.daemon import monitor_for
from edge_fer.service.settings import Settings
from edge_fer.sources import portraits
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.choose import camera_opener, frames_from
from edge_fer.sources.frame import Frame
from edge_fer.sources.writer import write_video

_MAX_FRAME_BYTES = 600e6
_FILE_S, _CAMERA_S = 30.0, 10.0
_OTHER_LIVE_FPS = 30.0


def _load_frames(camera: CameraSettings, seconds: float) -> list[Frame]:
    frames = []
    with closing(frames_from(camera, seconds)) as source:
        for frame in source:
            frames.append(frame)
            if len(frames) * frame.image.nbytes > _MAX_FRAME_BYTES:
                break
    return [frame for frame in frames if frame.image.shape == frames[0].image.shape]


def thinned(frames: Sequence[Frame], fps: float) -> list[Frame]:
    """The first frame of each period, as from a camera that is set to this rate."""
    periods = {math.floor(frame.time_s * fps + 0.25): frame for frame in reversed(frames)}
    return list(periods.values())[::-1]


def _replay_flags(settings: Settings, is_file: bool) -> list[str]:
    camera, source = settings.camera, Path(str(settings.camera.source))
    flags = {
        "state-dir": settings.state_dir,
        "models": settings.models and settings.models.resolve(),
    }
    if is_file:
        return _as_flags(
            flags | {"source": source.resolve(), "fps": camera.raw_fps, "track": camera.track}
        )
    source = settings.state_dir / "demo.avi"  # No face from a camera is written to the disk.
    write_video(source, portraits.demo_stream(), portraits.FPS)
    return _as_flags(flags | {"source": source})


def _as_flags(values: dict[str, Any]) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value is not None]


def benchmark(settings: Settings) -> dict[str, Any]:
    """Every figure, at camera.fps or at the source's own rate if that is lower."""
    camera, cpuinfo = settings.camera, machine.read_cpuinfo()
    is_file = camera.source is not None and camera_opener(camera) is None
    if camera.source is None:
        every_frame = list(portraits.demo_stream())
    else:
        every_frame = _load_frames(camera, _FILE_S if is_file else _CAMERA_S)
    frames = thinned(every_frame, camera.fps) if is_file or camera.source is None else every_frame
    fps = round((len(frames) - 1) / frames[-1].time_s, 1) if frames[-1].time_s else camera.fps
    settings = replace(settings, models=settings.models or installed_bundle(settings.state_dir))
    with tempfile.TemporaryDirectory() as scratch:
        # As in a replay, nothing is published or sounded, and no speed source is opened.
        settings = replace(settings.for_replay(mqtt_url=None, warn=False), state_dir=Path(scratch))
        new_monitor = partial(monitor_for, settings)
        bundle = new_monitor().recognizer.bundle
        result = {
            "hardware": machine.hardware(cpuinfo),
            "int8_instructions": machine.int8_instructions(cpuinfo),
            "software": f"edge-fer {__version__}, Python {platform.python_version()}, "
            f"OpenCV {cv2.__version__}, NumPy {np.__version__}",
            "models": bundle.id,
            "frames": len(frames),
            "fps": fps,
            "size": frames[0].image.shape[1::-1],
            **time_start(_replay_flags(settings, is_file)),
            "stages": time_stages(frames, new_monitor()),
            "work": count_work(frames, new_monitor(), fps),
            "centre_error": None if bundle.manifest.needs_all_points else centre_error(frames),
            "live": {
                f"{rate:g}": time_live(settings, rate, as_jpegs(thinned(every_frame, rate), rate))
                for rate in sorted({camera.fps, _OTHER_LIVE_FPS})
            },
            "first_sound": time_warning(Path(scratch)),
            **compare(frames, new_monitor),
        }
    package, live = result.get("mediapipe"), result["live"][f"{camera.fps:g}"]
    result["ratio"] = package and round(result["pipeline"]["cpu_ms"] / package["cpu_ms"], 3)
    result["verdict"] = judge(
        camera.fps, live["fps"], live["core_share"], live["face_share"]
    )._asdict()
    return result
