"""Advice in words for whoever is aiming the camera."""

from edge_fer.arrays import Image
from edge_fer.perception import visibility
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.seat import Seat

# FER+'s faces have 17 pixels between the eyes; closure needs about twice that.
_MIN_EYE_GAP_PX = 30
_DIM_MARGIN = 2.0  # Advice comes while there is still twice the light that a face needs.
_STEEP_YAW_DEG = 45

FIXES = {
    visibility.DARK: "Too dark: add light, or an infrared lamp and a NoIR camera.",
    visibility.GLARE: "Too bright: shade the lens, or lower camera.exposure_stops.",
    visibility.BLOCKED: "The lens looks covered: clear it, and check its focus.",
    visibility.HEAD_TURNED: "The face is seen from the side: move the camera toward the front.",
    visibility.FACE_LOST: "The face went out of view with the eyes closed: check on the driver.",
    visibility.NO_DRIVER: "No face in view: sit in the seat, and point the camera at the head.",
}


def aiming_advice(image: Image, face: Face | None, seat: Seat) -> list[str]:
    """Empty when all is well. The face may be outside the seat."""
    if face is None:
        return [FIXES[visibility.VisibilityJudge().judge(image, None, 0.0)]]
    height, width = image.shape[:2]
    x, y, box_width, box_height = face.box_xywh
    problems = {
        "The face is outside the seat box: turn the camera, or change driver.seat.": (
            not seat.holds(face.shape.centre, image)
        ),
        FIXES[visibility.DARK]: visibility.is_too_dark(face, _DIM_MARGIN),
        FIXES[visibility.GLARE]: face.brightness > visibility.GLARE_LEVEL,
        "The face is too small: move the camera closer, or raise camera.width and height.": (
            abs(face.shape.unit) < _MIN_EYE_GAP_PX
        ),
        "The face touches the edge of the picture: turn the camera toward it.": (
            min(x, y, width - x - box_width, height - y - box_height) <= 0
        ),
        FIXES[visibility.HEAD_TURNED]: abs(face.shape.yaw_deg) > _STEEP_YAW_DEG,
    }
    return [advice for advice, applies in problems.items() if applies]
