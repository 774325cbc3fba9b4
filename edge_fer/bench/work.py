"""Counts the pipeline's work in figures that are the same on every machine."""

from collections.abc import Sequence
from typing import Any

from edge_fer.bench.timer import watch_calls
from edge_fer.driver.monitor import Monitor
from edge_fer.perception.face.tracker import Tracker
from edge_fer.runtime import Interpreter
from edge_fer.sources.frame import Frame


def multiply_adds(interpreter: Interpreter) -> int:
    """Counts the multiply-adds in one run of a model's convolutions and dense layers."""
    shapes = {tensor["index"]: tensor["shape"] for tensor in interpreter.get_tensor_details()}
    total = 0
    for op in interpreter._get_ops_details():  # It has no public list of its operations.
        if op["op_name"] in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
            output, weights = shapes[op["outputs"][0]], shapes[op["inputs"][1]]
            total += int(output.prod()) * int(weights.prod() // output[-1])
    return total


def count_work(frames: Sequence[Frame], monitor: Monitor, fps: float) -> dict[str, Any]:
    """Multiply-adds a frame in the int8 networks, and runs a second of the two float networks."""
    recognizer, tracker = monitor.recognizer, monitor.recognizer.landmarks
    networks = [model.network for model in recognizer.bundle.models]
    networks += [recognizer.states.eye.network, recognizer.states.mouth.network]
    rates = {}
    if isinstance(tracker, Tracker):  # The `mediapipe` package does not show what it runs.
        networks.append(tracker.follower.network.network)
        rates["meshes_per_s"] = watch_calls(tracker.mesh, "fit_frame")
        rates["detections_per_s"] = watch_calls(tracker.search.detector, "detect_frame")
    runs = [(multiply_adds(net.interpreter), watch_calls(net, "run")) for net in networks]
    for time_s, image in frames:
        monitor.step(image, time_s)
    total = sum(each * len(calls) for each, calls in runs)
    return {
        "multiply_adds": round(total / len(frames)),
        **{name: round(len(calls) * fps / len(frames), 2) for name, calls in rates.items()},
    }
