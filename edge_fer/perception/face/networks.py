"""MediaPipe's face detector and face mesh, run on LiteRT."""

import cmath
from typing import NamedTuple

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.errors import ModelError
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.window import cut_window, part_around, to_rgb
from edge_fer.runtime import MODELS_DIR, load_interpreter

# MediaPipe's own: both networks accept at a probability of one half, and the mesh looks at a
# square one and a half times the face.
MESH_MARGIN = 1.5
# Dim pictures are brightened, up to this factor: past it there is more noise than face.
MAX_GAIN = 8.0
_MIN_SQUARE_PX = 8
# A copy reads memory in order, which saves a warp of a fresh frame more than it costs.
_WORTH_COPYING_PX = 700
# In a stream the mesh is aimed where a face was, and just over one half may be the seat behind it.
# On the clips, a real face's logit never fell below 8.
_STILL_THERE = 3.0


class _Network:
    """A float network that takes a square RGB picture."""

    def __init__(self, name: str, black: float) -> None:
        path = MODELS_DIR / "landmarks" / name
        if not path.is_file():
            raise ModelError(f"{path} is missing; install edge-fer again with pip, which adds it")
        self._interpreter = load_interpreter(path.read_bytes())
        (taken,) = self._interpreter.get_input_details()
        self.size_px = int(taken["shape"][1])
        self._input = self._interpreter.tensor(taken["index"])
        self._outputs = [given["index"] for given in self._interpreter.get_output_details()]
        self._black = black

    def run(self, image: Image) -> list[Floats]:
        rgb = to_rgb(image)
        gain = min(max(110 / (rgb[::8, ::8, 1].mean() + 1), 1.0), MAX_GAIN)
        if gain > 1:
            rgb = cv2.convertScaleAbs(rgb, alpha=gain)
        scale = (1 - self._black) / 255
        cv2.addWeighted(rgb, scale, rgb, 0.0, self._black, dst=self._input()[0], dtype=cv2.CV_32F)
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._outputs]


def _anchors() -> Floats:
    """Where each of the detector's 896 guesses is centred, as shares of its input."""
    grids = []
    for cells, guesses in ((16, 2), (8, 6)):
        middles = (np.arange(cells) + 0.5) / cells
        grids.append(np.repeat((middles + 1j * middles[:, None]).ravel(), guesses))
    return np.concatenate(grids)


class Detector:
    def __init__(self) -> None:
        self._network = _Network("face_detection_short_range.tflite", black=-1.0)
        self._anchors = _anchors()

    def detect(self, image: Image, view: Square, smooth: bool = False) -> list[Square]:
        """The mesh's square for each face inside an upright view."""
        size_px = self._network.size_px
        # Without smoothing, twice the size lets the warp average four samples: small faces need it.
        window = cut_window(image, view.centre, abs(view.edge), size_px * (2 - smooth), smooth)
        shapes, logits = self._network.run(window.cut(view, size_px))
        logits = logits.ravel()
        found = np.flatnonzero(logits > 0)
        # Columns: centre, size, right eye, left eye.
        shapes = shapes[0, found, :8].view(np.complex64) / size_px
        centres = view.place(self._anchors[found] + shapes[:, 0])
        sides = shapes[:, 1].real * abs(view.edge)
        weights = 1 / (1 + np.exp(-logits[found]))
        squares = []
        while weights.any():
            best = weights.argmax()
            same = weights * (abs(centres - centres[best]) <= abs(sides[best]) / 2)
            weights = weights - same
            same /= same.sum()
            turn = cmath.phase(same @ (shapes[:, 3] - shapes[:, 2]))
            edge = cmath.rect(same @ sides * MESH_MARGIN, turn)
            squares.append(Square(complex(same @ centres), edge))
        return [square for square in squares if abs(square.edge) >= _MIN_SQUARE_PX]


class MeshResult(NamedTuple):
    points_xyz: Floats  # (468, 3) in picture pixels; z grows away from the camera
    is_face: bool


class Mesh:
    def __init__(self) -> None:
        self._network = _Network("face_landmark.tflite", black=0.0)

    def fit(self, image: Image, square: Square, smooth: bool = False) -> MeshResult:
        size_px = self._network.size_px
        upright_px = abs(square.edge.real) + abs(square.edge.imag)
        if smooth:
            window_px = round(size_px * upright_px / abs(square.edge))
            window = cut_window(image, square.centre, upright_px, window_px, smooth)
            picture = window.cut(square, size_px)
        else:  # In colour: in grey the mesh is less sure of the lips.
            part, corner = part_around(image, square.centre, upright_px + 2)
            if upright_px < _WORTH_COPYING_PX:
                part = part.copy()
            picture = Square(square.centre - corner, square.edge).cut(part, size_px)
        coordinates, presence = self._network.run(picture)
        shares = coordinates.reshape(-1, 3) / size_px
        points = square.place(shares[:, 0] + 1j * shares[:, 1])
        points_xyz = np.stack((points.real, points.imag, shares[:, 2] * abs(square.edge)), axis=1)
        return MeshResult(
            points_xyz.astype(np.float32, copy=False),
            presence.item() > (0 if smooth else _STILL_THERE),
        )

    def fit_twice(self, image: Image, guess: Square, smooth: bool) -> MeshResult:
        """For a rough guess: the second look is centred on what the first one found."""
        return self.fit(image, mesh_square(self.fit(image, guess, smooth).points_xyz), smooth)


def mesh_square(points_xyz: Floats) -> Square:
    """Where the mesh should look next, given where it last found the face."""
    points = points_xyz[:, 0] + 1j * points_xyz[:, 1]
    turn = cmath.rect(1, cmath.phase(points[263] - points[33]))
    level = points / turn
    low = complex(level.real.min(), level.imag.min())
    span = complex(level.real.max(), level.imag.max()) - low
    return Square(
        (low + span / 2) * turn, max(span.real, span.imag, _MIN_SQUARE_PX) * MESH_MARGIN * turn
    )
