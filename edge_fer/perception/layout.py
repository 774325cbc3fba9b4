"""What the eye, mouth and follower networks take and give. Training and the device both read it."""

from typing import NamedTuple

from edge_fer.perception.face.square import Square


class Layout(NamedTuple):
    """The crop that one network sees, and the meaning of its outputs."""

    name: str
    width_px: int
    height_px: int
    width: float  # of the crop, in eye distances
    drop: float  # from the eye, the lips or the face's centre down to the crop's centre, likewise
    # The network gives a logit for each of these, and then each measure times its scale. All of its
    # outputs share one int8 range, so the scales bring the measures to the size of a logit.
    logits: tuple[str, ...]
    measures: dict[str, float]

    def square(self, centre: complex, unit: complex) -> Square:
        return Square(centre + 1j * self.drop * unit, self.width * unit)


# One network serves both eyes: the right one is mirrored. Its measures are in eye widths.
EYE = Layout("eye", 40, 32, 0.8, 0.0, ("closed", "hidden"), {"opening": 16, "x": 20, "y": 20})
# Its measure is in eye distances.
MOUTH = Layout("mouth", 32, 32, 1.5, 0.1, ("yawn", "hidden"), {"opening": 8})

# Where the right eye, the left eye and the mouth usually are, in eye distances from the centre.
USUAL_PARTS = (-0.5 - 0.55j, 0.5 - 0.55j, 0.55j)
# The follower gives how far each part is from its usual place in the crop, how much the eye
# distance is longer than the crop assumed (as a share), and the head's pose.
FOLLOWER = Layout(
    "follower", 48, 48, 2.8, 0.0, ("lost",),
    {f"{part}_{axis}": 10 for part in ("right_eye", "left_eye", "mouth") for axis in "xy"}
    | {"growth": 20, "yaw_deg": 0.12, "pitch_deg": 0.12},
)  # fmt: skip
