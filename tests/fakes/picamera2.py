"""Stands in for picamera2 with an IMX219, which shows a portrait.

FAKE_PI chooses a fault: absent, or from the tenth frame on, times-out, hangs or repeats.
FAKE_PI_PICTURE names another picture to show.
"""

import os
import threading
import time
from concurrent import futures

import cv2
import numpy as np

from edge_fer.sources.portraits import portrait

opened = []


class Picamera2:
    sensor_modes = (
        {"size": (640, 480), "fps": 200, "bit_depth": 10, "crop_limits": (1000, 752, 1280, 960)},
        {"size": (1640, 1232), "fps": 81, "bit_depth": 10, "crop_limits": (0, 0, 3280, 2464)},
        {"size": (1920, 1080), "fps": 47, "bit_depth": 10, "crop_limits": (680, 692, 1920, 1080)},
        {"size": (3280, 2464), "fps": 21, "bit_depth": 10, "crop_limits": (0, 0, 3280, 2464)},
    )
    camera_controls = dict.fromkeys(("AeMeteringMode", "ExposureValue", "FrameDurationLimits"))

    @staticmethod
    def global_camera_info():
        return [{"Model": "imx219", "Num": 0}]

    @staticmethod
    def load_tuning_file(tuning_file):
        return {"file": tuning_file}

    def __init__(self, camera_num=0, verbose_console=None, tuning=None):
        self._fault = os.environ.get("FAKE_PI")
        if self._fault == "absent" or camera_num:
            raise IndexError("list index out of range")
        self.tuning = tuning
        self.closed = self._job_queued = False
        self._frames = 0
        opened[:] = [self]

    def create_video_configuration(self, main, sensor, controls):
        if main.keys() - {"format", "size", "stride", "preserve_ar"}:
            raise ValueError("bad key in the stream's configuration")
        return {"main": main, "sensor": sensor, "controls": controls}

    def configure(self, configuration):
        if configuration["controls"].keys() - {"FrameRate", *self.camera_controls}:
            raise RuntimeError("a control is not advertised by libcamera")
        self.configuration = configuration

    def start(self):
        main = self.configuration["main"]
        other = os.environ.get("FAKE_PI_PICTURE")
        image = cv2.resize(cv2.imread(other) if other else portrait("smiling")[:384], main["size"])
        self._image = image if main["format"] == "RGB888" else image[:, :, ::-1]

    def capture_array(self, name, wait):
        time.sleep(1 / self.configuration["controls"]["FrameRate"])
        self._frames += 1
        fault = self._fault if self._frames >= 10 else None
        if fault == "hangs":
            threading.Event().wait()
        if fault == "times-out":
            self._job_queued = True
            time.sleep(wait)
            raise futures.TimeoutError
        image = np.array(self._image)
        image[0, 0] = 0 if fault == "repeats" else self._frames % 256  # the sensor's noise
        return image

    def cancel_all_and_flush(self):
        self._job_queued = False

    def stop(self):
        if self._job_queued:
            threading.Event().wait()

    def close(self):
        self.closed = True
