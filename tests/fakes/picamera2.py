"""Stands in for picamera2, and shows a portrait. It fails where the real library does.

FAKE_PI_CAMERAS lists what is plugged in, from SENSORS and `usb`. The default is one imx219.
FAKE_PI chooses a fault: absent, busy, or from the tenth frame on, times-out, hangs or repeats.
FAKE_PI_PICTURE names another picture to show.
"""

import os
import threading
import time
from concurrent import futures

import cv2
import numpy as np

from edge_fer.sources.portraits import portrait

# Each mode's size, top frame rate, and the part of the sensor that it sees.
SENSORS = {
    "imx219": (
        ((640, 480), 200, (1000, 752, 1280, 960)),
        ((1640, 1232), 81, (0, 0, 3280, 2464)),
        ((1920, 1080), 47, (680, 692, 1920, 1080)),
        ((3280, 2464), 21, (0, 0, 3280, 2464)),
    ),
    "imx708_noir": (
        ((1536, 864), 120, (768, 432, 3072, 1728)),
        ((2304, 1296), 56, (0, 0, 4608, 2592)),
        ((4608, 2592), 14, (0, 0, 4608, 2592)),
    ),
    "ov9281": (((1280, 720), 171, (0, 0, 1280, 720)), ((1280, 800), 143, (0, 0, 1280, 800))),
    "imx296": (((1456, 1088), 60, (0, 0, 1456, 1088)),),
}
# All the NoIR tunings that libcamera ships.
NOIR_FILES = {
    f"{name}_noir.json" for name in ("imx219", "imx477", "imx708", "imx708_wide", "ov5647")
}

opened = []


class Picamera2:
    # libcamera reads the tuning when it first lists the cameras in a process, and never again.
    _listed = False

    @classmethod
    def global_camera_info(cls):
        cls._listed = True
        models = os.environ.get("FAKE_PI_CAMERAS", "imx219").split()
        return [
            {
                "Model": model,
                "Id": "/base/scb/pcie/usb@0,0-1.1:1.0" if model == "usb" else f"/base/i2c/{model}",
                "Num": number,
            }
            for number, model in enumerate(sorted(models, key=lambda model: model == "usb"))
            if os.environ.get("FAKE_PI") != "absent"
        ]

    @staticmethod
    def load_tuning_file(tuning_file):
        if tuning_file not in NOIR_FILES:
            raise RuntimeError("Tuning file not found")
        return {"file": tuning_file}

    def __init__(self, camera_num=0, verbose_console=None, tuning=None):
        self.tuning = None if self._listed else tuning
        # Only `close` on an open camera closes the writing end, so a failure below leaks it.
        self.notifyme_r, self.notifyme_w = os.pipe()
        self.notifymeread = os.fdopen(self.notifyme_r, "rb")
        self.is_open = False
        self._model = self.global_camera_info()[camera_num]["Model"]
        self._fault = os.environ.get("FAKE_PI")
        if self._fault == "busy":
            reason = RuntimeError("Failed to acquire camera: Device or resource busy")
            raise RuntimeError("Camera __init__ sequence did not complete.") from reason
        self.is_open, self._job_queued, self._frames = True, False, 0
        opened[:] = [self]

    @property
    def sensor_modes(self):
        if self._model == "usb":
            return [{"format": "MJPEG"}, {"format": "YUYV"}]
        return [
            {"size": size, "fps": fps, "bit_depth": 10, "crop_limits": crop}
            for size, fps, crop in SENSORS[self._model]
        ]

    @property
    def camera_controls(self):
        focus = ("AfMode", "LensPosition") if self._model.startswith("imx708") else ()
        return dict.fromkeys(("AeMeteringMode", "ExposureValue", "FrameDurationLimits", *focus))

    @property
    def focus_m(self):
        """Where the lens is. It stays at 1 m unless it is moved by hand."""
        controls = self.configuration["controls"]
        return None if controls.get("AfMode") else 1 / controls.get("LensPosition", 1.0)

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
        if self.is_open:
            self.is_open = False
            self.notifymeread.close()
            os.close(self.notifyme_w)
