"""The one overlay, for the preview, annotated videos and annotated pictures."""

import math

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.driver.monitor import Monitor, Snapshot
from edge_fer.perception.expression.inputs import (
    ActiveRegionInput,
    GeometryInput,
    Recipe,
    RegionInput,
)
from edge_fer.perception.face.aligned import EYE_GAP_PX
from edge_fer.perception.face.face import Face
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.square import Square
from edge_fer.perception.observation import Observation
from edge_fer.perception.recognizer import Recognizer
from edge_fer.perception.state.reader import Direction
from edge_fer.views import readout

# Pictures are drawn at a size that suits the text, with the figures in a panel beside them.
_HEIGHT_PX = (480, 720)
_MAX_WIDTH_PX = 1280
_PANEL_PX = 250
_LINE_PX = 21
# BGR. Whatever a colour says, the panel also says in words.
_WHITE, _GREY, _DARK = (255, 255, 255), (160, 160, 160), (32, 28, 24)
_BLUE, _ORANGE, _YELLOW = (233, 180, 86), (0, 159, 230), (66, 228, 240)
_VOTER_COLOURS = {"right_eye": (115, 200, 0), "mouth": (200, 140, 235)}
Colour = tuple[int, int, int]


class _Canvas:
    def __init__(self, image: Image, panel_px: int = _PANEL_PX) -> None:
        height, width = image.shape[:2]
        # OpenCV shrinks by a whole factor several times as fast as by any other.
        wanted = max(height / math.ceil(height / _HEIGHT_PX[1]), _HEIGHT_PX[0])
        self.scale = min(wanted / height, _MAX_WIDTH_PX / width)
        self.size = tuple(max(round(length * self.scale), 1) for length in (width, height))
        rows = max(self.size[1], _HEIGHT_PX[0]) if panel_px else self.size[1]
        self.pixels = np.empty((rows, self.size[0] + panel_px, 3), "u1")
        cv2.rectangle(self.pixels, (0, 0), self.pixels.shape[1::-1], _DARK, cv2.FILLED)
        # Averaging is slow, and is needed only where the picture shrinks to under a half.
        method = cv2.INTER_AREA if self.scale < 0.5 else cv2.INTER_LINEAR
        sized = cv2.resize(image, self.size, interpolation=method)
        self.pixels[: self.size[1], : self.size[0]] = np.atleast_3d(sized)[:, :, :3]
        self._row_px = 4

    def path(self, points: list[complex], colour: Colour, closed: bool = True) -> None:
        """Joins points of the original picture."""
        xy = np.array([(point.real, point.imag) for point in points]) * self.scale
        picture = self.pixels[:, : self.size[0]]
        cv2.polylines(picture, [xy.round().astype(np.int32)], closed, colour, 2, cv2.LINE_AA)

    def box(self, left: float, top: float, right: float, bottom: float, colour: Colour) -> None:
        corners = ((left, top), (right, top), (right, bottom), (left, bottom))
        self.path([complex(*corner) for corner in corners], colour)

    def row(self, name: str, value: str = "", colour: Colour = _WHITE, bar: float = 0.0) -> None:
        """The next line of the panel."""
        self._row_px += _LINE_PX
        left, y = self.size[0] + 12, self._row_px
        if bar:
            cv2.rectangle(
                self.pixels, (left + 145, y - 11), (left + 145 + round(80 * bar), y), colour, -1
            )
        for text, x in ((name, left), (value, left + 100)):
            cv2.putText(
                self.pixels, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA
            )

    def gap(self) -> None:
        self._row_px += _LINE_PX // 2


def draw_overlay(
    image: Image, recognizer: Recognizer, face: Face | None, seen: Observation | None
) -> Image:
    """Returns a copy of a still picture with the overlay."""
    canvas = _Canvas(image)
    canvas.row(seen.expression.emotion if seen and seen.expression else "no face", colour=_YELLOW)
    _draw_marks(canvas, image, recognizer, face, seen)
    _list_readings(canvas, seen)
    return canvas.pixels


def draw_monitor(image: Image, monitor: Monitor, now: Snapshot) -> Image:
    """Returns a copy of a stream's frame with the overlay, the status, emotion and alerts."""
    canvas = _Canvas(image)
    status = ": ".join(filter(None, now.status or ("starting",)))
    canvas.row(status.replace("_", " "))
    canvas.row(", ".join(now.limits).replace("_", " "), colour=_GREY)
    if monitor.settings.emotion:
        canvas.row(now.emotion or "", colour=_YELLOW)
    canvas.row(", ".join(now.alerts[::-1]).replace("_", " ").upper(), colour=_ORANGE)
    _draw_marks(canvas, image, monitor.recognizer, now.face, now.observation, now.resting_pose)
    _list_readings(canvas, now.observation)
    if now.resting_pose and now.observation and now.observation.head:
        canvas.row("at rest", _in_words(now.resting_pose), _BLUE)
    return canvas.pixels


def draw_picture(image: Image, recognizer: Recognizer, now: Snapshot) -> Image:
    """Returns a frame with the overlay but no side panel, whose text the preview shows itself."""
    canvas = _Canvas(image, panel_px=0)
    _draw_marks(canvas, image, recognizer, now.face, now.observation, now.resting_pose)
    return canvas.pixels


def _draw_marks(
    canvas: _Canvas,
    image: Image,
    recognizer: Recognizer,
    face: Face | None,
    seen: Observation | None,
    resting_pose: Direction | None = None,
) -> None:
    if recognizer.seat != Seat():
        height, width = image.shape[:2]
        left, top, right, bottom = recognizer.seat
        canvas.box(left * width, top * height, right * width, bottom * height, _GREY)
    if face is not None and seen is not None and seen.head is not None:
        _draw_face(canvas, recognizer, face, seen, resting_pose)


def _draw_face(
    canvas: _Canvas,
    recognizer: Recognizer,
    face: Face,
    seen: Observation,
    resting_pose: Direction | None,
) -> None:
    x, y, width, height = face.box_xywh
    canvas.box(x, y, x + width, y + height, _WHITE)
    for voter in recognizer.bundle.manifest.voters:
        for outline in _outlines(voter.input, face):
            canvas.path(outline, _colour_of(voter.name, seen))
    shape = face.shape
    for start, direction, colour in (
        (shape.centre, resting_pose, _BLUE),
        (shape.centre, seen.head, _YELLOW),
        (shape.left_eye, seen.left_eye and seen.gaze, _ORANGE),
        (shape.right_eye, seen.right_eye and seen.gaze, _ORANGE),
    ):
        if direction:
            yaw, pitch = map(math.radians, direction)
            tip = start + 1.5 * complex(math.sin(yaw), -math.sin(pitch)) * shape.unit
            canvas.path([start, tip], colour, closed=False)
            canvas.path([tip + 0.04 * shape.unit * 1j**corner for corner in range(4)], colour)


def _colour_of(voter: str, seen: Observation) -> Colour:
    return _GREY if voter in seen.hidden else _VOTER_COLOURS.get(voter, _BLUE)


def _outlines(recipe: Recipe, face: Face) -> list[list[complex]]:
    shape = face.shape
    match recipe:
        case GeometryInput():
            return [[complex(*face.points_xyz[end, :2]) for end in line] for line in recipe.lines]
        case RegionInput():
            square = recipe.square(shape)
        case ActiveRegionInput():
            edge = (shape.left_eye - shape.right_eye) * recipe.edge_px / EYE_GAP_PX
            square = Square(getattr(shape, recipe.region), edge)
    return [square.place(np.array((0, 1, 1 + 1j, 1j))).tolist()]


def _list_readings(canvas: _Canvas, seen: Observation | None) -> None:
    if seen is not None and seen.head is not None:
        _list_expression(canvas, seen)
        _list_state(canvas, seen)


def _list_expression(canvas: _Canvas, seen: Observation) -> None:
    if (expression := seen.expression) is None:
        return
    canvas.gap()
    for label, score in expression.scores.items():
        canvas.row(label, f"{score:.0%}", _YELLOW if label == expression.emotion else _GREY, score)
    canvas.gap()
    for voter, label in expression.votes.items():
        vote = "hidden" if voter in seen.hidden else label
        canvas.row(voter.replace("_", " "), vote, _colour_of(voter, seen))


def _list_state(canvas: _Canvas, seen: Observation) -> None:
    canvas.gap()
    canvas.row("eyes", readout.eyes_in_words(seen))
    if seen.usual_opening:
        canvas.row("lids", readout.lids_in_words(seen))
    canvas.row("mouth", readout.mouth_in_words(seen))
    canvas.row("head", _in_words(seen.head), _YELLOW)
    canvas.row("gaze", _in_words(seen.gaze), _ORANGE)


def _in_words(direction: Direction | None) -> str:
    return readout.direction_in_words(direction, unit="")  # OpenCV 4's font has no degree sign.
