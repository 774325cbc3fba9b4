import itertools

import numpy as np
import pytest

from edge_fer.perception.crop_network import CropNetwork
from edge_fer.perception.layout import EYE, FOLLOWER, MOUTH


@pytest.mark.parametrize("layout", [EYE, MOUTH, FOLLOWER], ids=lambda layout: layout.name)
def test_each_place_of_an_unfolded_input_holds_the_pixels_under_the_kernel(layout):
    network = CropNetwork(layout).network
    (taken,) = network.interpreter.get_input_details()
    scale, zero = taken["quantization"]
    crop = np.random.default_rng(0).integers(1, 100, (layout.height_px, layout.width_px), np.uint8)
    network.run(crop, scale, 0.0)
    given, padded = network.interpreter.get_tensor(taken["index"])[0] - zero, np.pad(crop, 1)
    assert given.shape == (layout.height_px // 2, layout.width_px // 2, 16)
    for row, column in itertools.product(*map(range, given.shape[:2])):
        under = padded[2 * row : 2 * row + 4, 2 * column : 2 * column + 4]
        assert given[row, column].tolist() == under.ravel().tolist()
