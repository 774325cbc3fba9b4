"""What USB and network cameras share: both are read through OpenCV's VideoCapture."""

import cv2

from edge_fer.arrays import Image
from edge_fer.sources.camera import CameraError

MJPG = cv2.VideoWriter.fourcc(*"MJPG")
_MAX_BROKEN_FRAMES = 10  # in a row. One now and then is normal, and is skipped.


class OpenCvCamera:
    """A camera read through OpenCV. With `gives_jpeg`, a frame is decoded only if it is used."""

    def __init__(self, capture: cv2.VideoCapture, name: str, gives_jpeg: bool) -> None:
        self._capture = capture
        self._name = name
        self._gives_jpeg = gives_jpeg

    def grab(self) -> None:
        if not self._capture.grab():
            raise CameraError(f"the camera {self._name} stopped; check its cable and power")

    def retrieve(self) -> Image:
        for _ in range(_MAX_BROKEN_FRAMES):
            _, data = self._capture.retrieve()
            if data is not None and data.size and (image := self._decode(data)) is not None:
                return image
            self.grab()
        raise CameraError(f"the camera {self._name} sends broken frames; check its cable")

    def _decode(self, data: Image) -> Image | None:
        """None if the frame is broken."""
        return cv2.imdecode(data, cv2.IMREAD_ANYCOLOR) if self._gives_jpeg else data

    def interrupt(self) -> None:
        """OpenCV cannot be interrupted, but its reads time out."""

    def close(self) -> None:
        self._capture.release()
