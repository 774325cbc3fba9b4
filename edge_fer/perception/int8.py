"""Runs a full-integer TFLite model on one grey crop."""

from collections.abc import Sequence
from operator import getitem

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_fer.arrays import Image
from edge_fer.runtime import Interpreter

# The first convolution of the eye, mouth and follower networks.
FIRST_KERNEL_PX, FIRST_STRIDE_PX = 4, 2


def standardising(pixels: Image) -> tuple[float, float]:
    """The gain and offset that give a crop a mean of 0 and a deviation of about 1."""
    mean, deviation = cv2.meanStdDev(pixels)
    gain = 1 / (deviation.item(0) + 1)
    return gain, -mean.item(0) * gain


def unfolded(padded: np.ndarray) -> np.ndarray:
    """A view of the pixels under each place of the first kernel (im2col).

    `padded` is (crops, height, width), with a rim of one pixel. The view has two more axes, for
    the kernel's rows and columns.
    """
    windows = sliding_window_view(padded, (FIRST_KERNEL_PX, FIRST_KERNEL_PX), (1, 2))
    return windows[:, ::FIRST_STRIDE_PX, ::FIRST_STRIDE_PX]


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
        self._write(pixels, gain / self._input_scale, offset / self._input_scale + self._input_zero)
        self.interpreter.invoke()
        return list(map(getitem, self._tables, self._output().tobytes()))

    def _write(self, pixels: Image, gain: float, offset: float) -> None:
        # One call normalises, quantizes, rounds, clips and writes into the input tensor.
        cv2.addWeighted(pixels, gain, pixels, 0.0, offset, self._input()[0], cv2.CV_8S)


class UnfoldedNetwork(Int8Network):
    """A model that takes its crop `unfolded`, so that its first convolution is 1×1.

    LiteRT's int8 kernels work on eight channels at once, and a grey crop fills only one. Unfolded,
    it fills sixteen. The outputs are exactly the same, and come in little over half the time.
    """

    def __init__(self, interpreter: Interpreter, scales: Sequence[float]) -> None:
        super().__init__(interpreter, scales)
        height, width = (FIRST_STRIDE_PX * places for places in self.input_shape[:2])
        padded = np.full((1, height + 2, width + 2), self._input_zero, np.int8)
        self._crop = padded[0, 1:-1, 1:-1]
        # A row of the kernel is copied as one int32, which is four times as fast.
        self._kernel_rows = unfolded(padded).view(np.int32)[..., 0]

    def _write(self, pixels: Image, gain: float, offset: float) -> None:
        cv2.addWeighted(pixels, gain, pixels, 0.0, offset, self._crop, cv2.CV_8S)
        self._input().view(np.int32)[:] = self._kernel_rows
