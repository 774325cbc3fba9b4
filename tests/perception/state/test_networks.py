"""The shipped eye and mouth networks, on real faces that they have not learned from."""

import cv2
import numpy as np
import pytest

from edge_fer.bench.work import multiply_adds
from edge_fer.perception.crop_network import SHIPPED_NETWORKS
from edge_fer.runtime import Interpreter
from edge_fer.sources.pictures import read_picture
from edge_fer.sources.portraits import portrait
from tests.driver.streams import posed
from tests.support import data
from training.driver_state import sets


def share(recognizer, paths, test):
    readings = (recognizer.recognize(read_picture(path)) for path in paths)
    return np.mean([bool(reading and test(reading)) for reading in readings])


def reported(name, label):
    return [e.path for e in sets.pictures(data(), name, reported=True) if e.label == label]


def test_they_are_integer_throughout_and_under_four_million_multiply_adds():
    eye, mouth = (Interpreter(str(SHIPPED_NETWORKS / f"{n}.tflite")) for n in ("eye", "mouth"))
    tensors = eye.get_tensor_details() + mouth.get_tensor_details()
    assert {tensor["dtype"] for tensor in tensors} <= {np.int8, np.int32}
    assert 2 * multiply_adds(eye) + multiply_adds(mouth) == pytest.approx(3.97e6, abs=0.01e6)


def test_closed_eyes_are_found_and_nine_smiles_in_ten_are_open(recognizer):
    def is_closed(reading):
        return reading.eyes_closed > 0.5

    assert share(recognizer, reported("eyes", "closed"), is_closed) >= 0.95
    assert share(recognizer, data("taiwanese").glob("[Hh]app*/*.jpg"), is_closed) <= 0.1


def test_yawns_are_told_from_other_mouths_and_bare_mouths_are_not_hidden(recognizer):
    yawns, calm = (reported("cabin-frames", label) for label in ("yawn", "no-yawn"))
    assert share(recognizer, yawns, lambda reading: reading.yawn > 0.5) > 0.85
    assert share(recognizer, calm, lambda reading: reading.yawn > 0.5) < 0.03
    assert share(recognizer, yawns + calm, lambda reading: "mouth" in reading.hidden) <= 0.03


def test_the_gaze_follows_the_eyes_in_a_head_that_stays_still(recognizer):
    image = portrait("formal")
    shape = recognizer.find(image).shape
    rows, columns = np.indices(image.shape[:2], np.float32)

    def with_irises_moved(eye_widths):
        points, unit_px = columns + 1j * rows, abs(shape.unit)
        near = sum(np.exp(-((abs(points - eye) / (0.2 * unit_px)) ** 4)) for eye in shape[:2])
        moved = (columns - near * eye_widths * 0.46 * unit_px).astype(np.float32)
        return recognizer.recognize(cv2.remap(image, moved, rows, cv2.INTER_LINEAR))

    left, right = with_irises_moved(0.17), with_irises_moved(-0.17)
    assert left.gaze_yaw_deg - right.gaze_yaw_deg > 15
    assert abs(left.yaw_deg - right.yaw_deg) < 5


@pytest.mark.parametrize("person", range(6, 11))
def test_lowered_eyes_lower_the_gaze_below_the_head(recognizer, person):
    level, down = (recognizer.recognize(posed(person, tilt)) for tilt in (0, -30))
    assert down.eye_opening < level.eye_opening
    assert down.gaze_pitch_deg - down.pitch_deg < level.gaze_pitch_deg - level.pitch_deg


def test_a_region_outside_the_picture_is_hidden(recognizer):
    image = portrait("formal")
    face = recognizer.find(image)
    cut = face._replace(image=image[: round(face.shape.mouth.imag)])
    assert (recognizer.read(face).hidden, recognizer.read(cut).hidden) == ((), ("mouth",))
