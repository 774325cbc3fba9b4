"""From each set's labels and the teacher's measures to what the networks should say.

A target is NaN where it is not known, and then teaches nothing.
"""

from typing import NamedTuple

import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.evaluation.spans import NONE
from training.driver_state import sets
from training.driver_state.sunglasses import wears_sunglasses

# The teacher's lid gap, in eye widths. Its median is 0.08 on closed eyes and 0.14 on lowered ones,
# so between these it cannot tell. A smile narrows the eyes, and seldom closes them.
_SURELY_CLOSED, _SURELY_OPEN = 0.085, 0.17
_SMILING_CLOSED, _SMILING_OPEN = 0.05, 0.12
# In video, a gap under this share of the clip's median may be a blink.
_BLINK_SHARE = 0.62
# The nose hides the far eye past this yaw.
_FAR_EYE_DEG = 42
# The teacher guesses on a face with fewer pixels between the eyes, so it needs a true label.
_MIN_UNIT_PX = 20
# Lip gaps in eye distances: a mouth is ajar up to the first, and wide open past the second. Between
# them, a yawn is round and slack like a gasp, where a shout or a sung note bares the teeth.
_AJAR, _WIDE_OPEN = 0.27, 0.55
_ROUND = 0.5  # the gap over the width


class Samples(NamedTuple):
    """Patches of one kind from one set."""

    patches: Image
    targets: Floats  # a column for each output, in the layout's order


def _stacked(patches: Image, keep: Floats, *columns: Floats) -> Samples:
    return Samples(patches[keep], np.stack(columns, axis=-1).astype(np.float32)[keep])


def _known(yes: Floats | bool, no: Floats) -> Floats:
    return np.where(yes, 1.0, np.where(no, 0.0, np.nan))


def eye_samples(name: str, records: Floats) -> Samples:
    label = records["label"]
    if name == "mrl-eye":
        closed, unknown = label == "closed", np.full(len(label), np.nan)
        columns = closed, np.zeros(len(label)), np.where(closed, 0, np.nan), unknown, unknown
        return _stacked(records["eye"], np.ones(len(label), bool), *columns)
    gaps = records["lid_gaps"]
    closed = _closure(name, records)
    files = zip(label, records["name"], strict=True)
    hidden = np.array([wears_sunglasses(name, *file) for file in files])[:, None]
    closed = np.where(hidden, np.nan, closed)
    # The teacher gives closed eyes a gap, and guesses at an iris that it cannot see.
    opening = np.where(closed == 1, 0.0, np.where(hidden, np.nan, gaps))
    irises = np.where((opening > 0.1)[..., None], records["irises"], np.nan)
    is_near = records["yaw_deg"][:, None] * (1, -1) < _FAR_EYE_DEG
    is_sure = (records["unit_px"] > _MIN_UNIT_PX) | (label == "closed")
    keep = is_near & is_sure[:, None] & (hidden | ~np.isnan(opening))
    hidden = np.broadcast_to(hidden, gaps.shape)
    return _stacked(records["eyes"], keep, closed, hidden, opening, irises[..., 0], irises[..., 1])


def _closure(name: str, records: Floats) -> Floats:
    gaps, label = records["lid_gaps"], records["label"][:, None]
    if name == "eyes":
        return _known(np.broadcast_to(label == "closed", gaps.shape), gaps > _SURELY_OPEN)
    if name == "head-pose":  # All are awake, but with the chin on the chest no eye can be seen.
        tilts_deg = np.array([sets.pose_in(file).pitch_deg for file in records["name"]])[:, None]
        return _known(False, gaps > np.where(tilts_deg < -30, _SURELY_OPEN, _SURELY_CLOSED))
    if not np.isnan(records["time_s"]).all():
        return _closure_in_video(records)
    smiling = label == "happiness"
    return _known(
        gaps.max(axis=1, keepdims=True) < np.where(smiling, _SMILING_CLOSED, _SURELY_CLOSED),
        gaps > np.where(smiling, _SMILING_OPEN, _SURELY_OPEN),
    )


def _closure_in_video(records: Floats) -> Floats:
    """Spans do not mark blinks, so the teacher must show that a frame has none."""
    gaps, label = records["lid_gaps"], records["label"]
    mean_gaps, usual = gaps.mean(axis=1), np.empty(len(gaps))
    for clip in np.unique(records["name"]):
        usual[records["name"] == clip] = np.nanmedian(mean_gaps[records["name"] == clip])
    awake = np.isin(label, (NONE, "looking_away")) & (mean_gaps > _BLINK_SHARE * usual)
    closed = _known(label == "eyes_closed", awake | (mean_gaps > 1.5 * _SURELY_OPEN))
    return np.broadcast_to(closed[:, None], gaps.shape)


def mouth_samples(name: str, records: Floats) -> Samples:
    label, gap = records["label"], records["lip_gap"]
    hidden = label == "mask"
    opening = np.where(hidden, np.nan, gap)
    other = np.isin(label, ("happiness", "no-yawn", NONE, "eyes_closed", "looking_away"))
    is_round = opening / records["mouth_width"] > _ROUND
    # Yawns are few, so gasps and the widest shouts stand in for more. Time tells them apart.
    like_yawn = (label == "yawn") | ((label == "surprise") & is_round) | (opening > _WIDE_OPEN)
    shouting = np.isin(label, ("anger", "fear", "disgust", "sadness")) & (opening < _WIDE_OPEN)
    yawn = _known(like_yawn & (opening > _AJAR) & ~other, other | shouting | (opening < _AJAR))
    return _stacked(records["mouth"], hidden | ~np.isnan(gap), yawn, hidden, opening)


def whole_face_samples(name: str, records: Floats) -> Samples:
    """The parts and the size are as in the patch. Augmentation makes them relative to its crop."""
    parts_xy = np.ascontiguousarray(records["parts"]).view(np.float32).T
    columns = (np.isnan(records["size"]), *parts_xy, records["size"])
    keep = np.ones(len(records), bool)
    return _stacked(records["patch"], keep, *columns, records["yaw_deg"], records["pitch_deg"])
