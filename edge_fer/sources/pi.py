"""The Raspberry Pi camera, through picamera2."""

import json
import os
import subprocess
import sys
from concurrent import futures
from contextlib import suppress
from pathlib import Path
from typing import Any

from edge_fer.arrays import Image
from edge_fer.errors import SettingsError
from edge_fer.sources.camera import CameraError, CameraSettings

_METERING = {"centre": 0, "spot": 1, "matrix": 2}
_MANUAL_FOCUS = 0
_FIRST_FRAME_S = 8.0
_FRAME_S = 2.0
_USB_NAMES = Path("/dev/v4l/by-id")
_LIST_CAMERAS = (
    "import json; from picamera2 import Picamera2; "
    "print(json.dumps(Picamera2.global_camera_info(), default=str))"
)
_CHECK_CABLE = "check the ribbon cable with `rpicam-hello --list-cameras`"


def _picamera2() -> Any:
    try:
        from picamera2 import Picamera2
    except ImportError as error:
        if error.name == "picamera2" and isinstance(error, ModuleNotFoundError):
            raise SettingsError(
                "picamera2 is not installed; run `sudo apt install python3-picamera2`, and make "
                "the virtual environment with --system-site-packages"
            ) from error
        raise SettingsError(
            f"picamera2 cannot load a library that it needs ({error}); run `sudo apt install "
            "--reinstall python3-libcamera python3-picamera2`, and make the virtual environment "
            "from the system's Python with --system-site-packages"
        ) from error
    except ValueError as error:
        raise SettingsError(
            "picamera2 was built for another NumPy; run systemd/install.sh, which keeps the "
            "system's NumPy"
        ) from error
    return Picamera2


def _cameras_listed_elsewhere() -> Any:
    """Asks in another process, because the first question fixes the tuning for this one."""
    query = [sys.executable, "-c", _LIST_CAMERAS]  # It runs in /, as -c imports from its folder.
    answer = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True, cwd="/")
    return json.loads(answer.stdout.splitlines()[-1])


def _sensor_model(cameras: list[dict[str, Any]], number: int) -> str:
    """picamera2 lists USB cameras too, after the others, but cannot choose their sensor mode."""
    on_ribbons = [camera for camera in cameras if "/usb" not in camera["Id"]]
    if number < len(on_ribbons):
        return on_ribbons[number]["Model"]
    if len(on_ribbons) == len(cameras):
        raise CameraError(f"there is no Pi camera {number}; {_CHECK_CABLE}")
    # It is not opened in the Pi camera's place: it may be one that faces the road.
    source = min(_USB_NAMES.glob("*-video-index0"), default=0)
    raise CameraError(
        f"there is no Pi camera {number}, but there is a USB camera; to use that, set "
        f'camera.source = "{source}" or give --source {source}'
    )


def _noir_tuning(picamera2: Any, model: str) -> Any:
    """None for a sensor that has no NoIR tuning, such as a mono one: its own tuning is right."""
    try:
        return picamera2.load_tuning_file(f"{model.removesuffix('_noir')}_noir.json")
    except RuntimeError:
        return None


def _construct(picamera2: Any, number: int, tuning: Any) -> Any:
    """As `Picamera2(number, tuning=tuning)`, which leaks a pipe's end each time that it fails."""
    camera = picamera2.__new__(picamera2)
    try:
        camera.__init__(number, tuning=tuning)
    except Exception:
        with suppress(AttributeError, OSError):
            if not camera.is_open and os.path.sameopenfile(camera.notifyme_r, camera.notifyme_w):
                os.close(camera.notifyme_w)
        raise
    return camera


def _full_view(modes: list[dict[str, Any]], fps: float) -> dict[str, Any]:
    """The smallest sensor mode that sees the most. Left alone, picamera2 crops to the centre."""

    def merit(mode: dict[str, Any]) -> tuple[bool, int, int]:
        _, _, width, height = mode["crop_limits"]
        return mode["fps"] >= fps, width * height, -mode["size"][0]

    mode = max(modes, key=merit)
    return {"output_size": mode["size"], "bit_depth": mode["bit_depth"]}


class PiCamera:
    """An open Raspberry Pi camera."""

    def __init__(self, number: int, settings: CameraSettings) -> None:
        picamera2 = _picamera2()
        self._camera: Any = None
        self._wait_s = _FIRST_FRAME_S
        try:
            list_cameras = (
                _cameras_listed_elsewhere if settings.noir else picamera2.global_camera_info
            )
            model = _sensor_model(list_cameras(), number)
            tuning = _noir_tuning(picamera2, model) if settings.noir else None
            self._camera = _construct(picamera2, number, tuning)
            self._start(settings)
        except (RuntimeError, IndexError, OSError, subprocess.SubprocessError) as error:
            self.close()
            # picamera2 wraps the reason in a general error.
            cause = error.__cause__ or error.__context__ or error
            if isinstance(error, subprocess.SubprocessError):
                cause = RuntimeError("libcamera could not list the cameras")
            raise CameraError(
                f"cannot open Pi camera {number} ({cause}); stop any other program that uses it, "
                f"and {_CHECK_CABLE}"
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
            # A fixed focus: autofocus hunts in a dark cabin, and follows a hand or the wheel.
            "AfMode": _MANUAL_FOCUS,
            "LensPosition": 1 / settings.focus_m,  # in dioptres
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
        """Does nothing, because every capture already has a timeout."""

    def close(self) -> None:
        if self._camera is not None:
            self._camera.cancel_all_and_flush()  # Or `stop` queues behind a hung capture.
            self._camera.stop()
            self._camera.close()
