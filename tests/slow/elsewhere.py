"""Compares the labels of another installation with this one's."""

from edge_fer.sources.pictures import pictures_under
from tests.support import data, json_lines


def labels_here_and_there(start, count, **options):
    pictures = pictures_under(data("taiwanese"))
    pictures = pictures[:: len(pictures) // count][:count]
    return json_lines("predict", *pictures), json_lines(
        "predict", *pictures, start=start, **options
    )


def assert_same_labels(here, there):
    """Rounding differs between builds, so a near tie may fall either way."""
    changed = [
        ours
        for ours, theirs in zip(here, there, strict=True)
        if ours["emotion"] != theirs["emotion"]
    ]
    print(f"\n{len(here) - len(changed)} of {len(here)} labels are the same")
    for line in changed:
        second, best = sorted(line["scores"].values())[-2:]
        assert best - second < 0.1
