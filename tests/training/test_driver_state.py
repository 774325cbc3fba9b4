"""The recipe for the eye and mouth networks, on a little real data."""

import shutil
import sys

import numpy as np
import pytest

from edge_fer.perception.crop_network import CropNetwork
from edge_fer.perception.face.window import Window
from edge_fer.perception.layout import EYE
from edge_fer.sources.pictures import read_picture
from tests.support import REPO, command, data
from training.driver_state import sets
from training.driver_state.patches import EYE_UNIT_PX, FACE, PATCH_PX, face_patches
from training.driver_state.targets import eye_samples, mouth_samples


@pytest.mark.mediapipe
def test_a_users_own_spans_are_labelled_by_the_teacher(tmp_path):
    shutil.copy(data("clips/drive-yawn.avi"), tmp_path)
    (tmp_path / "mine.csv").write_text("video,start,end,label\ndrive-yawn.avi,4.5,9.5,yawn\n")
    flags = ("--out", tmp_path / "run", "--spans", tmp_path / "mine.csv")
    command(tmp_path, *flags, start=(sys.executable, "-m", "training.driver_state.label"), cwd=REPO)
    records = np.load(tmp_path / "run/own-mine.npy")
    yawn, _, opening = mouth_samples("own-mine", records).targets.T
    assert np.median(opening[yawn == 1]) > 0.5
    assert np.median(opening[yawn == 0]) < 0.1
    closed, _, opening, _, _ = eye_samples("own-mine", records).targets.T
    assert not (closed == 1).any()
    assert 0.15 < np.median(opening[closed == 0]) < 0.4


def test_no_picture_is_both_trained_on_and_reported():
    for name in ("eyes", "cabin-frames", "head-pose"):
        trained, reported = ({e.path for e in sets.pictures(data(), name, r)} for r in (0, 1))
        assert trained and reported and not trained & reported
    assert {clip.subject[-1] for clip in sets.drives(data(), reported=False)} <= set("13579")


@pytest.mark.training
def test_a_short_training_gives_an_int8_network_that_finds_closed_eyes(
    tmp_path, recognizer, monkeypatch
):
    from training.driver_state import train

    examples = sets.pictures(data(), "eyes", reported=False)[::4]
    faces = [(e, face) for e in examples if (face := recognizer.find(read_picture(e.path)))]
    records = np.zeros(len(faces), FACE)
    records["label"] = [example.label for example, _ in faces]
    records["eyes"], records["mouth"] = zip(*(face_patches(f) for _, f in faces), strict=True)
    records["unit_px"], records["lid_gaps"] = 60, 0.3
    np.save(tmp_path / "eyes.npy", records[::2])
    monkeypatch.setattr(train, "_STEPS_AN_EPOCH", 120)
    flags = ["--out", str(tmp_path), "--only", "eye", "--epochs", "1"]
    train.train([str(tmp_path), *flags], standalone_mode=False)

    network, middle = CropNetwork(EYE, tmp_path), PATCH_PX / 2 * (1 + 1j)
    unseen = records[1::2]
    logits = np.array(
        [network.read(Window(e[0], 0j, 1), middle, EYE_UNIT_PX)[0] for e in unseen["eyes"]]
    )
    assert np.mean((logits > np.median(logits)) == (unseen["label"] == "closed")) > 0.8
