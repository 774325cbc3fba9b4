"""Keras's Muon optimizer, extended from dense layers to convolutions."""

from typing import Any

import keras
from keras import ops


class ConvMuon(keras.optimizers.Muon):
    """Treats a kernel as a matrix with one column for each output channel."""

    def _should_use_adamw(self, variable: keras.Variable) -> bool:
        return len(variable.shape) < 2 or "logits" in variable.path

    def _muon_update_step(self, gradient: Any, variable: Any, lr: Any, momentum: Any) -> None:
        self.assign(momentum, momentum * self.momentum + gradient)
        ahead = ops.reshape(gradient + self.momentum * momentum, (-1, variable.shape[-1]))
        step = self.lr_adjust(lr * self.zeropower_via_newtonschulz5(ahead, self.ns_steps))
        self.assign_sub(variable, ops.reshape(step, variable.shape))
