"""Learns where this driver's head points when they look at the road: its commonest pose."""

import math

import cv2
import numpy as np

READY_S = 3.0
_CELL_DEG = 4
_CELLS = 2 * 100 // _CELL_DEG + 1
_SAMPLE_S = 0.2
# Memory is a quarter of the time watched, within these: a trip often starts with a look at a map.
_MEMORY_S = (15.0, 600.0)
# A glance counts for little, so that a long one early in a trip does not become "the road". It
# counts for something, so that a wrong first estimate or a moved camera is put right.
_GLANCE_WEIGHT = 0.15


class RestingPose:
    def __init__(self) -> None:
        self._seconds = np.zeros((_CELLS, _CELLS), np.float32)  # by pitch, then yaw
        self._sampled_s = -math.inf
        self._watched_s = 0.0
        self.yaw_deg = self.pitch_deg = 0.0

    @property
    def ready(self) -> bool:
        return self._watched_s >= READY_S

    def learn(self, time_s: float, yaw_deg: float, pitch_deg: float, is_glance: bool) -> None:
        if time_s - self._sampled_s < 0.95 * _SAMPLE_S:
            return
        passed_s = min(time_s - self._sampled_s, 1.0) if self._watched_s else _SAMPLE_S
        self._sampled_s = time_s
        self._watched_s += passed_s
        self._seconds *= 1 - passed_s / min(max(self._watched_s / 4, _MEMORY_S[0]), _MEMORY_S[1])
        self._seconds[_cell(pitch_deg), _cell(yaw_deg)] += passed_s * (
            _GLANCE_WEIGHT if is_glance else 1
        )
        column, row = cv2.minMaxLoc(cv2.GaussianBlur(self._seconds, (5, 5), 0))[3]
        self.yaw_deg, self.pitch_deg = ((cell - _CELLS // 2) * _CELL_DEG for cell in (column, row))


def _cell(angle_deg: float) -> int:
    return min(max(round(angle_deg / _CELL_DEG) + _CELLS // 2, 0), _CELLS - 1)
