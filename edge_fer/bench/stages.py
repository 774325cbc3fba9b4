"""Where the pipeline's time goes, and how exact the follower is between meshes."""

import statistics
from collections.abc import Sequence

from edge_fer.bench.timer import spread_ms, watch_calls
from edge_fer.driver.monitor import Monitor
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.tracker import Tracker
from edge_fer.sources.frame import Frame


def time_stages(frames: Sequence[Frame], monitor: Monitor) -> dict[str, dict[str, float]]:
    """Runs the real `step`, with a stopwatch around each method that it calls."""
    recognizer = monitor.recognizer
    times_s = {
        "landmarks": watch_calls(recognizer.landmarks, "track"),
        "eyes_and_mouth": watch_calls(recognizer.states, "read"),
        "voters": watch_calls(recognizer.expressions, "logits"),
        "policy": watch_calls(monitor.policy, "update"),
    }
    for time_s, image in frames:
        monitor.step(image, time_s)
    return {stage: spread_ms(times) for stage, times in times_s.items() if times}


def centre_error(frames: Sequence[Frame]) -> float | None:
    """The worst part's median distance from where the mesh on every frame puts it, in eye gaps."""
    following, meshing = Tracker(Seat()), Tracker(Seat(), mesh_age_s=0.0)
    errors = []
    for time_s, image in frames:
        face, reference = following.track(image, time_s), meshing.track(image, time_s)
        if face and reference:
            ours, theirs = face.shape, reference.shape
            eye_gap_px = abs(theirs.left_eye - theirs.right_eye)
            errors.append([abs(ours[part] - theirs[part]) / eye_gap_px for part in range(3)])
    return max(map(statistics.median, zip(*errors, strict=True)), default=None)
