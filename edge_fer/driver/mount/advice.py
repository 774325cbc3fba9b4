"""Each fault of a mount in words: what is wrong, what to change, and which way."""

from edge_fer.driver.mount.faults import TURNS, Fault

GOOD = "The camera is well aimed."
CHECKING = "Checking the mount: sit in the driver's seat, and look at the road for a few seconds."

# Left and right are always the driver's own, which holds wherever the reader stands.
ADVICE = {
    Fault.COVERED: "The picture shows no detail: uncover and clean the lens, and check its focus.",
    Fault.DARK: "Too dark: add light or raise camera.exposure_stops. At night, use an infrared "
    "lamp and a NoIR camera.",
    Fault.GLARE: "Too bright: shade the lens from the sun or the lamp, or lower "
    "camera.exposure_stops.",
    Fault.NO_FACE: "No face in view: sit in the driver's seat, and point the camera at the head "
    "from the front, about an arm's length away. Check that the picture is sharp.",
    Fault.OUTSIDE_SEAT: "The only face in view is outside the seat box, which is drawn in grey. If "
    "it is the driver's, change driver.seat, or turn the camera until the face is in the box.",
    Fault.TWO_PEOPLE: "Two people are in view, and either may be taken for the driver: set "
    'driver.seat to "left" or "right" for the half of the picture that shows the driver, or to a '
    "box that holds only their face.",
    Fault.TOO_CLOSE: "The camera is too close: move it back, away from the driver, until the whole "
    "head fits with room to spare.",
    Fault.TOO_FAR: "The face is too small: move the camera closer, or raise camera.width and "
    "camera.height.",
    Fault.TOO_HIGH: "The camera is too high, and looks down on the face: mount it lower.",
    Fault.TOO_LOW: "The camera is too low, and looks up at the chin: mount it higher.",
    Fault.TOO_FAR_LEFT: "The face is seen from the side: move the camera toward the driver's "
    "right, so that it is more in front of them.",
    Fault.TOO_FAR_RIGHT: "The face is seen from the side: move the camera toward the driver's "
    "left, so that it is more in front of them.",
    Fault.AIM_UP: "The head is cut off at the top of the picture: tilt the camera up.",
    Fault.AIM_DOWN: "The chin is too near the bottom of the picture: tilt the camera down.",
    Fault.AIM_LEFT: "The head is too near the side of the picture: turn the camera toward the "
    "driver's left shoulder.",
    Fault.AIM_RIGHT: "The head is too near the side of the picture: turn the camera toward the "
    "driver's right shoulder.",
    Fault.LEANS_CLOCKWISE: "The picture is crooked: twist the camera anticlockwise, as seen from "
    "the driver's seat.",
    Fault.LEANS_ANTICLOCKWISE: "The picture is crooked: twist the camera clockwise, as seen from "
    "the driver's seat.",
    Fault.BLURRED: "The face is out of focus: clean the lens, take off any film, and set the focus "
    "on the driver. If the focus is fixed, move the camera back.",
    Fault.EYES_HIDDEN: "One or both eyes are hidden, so sleep may be missed: take off sunglasses "
    "or a low cap, or move the camera clear of the sun visor and of reflections in glasses.",
    Fault.EYES_CLOSED: "The eyes look closed: look at the road. If they are open, mount the camera "
    "lower, where the lids and the rims of glasses do not hide them.",
    Fault.MOUTH_HIDDEN: "The mouth is hidden, so yawns cannot be seen: uncover it, or mount the "
    "camera higher, clear of the steering wheel.",
}
_FURTHER_TURNS_DEG = {fault: turn_deg for turn_deg, fault in TURNS.items()}


def advice_for(fault: Fault, turn_deg: int, is_mirrored: bool) -> str:
    """Returns the advice for one fault. `turn_deg` and `is_mirrored` are the current settings."""
    if (further_deg := _FURTHER_TURNS_DEG.get(fault)) is None:
        return ADVICE[fault]
    # The picture is mirrored after it is turned, so a turn then shows in the other direction.
    wanted_deg = (turn_deg + (-further_deg if is_mirrored else further_deg)) % 360
    how = "upside down" if further_deg == 180 else "on its side"
    return f"The picture is {how}: set camera.turn = {wanted_deg}, and start edge-fer again."
