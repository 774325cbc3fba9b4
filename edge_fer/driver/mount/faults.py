"""Finds what is wrong with the camera's mount in one frame. All its thresholds are here."""

from enum import Enum, auto

from edge_fer.driver.mount.measure import FaceFigures
from edge_fer.perception import visibility
from edge_fer.perception.observation import Observation
from edge_fer.perception.state.reader import Eye


class Fault(Enum):
    """A fault of the mount, in the order in which to fix them. Left and right are the driver's."""

    NEEDS_TURN_90 = auto()
    NEEDS_TURN_180 = auto()
    NEEDS_TURN_270 = auto()
    COVERED = auto()
    DARK = auto()
    GLARE = auto()
    NO_FACE = auto()
    OUTSIDE_SEAT = auto()
    TWO_PEOPLE = auto()
    TOO_CLOSE = auto()
    TOO_FAR = auto()
    TOO_HIGH = auto()
    TOO_LOW = auto()
    TOO_FAR_LEFT = auto()
    TOO_FAR_RIGHT = auto()
    AIM_UP = auto()
    AIM_DOWN = auto()
    AIM_LEFT = auto()
    AIM_RIGHT = auto()
    LEANS_CLOCKWISE = auto()
    LEANS_ANTICLOCKWISE = auto()
    BLURRED = auto()
    EYES_HIDDEN = auto()
    EYES_CLOSED = auto()
    MOUTH_HIDDEN = auto()


TURNS = {90: Fault.NEEDS_TURN_90, 180: Fault.NEEDS_TURN_180, 270: Fault.NEEDS_TURN_270}
UNREADABLE = {
    visibility.DARK: Fault.DARK,
    visibility.GLARE: Fault.GLARE,
    visibility.BLOCKED: Fault.COVERED,
}

# FER+'s faces have 17 pixels between the eyes; closure needs about twice that.
_MIN_EYE_GAP_PX = 30
# Lengths are in eye distances, about 63 mm. The forehead ends 1 above the eyes; hair may be cut.
_MIN_ABOVE = 1.0
# The chin is 1.85 below the eyes, and drops in a yawn.
_MIN_BELOW = 2.2
# Half a head is 1.25 wide, and the face moves sideways in a mirror check.
_MIN_BESIDE = 1.7
# A head is 3.7 tall. A picture with less than this, either way, leaves it no room to move.
_MIN_PICTURE = 4.2
# The mesh understates large angles. On people 1 to 5 of Pointing'04, it gives about this much or
# a little more for a head that is turned by 60°.
_MAX_YAW_DEG, _MAX_DOWN_DEG, _MAX_UP_DEG = 42.0, 40.0, 35.0
# A camera at the mirror often sees the head 30° down. That is too high only if the lids then hide
# the eyes, which are usually open by 0.3 of their width.
_STEEP_DOWN_DEG, _MIN_EYE_OPENING = 22.0, 0.15
# An eye that is turned away by this much may be hidden. It cannot stand in for the nearer one.
_FAR_EYE_DEG = 10.0
# The detector starts to miss faces that lean further, and a driver's own lean adds to it.
_MAX_ROLL_DEG = 25.0
# This is a blur of about 2.5 mm on the face, a quarter of the gap between open lids.
_MIN_SHARPNESS = 0.52
_MIN_BRIGHTNESS = 20.0  # Below it a face has too few grey levels, even without noise.
_MAX_BURNT_SHARE = 0.3  # enough to cover an eye and its cheek


def placement_faults(face: FaceFigures, eyes: Eye | None, slack: float) -> set[Fault]:
    """Finds faults in the camera's position and aim. A `slack` above 1 widens every tolerance."""
    room = face.room
    is_close = min(room.above + room.below, room.left + room.right) * slack < _MIN_PICTURE
    has_low_lids = eyes is not None and eyes.opening * slack < _MIN_EYE_OPENING
    max_down_deg = _STEEP_DOWN_DEG if has_low_lids else _MAX_DOWN_DEG
    applies = {
        Fault.TOO_CLOSE: is_close,
        Fault.TOO_FAR: face.eye_gap_px * slack < _MIN_EYE_GAP_PX,
        # A camera above the driver sees a head that points down, and so on.
        Fault.TOO_HIGH: -face.pitch_deg > max_down_deg * slack,
        Fault.TOO_LOW: face.pitch_deg > _MAX_UP_DEG * slack,
        Fault.TOO_FAR_LEFT: -face.yaw_deg > _MAX_YAW_DEG * slack,
        Fault.TOO_FAR_RIGHT: face.yaw_deg > _MAX_YAW_DEG * slack,
        Fault.LEANS_CLOCKWISE: face.roll_deg > _MAX_ROLL_DEG * slack,
        Fault.LEANS_ANTICLOCKWISE: -face.roll_deg > _MAX_ROLL_DEG * slack,
    }
    if not is_close:  # No aim would fit a face that is too close.
        applies |= {
            Fault.AIM_UP: room.above * slack < _MIN_ABOVE,
            Fault.AIM_DOWN: room.below * slack < _MIN_BELOW,
            # The driver faces the camera, so their left is on the picture's right.
            Fault.AIM_LEFT: room.right * slack < _MIN_BESIDE,
            Fault.AIM_RIGHT: room.left * slack < _MIN_BESIDE,
        }
    return {fault for fault, is_present in applies.items() if is_present}


def picture_faults(face: FaceFigures, slack: float) -> set[Fault]:
    """Finds faults of light and focus. Focus is not judged in bad light or on a very small face."""
    if face.is_noisy or face.brightness * slack < _MIN_BRIGHTNESS:
        return {Fault.DARK}
    if face.brightness > visibility.GLARE_LEVEL or face.burnt_share > _MAX_BURNT_SHARE * slack:
        return {Fault.GLARE}
    is_blurred = face.sharpness * slack < _MIN_SHARPNESS
    return {Fault.BLURRED} if is_blurred and face.eye_gap_px * slack >= _MIN_EYE_GAP_PX else set()


def hidden_faults(seen: Observation) -> set[Fault]:
    """Finds hidden or closed eyes, and a hidden mouth."""
    yaw_deg = seen.head.yaw_deg if seen.head else 0.0
    eyes = ((seen.left_eye, yaw_deg), (seen.right_eye, -yaw_deg))
    applies = {
        Fault.EYES_HIDDEN: any(eye is None and away_deg < _FAR_EYE_DEG for eye, away_deg in eyes),
        Fault.EYES_CLOSED: seen.looks_closed,
        Fault.MOUTH_HIDDEN: seen.mouth is None,
    }
    return {fault for fault, is_present in applies.items() if is_present}
