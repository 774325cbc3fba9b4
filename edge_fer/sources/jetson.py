"""A Jetson's CSI camera, through Argus (NVIDIA's camera service) and its GStreamer element."""

import logging
import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from edge_fer.arrays import Image
from edge_fer.errors import SettingsError
from edge_fer.sources.camera import CameraError, CameraSettings
from edge_fer.sources.gstreamer import Pipeline

log = logging.getLogger(__name__)

# systemd/edge-fer-argus.socket makes this FIFO, and restarts nvargus-daemon when it is written to.
RESTART_FIFO = Path("/run/edge-fer-argus")
_FAILURES_BEFORE_RESTART = 2
_MODE_LINE = re.compile(r"(\d+) x (\d+) FR = (\d+)[.,](\d+) fps")
_ADVICE = (
    "check the ribbon cable, stop any other program that uses the camera, or run "
    "`sudo systemctl restart nvargus-daemon`"
)


class SensorMode(NamedTuple):
    """One of the sizes that a sensor offers, with its highest frame rate."""

    number: int
    width: int
    height: int
    max_fps: int  # rounded, as Argus rounds it before it refuses a higher rate


def modes_listed_in(output: str) -> list[SensorMode]:
    """Reads the sensor's modes from nvarguscamerasrc's output, which lists them at each start."""
    return [
        SensorMode(number, int(width), int(height), round(float(f"{whole}.{fraction}")))
        for number, (width, height, whole, fraction) in enumerate(_MODE_LINE.findall(output))
    ]


def full_view(modes: list[SensorMode], fps: float) -> SensorMode:
    """The smallest mode that sees the whole sensor at `fps`, or else the fastest that sees it.

    Argus does not say which modes are cropped. The largest sees the most, and one of half its
    width and height is taken to be the same view with 2×2 pixels binned into one.
    """
    largest = max(modes, key=lambda mode: mode.width * mode.height)

    def is_whole(mode: SensorMode) -> bool:
        return any(
            math.isclose(mode.width * binning, largest.width, rel_tol=0.02)
            and math.isclose(mode.height * binning, largest.height, rel_tol=0.02)
            for binning in (1, 2)
        )

    return max(filter(is_whole, modes), key=lambda mode: (min(mode.max_fps, fps), -mode.width))


class Sensor:
    """What is known of one camera from one opening to the next: its modes, and its failures."""

    def __init__(self, number: int, settings: CameraSettings) -> None:
        self._number = number
        self._settings = settings
        self._failures = 0
        # Learning the modes takes an extra start of Argus, so they are kept between trips.
        self._modes_file = platformdirs.user_cache_path("edge-fer") / f"jetson-{number}-modes.txt"
        self.modes: list[SensorMode] = []
        with suppress(OSError):
            self.modes = modes_listed_in(self._modes_file.read_text(errors="replace"))

    def open(self) -> "JetsonCamera":
        return JetsonCamera(self)

    def start_pipeline(self) -> Pipeline:
        """Starts the camera. Until the modes are known, Argus picks one, usually a cropped one."""
        element = f"nvarguscamerasrc sensor-id={self._number}"
        width, height = self._settings.width // 2 * 2, self._settings.height // 2 * 2
        fps = math.ceil(self._settings.fps)
        if self.modes:
            mode = full_view(self.modes, fps)
            element += f" sensor-mode={mode.number}"
            # In the sensor's own shape, so that the picture is neither cut nor squeezed.
            height, fps = round(width * mode.height / mode.width / 2) * 2, min(fps, mode.max_fps)
        caps = f"video/x-raw(memory:NVMM),format=NV12,width={width},height={height}"
        return Pipeline(
            f"{element} ! {caps},framerate={fps}/1 ! nvvidconv",
            (width, height),
            _ADVICE,
            # The element uses printf, which holds its lines back when they go to a pipe.
            wrapper=("stdbuf", "-oL"),
        )

    def learn_modes(self, output: str) -> bool:
        """True if a pipeline's output shows that it was started for the wrong modes."""
        listed = modes_listed_in(output)
        if listed == self.modes or not (listed or "Invalid sensor mode" in output):
            return False
        self.modes = listed
        lines = (f"{mode.width} x {mode.height} FR = {mode.max_fps}.0 fps\n" for mode in listed)
        with suppress(OSError):
            self._modes_file.parent.mkdir(parents=True, exist_ok=True)
            self._modes_file.write_text("".join(lines))
        return True

    def note_frame(self) -> None:
        self._failures = 0

    def note_failure(self, error: CameraError) -> None:
        """Repeated failures may mean that nvargus-daemon is stuck, which only its restart cures."""
        if "Invalid camera device" in str(error):  # It works, and may be serving another camera.
            return
        self._failures += 1
        if self._failures >= _FAILURES_BEFORE_RESTART:
            with suppress(OSError):  # Without the installer, there is no FIFO.
                fifo = os.open(RESTART_FIFO, os.O_WRONLY | os.O_NONBLOCK)
                with os.fdopen(fifo, "wb") as request:
                    request.write(b"\n")
                if self._failures == _FAILURES_BEFORE_RESTART:
                    log.warning("the camera keeps failing, so nvargus-daemon will be restarted")


class JetsonCamera:
    """An open CSI camera on a Jetson."""

    def __init__(self, sensor: Sensor) -> None:
        self._sensor = sensor
        self._pipeline = sensor.start_pipeline()
        self._streaming = self._interrupted = False

    def grab(self) -> None:
        try:
            if self._streaming:
                self._pipeline.grab()
            else:
                self._grab_first_frame()
        except CameraError as error:
            if not self._interrupted:
                self._sensor.note_failure(error)
            raise
        except SettingsError as error:
            if "no element" not in str(error):
                raise
            raise SettingsError(
                "NVIDIA's GStreamer elements are missing; on a Jetson run `sudo apt install "
                "nvidia-l4t-gstreamer`, and on any other machine give another source"
            ) from error
        self._streaming = True
        self._sensor.note_frame()

    def _grab_first_frame(self) -> None:
        """Starts again if the sensor's modes turn out to be new, as they are at the first use."""
        try:
            self._pipeline.grab()
            if not self._sensor.learn_modes(self._pipeline.output):
                return
        except CameraError:
            if not self._sensor.learn_modes(self._pipeline.output):
                raise
        self._pipeline.close()
        if self._interrupted:
            raise CameraError("the camera was closed while it started; open it again")
        self._pipeline = self._sensor.start_pipeline()
        self._grab_first_frame()

    def retrieve(self) -> Image:
        return self._pipeline.retrieve()

    def interrupt(self) -> float:
        self._interrupted = True
        return self._pipeline.interrupt()

    def close(self) -> None:
        self._pipeline.close()
