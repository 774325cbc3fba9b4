"""Runs a full-integer TFLite model on one grey crop."""

import cv2
import numpy as np

from edge_fer.arrays import Floats, Image
from edge_fer.runtime import Interpreter


def standardising(pixels: Image) -> tuple[float, float]:
    """The gain and offset that give a crop a mean of 0 and a deviation of about 1."""
    mean, deviation = cv2.meanStdDev(pixels)
    gain = 1 / (deviation.item(0) + 1)
    return gain, -mean.item(0) * gain


class Int8Network:
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        (taken,) = interpreter.get_input_details()
        (given,) = interpreter.get_output_details()
        if taken["dtype"] != np.int8 or given["dtype"] != np.int8:
            raise ValueError("it does not take and give int8")
        self.input_shape = tuple(taken["shape"][1:].tolist())
        self.outputs = int(given["shape"][1])
        self._input = interpreter.tensor(taken["index"])
        self._output = interpreter.tensor(given["index"])
        self._input_scale, self._input_zero = taken["quantization"]
        scale, zero = given["quantization"]
        self._value_of_byte = (np.arange(256).astype(np.int8).astype(float) - zero) * scale

    def run(self, pixels: Image, gain: float, offset: float) -> Floats:
        """The outputs for an input of `pixels * gain + offset`."""
        # One call normalises, quantizes, rounds, clips and writes into the input tensor.
        cv2.addWeighted(
            pixels,
            gain / self._input_scale,
            pixels,
            0.0,
            offset / self._input_scale + self._input_zero,
            dst=self._input()[0],
            dtype=cv2.CV_8S,
        )
        self._interpreter.invoke()
        return self._value_of_byte[self._output()[0]]
