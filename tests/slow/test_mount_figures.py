"""The mount check's figures in docs/viewing.md: `make mount-figures`."""

import itertools
from collections import Counter

import cv2
import pytest

from edge_fer.driver.mount.faults import Fault
from tests.mounts import BAD_ANGLES, BAD_MOUNTS, checks, first_verdict, framed, posed
from tests.support import data

pytestmark = pytest.mark.slow
SIZES = [(640, 480), (1280, 720), (480, 360)]


def outcome(name, image, wanted=frozenset()):
    faults = set(first_verdict(image).judge.faults)
    if faults != wanted:
        print(name, sorted(fault.name for fault in faults))
    return "approved" if not faults else "named" if wanted and wanted <= faults else "other advice"


def test_bad_mounts_made_from_many_people(recognizer):
    paths = sorted(data("london/neutral").iterdir())[5::16]
    paths += sorted(data("cabin-frames/no-yawn").glob("*[68].jpg"))[::25]
    good, bad = Counter(), Counter()
    for path, size in zip(paths, itertools.cycle(SIZES)):
        face = recognizer.find(cv2.imread(str(path)))
        good[result := outcome(path.name, framed(face, size=size))] += 1
        for name, (make, wanted) in BAD_MOUNTS.items() if result == "approved" else ():
            bad[outcome(f"{path.name} {size} {name}", make(face, size), wanted)] += 1
    print("well framed:", good, "made bad:", bad)
    assert bad["approved"] <= 0.02 * bad.total()


def test_true_angles_of_people_6_to_10():
    fine = [(0, 0), (0, 30), (0, -30), (15, 15), (-15, -15), (30, 0), (-15, 30)]
    steep = [(angles, fault) for fault, angles in BAD_ANGLES.items()]
    steep += [((0, 75), Fault.TOO_FAR_LEFT), ((0, -75), Fault.TOO_FAR_RIGHT)]
    steep += [((-60, pan_deg), Fault.TOO_HIGH) for pan_deg in (-30, 30)]
    people = range(6, 11)
    good = Counter(outcome((n, angles), posed(n, *angles)) for n in people for angles in fine)
    bad = Counter(
        outcome((n, angles), posed(n, *angles), {fault}) for n in people for angles, fault in steep
    )
    print("within 35°:", good, "60° or more:", bad)
    assert good["approved"] >= 0.9 * good.total()
    assert bad["approved"] <= 0.15 * bad.total()


def frames_of(path, seconds=20):
    capture = cv2.VideoCapture(str(path))
    fps = capture.get(cv2.CAP_PROP_FPS)
    for index in range(round(seconds * fps)):
        if capture.grab() and index % round(fps / 5 + 0.49) == 0:
            yield index / fps, capture.retrieve()[1]


def test_real_drives():
    """The first eight people have a passenger beside them, so their seat is set."""
    first_verdicts = Counter()
    for path in sorted([*data("drives").glob("*.mp4"), *data("clips").glob("drive-*")]):
        seat = "right" if "p01" < path.name < "p09" else "any"
        said = (
            "+".join(fault.name for fault in check.judge.faults) or check.judge.state
            for check in checks(frames_of(path), seat)
        )
        verdicts = [verdict for verdict, _ in itertools.groupby(said)][1:]
        print(path.name, *verdicts)
        first_verdicts[verdicts[0] if verdicts else "too short"] += 1
    print(first_verdicts)
    assert first_verdicts["good"] >= first_verdicts.total() / 2
