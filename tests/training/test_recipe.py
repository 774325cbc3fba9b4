"""The recipe of the shipped bundle, its augmentation, and its search for copied pictures."""

import json
import sys

import cv2
import numpy as np
import pytest

from edge_fer.sources.pictures import read_picture
from edge_fer.sources.portraits import portrait
from tests.support import REPO, command, data

pytestmark = pytest.mark.training

RECIPE = {"start": [sys.executable, "-m", "convert.recipe"], "cwd": REPO}


def test_the_recipe_trains_on_the_sets_given_without_copies_of_test_pictures(tmp_path):
    (tmp_path / "data").mkdir()
    refused = command(tmp_path / "data", "--out", tmp_path / "run", ok=False, **RECIPE)
    assert "no set of expressions" in refused.stderr

    smile, other = portrait("smiling"), portrait("formal")
    for name, image in {
        "rafdb/test/happy/test_0001_aligned.jpg": smile,
        "rafdb/train/happy/train_00001_aligned.jpg": np.fliplr(smile),
        "rafdb/train/neutral/train_00002_aligned.jpg": other,
        "affectnet/neutral/1.jpg": other,
        "kdef/AF01/AF01HAS.JPG": smile,
        "kdef/AF01/AF01HAFL.JPG": smile,  # a full profile
        "kdef/AF05/AF05HAS.JPG": smile,  # a person who is kept to report
    }.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / "data" / name), image)
    one_short_epoch = (
        "from convert import recipe; "
        "recipe.SOURCES = [source._replace(per_epoch=50) for source in recipe.SOURCES]; "
        "recipe.recipe()"
    )
    flags = ("--out", tmp_path / "run", "--epochs", 1, "--no-install")
    command(tmp_path / "data", *flags, start=[sys.executable, "-c", one_short_epoch], cwd=REPO)
    origin = json.loads((tmp_path / "run/manifest.json").read_text())["origin"]
    assert origin["pictures"] == 3
    assert [credit.split()[0] for credit in origin["data"]] == ["RAF-DB", "AffectNet", "KDEF"]


def test_a_copy_is_found_after_cropping_and_shrinking_and_another_picture_is_not(recognizer):
    from training.copies import are_copies

    neutral, happy = (
        sorted(data(f"london/{label}").iterdir()) for label in ("neutral", "happiness")
    )
    images = [read_picture(path) for path in neutral[:6] + happy[6:12]]
    changed = [cv2.resize(image[40:, 30:], None, fx=0.4, fy=0.4) // 2 + 40 for image in images]
    originals, faces = ([*map(recognizer.find, each)] for each in (images[:6], changed))
    assert are_copies(faces, originals) == [True] * 6 + [False] * 6


@pytest.mark.parametrize(("yaw_deg", "pitch_deg"), [(0, 0), (35, 0), (-20, 20), (10, -15)])
def test_a_turned_heads_landmarks_move_with_its_pixels(yaw_deg, pitch_deg):
    from training.head_turn import SIDE_PX, UNIT_PX, head_turn

    turn, eyes_and_mouth = head_turn(yaw_deg, pitch_deg), np.array([-0.5 - 0.5j, 0.5 - 0.5j, 0.5j])
    for point, moved in zip(eyes_and_mouth, turn.moved(eyes_and_mouth), strict=True):
        pixel = moved * UNIT_PX + (SIDE_PX - 1) / 2 * (1 + 1j)
        shown = complex(*turn.source_xy[round(pixel.imag), round(pixel.real)])
        assert abs(shown - point) < 0.04
    gap = np.diff(turn.moved(eyes_and_mouth[:2])).item()
    assert gap == pytest.approx(np.cos(np.radians(yaw_deg)))


def test_each_sets_label_frequencies_are_taken_out_of_what_is_learned(recognizer):
    from training.batches import Batches, Sample
    from training.methods.compact import Compact

    method = Compact()
    method.balance = 0
    kept, (first, second) = method.keep(recognizer.find(portrait("smiling"))), np.eye(2)
    samples = [Sample(kept, first, "skewed")] * 90 + [Sample(kept, second, "skewed")] * 10
    samples += [Sample(kept, first, "even"), Sample(kept, second, "even")] * 14
    ((_, targets),) = Batches(method, samples, 0, np.zeros(2, bool)).epoch(0)
    odds = np.exp(targets["log_prior"] @ (1, -1))
    assert sorted(odds) == pytest.approx([1] * 28 + [9] * 100)
