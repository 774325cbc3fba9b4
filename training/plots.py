"""A run's results, as JSON and as plots."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.figure import Figure

from edge_fer.arrays import Floats

rcParams["text.parse_math"] = False  # Labels come from the user's data.


def write_results(
    folder: Path, results: dict[str, Any], histories: Sequence[list[dict[str, float]]]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metrics.json").write_text(json.dumps({**results, "curves": histories}, indent=2))
    _confusion(results["confusion"]).savefig(folder / "confusion.png")
    _shares(results).savefig(folder / "recall.png")
    _curves(histories).savefig(folder / "curves.png")


def _confusion(confusion: dict[str, dict[str, int]]) -> Figure:
    counts = np.array([list(row.values()) for row in confusion.values()])
    shares = counts / counts.sum(axis=1, keepdims=True)
    figure = Figure((6.5, 5.5), layout="constrained")
    axes = figure.add_subplot(xlabel="answer", ylabel="true label")
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    answers = list(next(iter(confusion.values())))
    axes.set_xticks(range(len(answers)), answers, rotation=45, ha="right")
    axes.set_yticks(range(len(confusion)), list(confusion))
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
    return figure


def _shares(results: dict[str, Any]) -> Figure:
    figure = Figure((9, 3.5), layout="constrained")
    panels = {"recall": "recall", "accuracy_by": "accuracy by voter and rule"}
    for axes, (key, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.bar_label(axes.barh(list(results[key]), list(results[key].values())), fmt="{:.0%}")
        axes.set(title=title, xlim=(0, 1.1))
        axes.invert_yaxis()
    return figure


def _curves(histories: Sequence[list[dict[str, float]]]) -> Figure:
    figure = Figure((9, 3.5), layout="constrained")
    panels = {"loss": "training loss", "accuracy": "held-out accuracy"}
    for axes, (key, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for history in histories:
            values = [epoch.get(key, np.nan) for epoch in history]
            axes.plot(range(1, len(values) + 1), values, marker=".")
        axes.set(title=title, xlabel="epoch")
    return figure


def write_similarity(path: Path, similarity: dict[str, Floats], edges_px: tuple[int, ...]) -> None:
    figure = Figure((11, 3.5), layout="constrained")
    for axes, (region, values), edge_px in zip(
        figure.subplots(1, 3), similarity.items(), edges_px, strict=True
    ):
        axes.plot(range(1, len(values) + 1), values)
        axes.plot(edge_px // 2, values[edge_px // 2 - 1], "ro")
        axes.set(title=region, xlabel="half-size, pixels", ylabel="similarity")
    figure.savefig(path)
