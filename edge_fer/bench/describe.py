"""Puts the benchmark's result in words."""

from typing import Any


def describe(result: dict[str, Any]) -> str:
    parts = (_setting, _table, _pipeline, _service)
    return "\n\n".join([*("\n".join(part(result)) for part in parts), result["verdict"]["words"]])


def _setting(result: dict[str, Any]) -> list[str]:
    return [
        result["hardware"],
        f"int8 instructions: {', '.join(result['int8_instructions']) or 'none'}",
        result["software"],
        "{frames} frames of {size[0]}×{size[1]} at {fps:g} a second, {models}".format(**result),
    ]


def _table(result: dict[str, Any]) -> list[str]:
    rows = {f"  {stage}": times for stage, times in result["stages"].items()}
    rows |= {
        name: times
        for name, times in result.items()
        if isinstance(times, dict) and "cpu_ms" in times
    }
    lines = [f"{'ms a frame':22}{'CPU':>8}{'median':>8}{'99th':>8}"]
    for name, times in rows.items():
        cpu = f"{times['cpu_ms']:.3f}" if "cpu_ms" in times else ""
        lines.append(
            f"{name.replace('_', ' '):22}{cpu:>8}{times['median_ms']:8.3f}{times['p99_ms']:8.3f}"
        )
    return lines


def _pipeline(result: dict[str, Any]) -> list[str]:
    work = result["work"]
    lines = [
        "Install the `mediapipe` extra to compare with that package."
        if result["ratio"] is None
        else f"The pipeline takes {result['ratio']:.2f} of the CPU of mediapipe's mesh alone.",
        f"The int8 networks take {work['multiply_adds'] / 1e6:.1f} million multiply-adds a frame.",
    ]
    if "meshes_per_s" in work:
        lines.append(
            "The mesh runs {meshes_per_s} times a second, and the face detector "
            "{detections_per_s}.".format(**work)
        )
    if result["centre_error"] is not None:
        lines.append(
            f"Eyes and mouth lie {result['centre_error']:.1%} of the eye distance from where a "
            "mesh on every frame puts them."
        )
    return lines


def _service(result: dict[str, Any]) -> list[str]:
    lines = [
        f"The service on a camera, set to {cap}: {live['fps']} frames a second, "
        f"{live['core_share']:.1%} of a core, {live['peak_mb']} MB."
        for cap, live in result["live"].items()
    ]
    return [
        *lines,
        "Replaying a file: the first event after {first_result_s} s, and {peak_mb} MB. "
        "--help takes {help_s} s.".format(**result),
        "Install alsa-utils to time the warning sound."
        if result["first_sound"] is None
        else "A sound starts {median_ms} ms after its alert, and {worst_ms} ms at worst.".format(
            **result["first_sound"]
        ),
    ]
