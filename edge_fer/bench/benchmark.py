"""Runs every measurement on one source, and puts the result in words."""

import os
import platform
import re
import tempfile
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from msgspec.structs import replace

from edge_fer import __version__
from edge_fer.bench.contenders import compare
from edge_fer.bench.service import PlayedCamera, time_live, time_start
from edge_fer.bench.stages import centre_error, time_stages
from edge_fer.bench.warning import time_warning
from edge_fer.service.daemon import monitor_for
from edge_fer.service.settings import Settings
from edge_fer.sources import portraits
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.choose import camera_opener, frames_from
from edge_fer.sources.frame import Frame
from edge_fer.sources.writer import write_video

_MAX_FRAME_BYTES = 600e6
_FILE_S, _CAMERA_S = 30.0, 10.0
_RATES = (10, 15, 30)


def _hardware() -> str:
    name = platform.processor()
    with suppress(OSError):
        cpuinfo = Path("/proc/cpuinfo").read_text()
        name = (re.findall(r"^(?:Model|model name)\s*: (.*)", cpuinfo, re.MULTILINE) or [name])[-1]
        # int8 kernels are several times faster with these.
        name += "".join(f" +{flag}" for flag in ("avx512_vnni", "asimddp") if flag in cpuinfo)
    return f"{name}, {platform.machine()}, {os.cpu_count()} cores"


def _load_frames(camera: CameraSettings, seconds: float) -> list[Frame]:
    frames = []
    with closing(frames_from(camera, seconds)) as source:
        for frame in source:
            frames.append(frame)
            if len(frames) * frame.image.nbytes > _MAX_FRAME_BYTES:
                break
    return [frame for frame in frames if frame.image.shape == frames[0].image.shape]


def _live(settings: Settings, frames: list[Frame], fps: float) -> dict[str, float]:
    """On the real camera if the source is one, else on the frames played in real time."""
    camera = replace(settings.camera, fps=fps)
    if camera.source is not None and (open_camera := camera_opener(camera)):
        return time_live(replace(settings, camera=camera), open_camera)
    played = replace(settings, camera=CameraSettings(fps=fps))  # They are upright already.
    return time_live(played, partial(PlayedCamera, frames, fps))


def benchmark(settings: Settings) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        # As in a replay, nothing is published or sounded, and no speed source is opened.
        settings = replace(settings.for_replay(mqtt_url=None, warn=False), state_dir=Path(scratch))
        camera = settings.camera
        open_camera = None if camera.source is None else camera_opener(camera)
        if camera.source is None:
            frames = list(portraits.demo_stream())
        else:
            frames = _load_frames(camera, _CAMERA_S if open_camera else _FILE_S)
        start_source = camera.source
        if camera.source is None or open_camera:  # No face from a camera is written to the disk.
            start_source = f"{scratch}/demo.avi"
            write_video(Path(start_source), portraits.demo_stream(), portraits.FPS)
        flags = ["--source", str(start_source), "--state-dir", scratch]
        flags += ["--models", str(settings.models)] if settings.models else []
        new_monitor = partial(monitor_for, settings)
        result = {
            "hardware": _hardware(),
            "software": f"edge-fer {__version__}, Python {platform.python_version()}, "
            f"OpenCV {cv2.__version__}, NumPy {np.__version__}",
            "models": new_monitor().recognizer.bundle.id,
            "frames": len(frames),
            "size": frames[0].image.shape[1::-1],
            **time_start(flags),
            "stages": time_stages(frames, new_monitor()),
            "centre_error": centre_error(frames),
            "live": {str(fps): _live(settings, frames, fps) for fps in _RATES},
            "first_sound": time_warning(Path(scratch)),
            **compare(frames, new_monitor),
        }
    package = result.get("mediapipe")
    result["ratio"] = package and round(result["pipeline"]["cpu_ms"] / package["cpu_ms"], 3)
    return result


def describe(result: dict[str, Any]) -> str:
    lines = [
        "{hardware}\n{software}\n{frames} frames of {size[0]}×{size[1]}, {models}\n".format(
            **result
        ),
        f"{'ms a frame':22}{'CPU':>8}{'median':>8}{'99th':>8}",
    ]
    rows = {f"  {stage}": times for stage, times in result["stages"].items()}
    rows |= {
        name: times
        for name, times in result.items()
        if isinstance(times, dict) and "cpu_ms" in times
    }
    for name, times in rows.items():
        cpu = f"{times['cpu_ms']:.3f}" if "cpu_ms" in times else ""
        lines.append(
            f"{name.replace('_', ' '):22}{cpu:>8}{times['median_ms']:8.3f}{times['p99_ms']:8.3f}"
        )
    lines.append(
        "\nInstall the `mediapipe` extra to compare with that package."
        if result["ratio"] is None
        else f"\nThe pipeline takes {result['ratio']:.2f} of the CPU of mediapipe's mesh alone."
    )
    if result["centre_error"] is not None:
        lines.append(f"Centres are within {result['centre_error']:.1%} of the mesh on every frame.")
    lines += [
        f"Live, capped at {cap}: {live['fps']} frames a second, {live['core_share']:.1%} of a core."
        for cap, live in result["live"].items()
    ]
    lines.append(
        "Install alsa-utils to time the warning sound."
        if result["first_sound"] is None
        else "A sound starts {median_ms} ms after its alert, and {worst_ms} ms at worst.".format(
            **result["first_sound"]
        )
    )
    lines.append(
        "First result in {first_result_s} s, help in {help_s} s, peak {peak_mb} MB.".format(
            **result
        )
    )
    return "\n".join(lines)
