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
from edge_fer.perception.recognizer import Reading, Recognizer

# Pictures are drawn at a size that suits the text, with the figures in a panel beside them.
_HEIGHT_PX = (480, 720)
_MAX_WIDTH_PX = 1280
_PANEL_PX = 250
_LINE_PX = 22
# BGR. Whatever a colour says, the panel also says in words.
_WHITE, _GREY, _DARK = (255, 255, 255), (160, 160, 160), (32, 28, 24)
_BLUE, _ORANGE, _YELLOW = (233, 180, 86), (0, 159, 230), (66, 228, 240)
_VOTER_COLOURS = {"right_eye": (115, 200, 0), "mouth": (200, 140, 235)}
Colour = tuple[int, int, int]


class _Canvas:
    def __init__(self, image: Image) -> None:
        height, width = image.shape[:2]
        wanted = min(max(height, _HEIGHT_PX[0]), _HEIGHT_PX[1])
        self.scale = min(wanted / height, _MAX_WIDTH_PX / width)
        self.size = tuple(max(round(length * self.scale), 1) for length in (width, height))
        self.pixels = np.empty(
            (max(self.size[1], _HEIGHT_PX[0]), self.size[0] + _PANEL_PX, 3), "u1"
        )
        cv2.rectangle(self.pixels, (0, 0), self.pixels.shape[1::-1], _DARK, cv2.FILLED)
        sized = cv2.resize(image, self.size, interpolation=cv2.INTER_AREA)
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
    image: Image, recognizer: Recognizer, face: Face | None, reading: Reading | None
) -> Image:
    """For a picture that stands alone."""
    canvas = _Canvas(image)
    canvas.row(reading.emotion if reading else "no face", colour=_YELLOW)
    return _draw(canvas, image, recognizer, face, reading, emotion=True)


def draw_monitor(image: Image, monitor: Monitor, now: Snapshot) -> Image:
    """For a frame of a stream: with the status, the settled expression and the alerts."""
    canvas = _Canvas(image)
    canvas.row(": ".join(filter(None, now.sight or ("starting",))).replace("_", " "))
    if monitor.settings.emotion:
        canvas.row(now.emotion or "", colour=_YELLOW)
    canvas.row(", ".join(now.alerts).replace("_", " ").upper(), colour=_ORANGE)
    return _draw(canvas, image, monitor.recognizer, now.face, now.reading, monitor.settings.emotion)


def _draw(
    canvas: _Canvas,
    image: Image,
    recognizer: Recognizer,
    face: Face | None,
    reading: Reading | None,
    emotion: bool,
) -> Image:
    if recognizer.seat != Seat():
        height, width = image.shape[:2]
        left, top, right, bottom = recognizer.seat
        canvas.box(left * width, top * height, right * width, bottom * height, _GREY)
    if face is not None and reading is not None:
        _draw_face(canvas, recognizer, face, reading)
        _list_reading(canvas, reading, emotion)
    return canvas.pixels


def _draw_face(canvas: _Canvas, recognizer: Recognizer, face: Face, reading: Reading) -> None:
    x, y, width, height = reading.face
    canvas.box(x, y, x + width, y + height, _WHITE)
    for voter in recognizer.bundle.manifest.voters:
        for outline in _outlines(voter.input, face):
            canvas.path(outline, _colour_of(voter.name, reading))
    shape = face.shape
    yaw, pitch = math.radians(reading.yaw_deg), math.radians(reading.pitch_deg)
    tip = shape.centre + 1.5 * complex(math.sin(yaw), -math.sin(pitch)) * shape.unit
    canvas.path([shape.centre, tip], _YELLOW, closed=False)
    canvas.path([tip + 0.04 * shape.unit * 1j**corner for corner in range(4)], _YELLOW)


def _colour_of(voter: str, reading: Reading) -> Colour:
    return _GREY if voter in reading.hidden else _VOTER_COLOURS.get(voter, _BLUE)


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


def _list_reading(canvas: _Canvas, reading: Reading, emotion: bool) -> None:
    if emotion:
        canvas.gap()
        for label, score in reading.scores.items():
            canvas.row(label, f"{score:.0%}", _YELLOW if label == reading.emotion else _GREY, score)
        canvas.gap()
        for voter, label in reading.votes.items():
            hidden = voter in reading.hidden
            canvas.row(
                voter.replace("_", " "), "hidden" if hidden else label, _colour_of(voter, reading)
            )
    canvas.gap()
    eyes = "closed" if reading.eyes_look_closed else "open"
    canvas.row("eyes", "hidden" if reading.eyes_hidden else eyes)
    canvas.row("yaw", f"{round(reading.yaw_deg):+} deg")
    canvas.row("pitch", f"{round(reading.pitch_deg):+} deg")
