"""The Raspberry Pi camera, through picamera2."""

import subprocess
import sys
from concurrent import futures
from typing import Any

from edge_fer.arrays import Image
from edge_fer.errors import SettingsError
from edge_fer.sources.camera import CameraError, CameraSettings

_METERING = {"centre": 0, "spot": 1, "matrix": 2}
_FIRST_FRAME_S = 8.0
_FRAME_S = 2.0
_SENSOR_QUERY = "from picamera2 import Picamera2 as P; print(P.global_camera_info()[{}]['Model'])"


def _picamera2() -> Any:
    try:
        from picamera2 import Picamera2
    except ImportError as error:
        raise SettingsError(
            "picamera2 is not installed; run `sudo apt install python3-picamera2`, and make the "
            "virtual environment with --system-site-packages"
        ) from error
    except ValueError as error:
        raise SettingsError(
            "picamera2 was built for another NumPy; run systemd/install.sh, which keeps the "
            "system's NumPy"
        ) from error
    return Picamera2


def _sensor_model(number: int) -> str:
    """Asked in another process, because the first question fixes the tuning for this one."""
    query = [sys.executable, "-c", _SENSOR_QUERY.format(number)]
    answer = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True)
    return answer.stdout.split()[-1]


def _full_view(modes: list[dict[str, Any]], fps: float) -> dict[str, Any]:
    """The smallest sensor mode that sees the most. Left alone, picamera2 crops to the centre."""

    def merit(mode: dict[str, Any]) -> tuple[bool, int, int]:
        _, _, width, height = mode["crop_limits"]
        return mode["fps"] >= fps, width * height, -mode["size"][0]

    mode = max(modes, key=merit)
    return {"output_size": mode["size"], "bit_depth": mode["bit_depth"]}


class PiCamera:
    def __init__(self, number: int, settings: CameraSettings) -> None:
        picamera2 = _picamera2()
        self._camera: Any = None
        self._wait_s = _FIRST_FRAME_S
        try:
            tuning = None
            if settings.noir:
                model = _sensor_model(number).removesuffix("_noir")
                tuning = picamera2.load_tuning_file(f"{model}_noir.json")
            self._camera = picamera2(number, tuning=tuning)
            self._start(settings)
        except (RuntimeError, IndexError, OSError, subprocess.SubprocessError) as error:
            self.close()
            cause = "it was not found" if isinstance(error, subprocess.SubprocessError) else error
            raise CameraError(
                f"cannot open Pi camera {number} ({cause}); check the ribbon cable with "
                "`rpicam-hello --list-cameras`, and stop any other program that uses it"
            ) from error

    def _start(self, settings: CameraSettings) -> None:
        camera = self._camera
        sensor = _full_view(camera.sensor_modes, settings.fps)
        # In the sensor's own shape: any other would be cut out of it.
        sensor_width, sensor_height = sensor["output_size"]
        size = (settings.width, settings.width * sensor_height // sensor_width)
        wanted = {
            "AeMeteringMode": _METERING[settings.metering],
            "ExposureValue": settings.exposure_stops,
        }
        controls = {name: value for name, value in wanted.items() if name in camera.camera_controls}
        camera.configure(
            camera.create_video_configuration(
                # picamera2 names formats backwards: these bytes are B, G, R.
                main={"format": "RGB888", "size": size},
                sensor=sensor,
                controls={"FrameRate": settings.fps, **controls},
            )
        )
        camera.start()

    def grab(self) -> None:
        try:
            self._image: Image = self._camera.capture_array("main", wait=self._wait_s)
        except futures.TimeoutError as error:
            raise CameraError("the Pi camera stopped; check its ribbon cable") from error
        self._wait_s = _FRAME_S

    def retrieve(self) -> Image:
        return self._image

    def interrupt(self) -> None:
        """Every capture has a time limit already."""

    def close(self) -> None:
        if self._camera is not None:
            self._camera.cancel_all_and_flush()  # Or `stop` queues behind a hung capture.
            self._camera.stop()
            self._camera.close()
