"""Places the landmarks in a picture that is known to be a face, when the detector finds none."""

from edge_fer.arrays import Image
from edge_fer.perception.face.face import Face, face_at
from edge_fer.perception.face.networks import Mesh, fit_twice
from edge_fer.perception.face.shape import Shape
from edge_fer.perception.face.square import Square


def assume_face(image: Image, mesh: Mesh) -> Face:
    """Tries the mesh where a cropped face usually is, and failing that takes the usual places.

    The shares of the picture are medians over FER+'s training pictures.
    """
    height, width = image.shape[:2]
    side_px = (width + height) / 2

    def at(x: float, y: float) -> complex:
        return complex(x * width, y * height)

    points_xyz, presence = fit_twice(mesh.fit_still, image, Square(at(0.5, 0.545), 1.39 * side_px))
    usual = Shape(at(0.317, 0.39), at(0.683, 0.39), at(0.5, 0.779), 0.363 * side_px, 0, 0, 0, 0.8)
    return face_at(image, points_xyz, shape=None if presence > 0 else usual)
