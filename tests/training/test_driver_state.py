"""The recipe for the eye, mouth and follower networks, on a little real data."""

import shutil
import sys
from random import Random

import cv2
import numpy as np
import pytest

from edge_fer.perception.crop_network import CropNetwork
from edge_fer.perception.face.window import Window
from edge_fer.perception.layout import EYE, FOLLOWER, USUAL_PARTS
from edge_fer.sources.pictures import read_picture
from tests.support import REPO, command, data
from training.driver_state import sets, whole_faces
from training.driver_state.augment_faces import varied_face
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
    whole = np.load(tmp_path / "run/whole-faces/own-mine.npy")
    assert 25 < np.nanmedian(whole["yaw_deg"]) < 45
    assert 0 < np.isnan(whole["size"]).mean() < 0.5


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


def test_augmentation_moves_the_followers_targets_with_the_face():
    """Each part is a bright spot, and must show in the crop where its target says."""
    parts = np.array((-0.4 - 0.5j, 0.55 - 0.6j, 0.2 + 0.5j))
    patch, side_px = np.full((whole_faces.PATCH_PX,) * 2, 30, np.uint8), whole_faces.PATCH_PX
    for at in parts * side_px / whole_faces.PATCH_UNITS + (side_px - 1) / 2 * (1 + 1j):
        cv2.circle(patch, (round(at.real), round(at.imag)), 3, 250, cv2.FILLED)
    marks, rng, shown = np.array((0, *parts.view(float), 1, 20, 5)), Random(0), []
    for crop, targets in (varied_face(patch, marks, patch * 0, rng) for _ in range(300)):
        if targets[0] == 0:
            found = targets[1:7].copy().view(np.complex64) + USUAL_PARTS
            at = (found / FOLLOWER.width + 0.5 + 0.5j) * FOLLOWER.width_px
            levels = crop[at.imag.astype(int).clip(0, 47), at.real.astype(int).clip(0, 47)]
            shown += list(levels > 2 * np.median(crop))
            # The mouth is toward the left eye's side, unless the picture was mirrored.
            toward_left = ((found[2] - found[:2].mean()) / (found[1] - found[0])).real > 0
            assert targets[8:].tolist() == [20 if toward_left else -20, 5]
    assert np.mean(shown) > 0.8


@pytest.mark.training
def test_a_short_training_gives_a_follower_that_finds_a_moved_face(
    tmp_path, recognizer, monkeypatch
):
    from training.driver_state import train

    examples = sets.pictures(data(), "cabin-frames", reported=False)[::3]
    faces = [face for e in examples if (face := recognizer.find(read_picture(e.path)))]
    (tmp_path / whole_faces.FOLDER).mkdir()
    records = np.fromiter(whole_faces.whole_face_records(faces[10:]), whole_faces.WHOLE_FACE)
    np.save(tmp_path / whole_faces.FOLDER / "cabin-frames.npy", records)
    monkeypatch.setattr(train, "_STEPS_AN_EPOCH", 80)
    flags = ["--out", str(tmp_path), "--only", "follower", "--epochs", "1"]
    train.train([str(tmp_path), *flags], standalone_mode=False)

    network, moves = CropNetwork(FOLLOWER, tmp_path), []
    for face in faces[:10]:
        centre, unit = face.shape.centre, face.shape.unit
        left, right = (network.read(face.window, centre + k * unit, unit)[1] for k in (-0.2, 0.2))
        moves.append(left - right)
    assert np.median(moves) == pytest.approx(0.4, abs=0.2)
