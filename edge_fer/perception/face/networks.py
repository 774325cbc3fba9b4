"""MediaPipe's face detector and face mesh, run on LiteRT."""

import cmath
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.errors import ModelError
from edge_fer.perception.face.square import Square
from edge_fer.perception.face.window import frame_window, part_around, still_window, to_rgb
from edge_fer.runtime import MODELS_DIR, load_interpreter

# MediaPipe's own: both networks accept at a probability of one half, and the mesh looks at a
# square one and a half times the face.
MESH_MARGIN = 1.5
# Dim pictures are brightened, up to this factor: past it there is more noise than face.
_MAX_GAIN = 8.0
# The gain stops where the brightest parts reach the second level. In a dark cabin they are the
# face, which a gain set by the mean alone would burn out.
_MEAN_LEVEL, _HIGHLIGHT_LEVEL = 110, 230
_MIN_SQUARE_PX = 8
# A copy reads memory in order, which saves a warp of a fresh frame more than it costs.
_WORTH_COPYING_PX = 700


def _gain(rgb: Image) -> float:
    sample = rgb[4::8, 4::8, 1].ravel()
    gain = _MEAN_LEVEL / (int(sample.sum()) / len(sample) + 1)
    if gain <= 1:
        return 1.0
    highlight = int(np.sort(sample)[-len(sample) // 40])
    return min(gain, _HIGHLIGHT_LEVEL / (highlight + 1), _MAX_GAIN)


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
        if (gain := _gain(rgb)) > 1:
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
    """MediaPipe's face detector, which gives a rough square around each face."""

    def __init__(self) -> None:
        self._network = _Network("face_detection_short_range.tflite", black=-1.0)
        self._anchors = _anchors()

    def detect_still(self, image: Image, view: Square) -> list[Square]:
        """The mesh's square for each face inside an upright view of a still picture."""
        size_px = self._network.size_px
        window = still_window(image, view.centre, abs(view.edge), size_px)
        return self._detect(window.cut(view, size_px), view)

    def detect_frame(self, image: Image, view: Square) -> list[Square]:
        """Like `detect_still`, but faster, for a frame of a stream."""
        size_px = self._network.size_px
        # Small faces need colour, and at twice the size the warp averages four samples.
        window = frame_window(image, view.centre, abs(view.edge), 2 * size_px, np.asarray)
        return self._detect(window.cut(view, size_px), view)

    def _detect(self, picture: Image, view: Square) -> list[Square]:
        size_px = self._network.size_px
        shapes, logits = self._network.run(picture)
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
    """The landmarks that the mesh fitted, and how sure it is that they are on a face."""

    points_xyz: Floats  # (468, 3) in picture pixels; z grows away from the camera
    presence: float  # a logit: above 0, this is a face


class Mesh:
    """MediaPipe's face mesh, which fits 468 landmarks to the face in a square."""

    def __init__(self) -> None:
        self._network = _Network("face_landmark.tflite", black=0.0)

    def fit_still(self, image: Image, square: Square) -> MeshResult:
        size_px, upright_px = self._network.size_px, _upright_px(square)
        window_px = round(size_px * upright_px / abs(square.edge))
        window = still_window(image, square.centre, upright_px, window_px)
        return self._fit(window.cut(square, size_px), square)

    def fit_frame(self, image: Image, square: Square) -> MeshResult:
        """For a frame of a stream: quicker, and in colour, where the mesh is surer of the lips."""
        upright_px = _upright_px(square)
        part, corner = part_around(image, square.centre, upright_px + 2)
        if upright_px < _WORTH_COPYING_PX:
            part = part.copy()
        picture = Square(square.centre - corner, square.edge).cut(part, self._network.size_px)
        return self._fit(picture, square)

    def _fit(self, picture: Image, square: Square) -> MeshResult:
        coordinates, presence = self._network.run(picture)
        shares = coordinates.reshape(-1, 3) / self._network.size_px
        points = square.place(shares[:, 0] + 1j * shares[:, 1])
        points_xyz = shares * np.float32(abs(square.edge))
        points_xyz[:, 0], points_xyz[:, 1] = points.real, points.imag
        return MeshResult(points_xyz, presence.item())


def _upright_px(square: Square) -> float:
    return abs(square.edge.real) + abs(square.edge.imag)


def fit_twice(
    fit: Callable[[Image, Square], MeshResult], image: Image, guess: Square
) -> MeshResult:
    """Fits from a rough guess, and then again centred on the first result."""
    first = fit(image, guess)
    second = fit(image, mesh_square(first.points_xyz))
    return first if second.presence <= 0 < first.presence else second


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
