"""What is kept of each face for training: a patch around each eye and the mouth, with labels."""

from pathlib import Path

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.window import still_window

# A patch is larger than a network's crop, so that augmentation can move the crop about in it.
PATCH_PX = 72
EYE_UNIT_PX = 60  # pixels for one eye distance
MOUTH_UNIT_PX = 28
# How much of the face a picture of MRL Eye shows, in eye distances.
_MRL_UNITS = 0.75

# The teacher's measures are NaN where it found no face. The left eye comes first.
FACE = np.dtype(
    [
        ("name", "U64"),
        ("label", "U16"),
        ("time_s", "f4"),  # NaN for a still picture
        ("eyes", "u1", (2, PATCH_PX, PATCH_PX)),  # the right eye is mirrored
        ("mouth", "u1", (PATCH_PX, PATCH_PX)),
        ("unit_px", "f4"),
        ("yaw_deg", "f4"),
        ("pitch_deg", "f4"),
        ("lid_gaps", "f4", 2),  # in eye widths
        ("irises", "f4", (2, 2)),  # x and y in the patch, in eye widths from between the corners
        ("lip_gap", "f4"),  # in eye distances
        ("mouth_width", "f4"),
    ]
)


def face_patches(face: Face) -> tuple[list[Image], Image]:
    shape = face.shape

    def patch(centre: complex, unit_px: int, mirrored: bool = False) -> Image:
        square = Square(centre, shape.unit * PATCH_PX / unit_px)
        window = still_window(face.image, centre, 1.5 * abs(square.edge), PATCH_PX * 3 // 2)
        return window.cut(square, PATCH_PX, mirrored)

    eyes = [patch(shape.left_eye, EYE_UNIT_PX), patch(shape.right_eye, EYE_UNIT_PX, mirrored=True)]
    return eyes, patch(shape.mouth, MOUTH_UNIT_PX)


def lone_eye_patch(grey: Image) -> Image:
    """For a picture of one eye and nothing else."""
    margin_px = round((PATCH_PX - _MRL_UNITS * EYE_UNIT_PX) / 2)
    side_px = PATCH_PX - 2 * margin_px
    sized = cv2.resize(grey, (side_px, side_px), interpolation=cv2.INTER_AREA)
    return np.pad(sized, margin_px, "edge")


def load_patches(folder: Path) -> dict[str, Floats]:
    """Each set that `label` has written there, by name."""
    return {path.stem: np.load(path, mmap_mode="r") for path in sorted(folder.glob("*.npy"))}
