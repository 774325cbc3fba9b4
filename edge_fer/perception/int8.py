"""Runs a full-integer TFLite model on one grey crop."""

from collections.abc import Sequence
from operator import getitem

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.runtime import Interpreter


def standardising(pixels: Image) -> tuple[float, float]:
    """The gain and offset that give a crop a mean of 0 and a deviation of about 1."""
    mean, deviation = cv2.meanStdDev(pixels)
    gain = 1 / (deviation.item(0) + 1)
    return gain, -mean.item(0) * gain


class Int8Network:
    """One model, with the quantization of its input and its outputs."""

    def __init__(self, interpreter: Interpreter, scales: Sequence[float] | None = None) -> None:
        """Each output is divided by its number in `scales`."""
        self.interpreter = interpreter
        (taken,) = interpreter.get_input_details()
        (given,) = interpreter.get_output_details()
        if taken["dtype"] != np.int8 or given["dtype"] != np.int8:
            raise ValueError("it does not take and give int8")
        self.input_shape = tuple(taken["shape"][1:].tolist())
        self.outputs = int(given["shape"][1])
        self._input = interpreter.tensor(taken["index"])
        self._output = interpreter.tensor(given["index"])
        self._input_scale, self._input_zero = taken["quantization"]
        # For each output, what each of the 256 bytes stands for.
        step, zero = given["quantization"]
        values = (np.arange(256).astype(np.int8).astype(float) - zero) * step
        self._tables = [(values / scale).tolist() for scale in scales or [1] * self.outputs]

    def run(self, pixels: Image, gain: float, offset: float) -> list[float]:
        """The outputs for an input of `pixels * gain + offset`."""
        gain, offset = gain / self._input_scale, offset / self._input_scale + self._input_zero
        # One call normalises, quantizes, rounds, clips and writes into the input tensor.
        cv2.addWeighted(pixels, gain, pixels, 0.0, offset, self._input()[0], cv2.CV_8S)
        self.interpreter.invoke()
        return list(map(getitem, self._tables, self._output().tobytes()))
