"""Remakes the stand-in for the paper's CNN that `edge-fer bench` times."""

import lzma

import keras
import numpy as np

from edge_fer.bench.contenders import PLAIN_CNN
from edge_fer.perception.expression.labels import LABELS
from edge_fer.quantize.tflite import to_int8
from training.methods.active_regions import paper_layers


def main() -> None:
    crop = keras.Input((64, 64, 1))
    network = keras.Model(crop, paper_layers(crop, (32, 64, 128), len(LABELS)))
    # Equal weights cost as much to run as trained ones, and pack from 10 MB into a few kB.
    network.set_weights([np.full_like(weights, 0.001) for weights in network.get_weights()])
    inputs = np.random.default_rng(0).standard_normal((4, 64, 64, 1), np.float32)
    PLAIN_CNN.write_bytes(lzma.compress(to_int8(network, inputs)))


if __name__ == "__main__":
    main()
