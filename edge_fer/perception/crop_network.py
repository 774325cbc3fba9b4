"""Runs one of the shipped driver-state networks on its crop of a face."""

from pathlib import Path

from edge_fer.errors import ModelError
from edge_fer.perception.face.window import Window
from edge_fer.perception.int8 import UnfoldedNetwork, standardising
from edge_fer.perception.layout import Layout
from edge_fer.runtime import MODELS_DIR, load_interpreter

SHIPPED_NETWORKS = MODELS_DIR / "driver_state"


class CropNetwork:
    """The int8 network that a layout describes: the eye, the mouth or the follower."""

    def __init__(self, layout: Layout, folder: Path = SHIPPED_NETWORKS) -> None:
        path = folder / f"{layout.name}.tflite"
        scales = (*[1] * len(layout.logits), *layout.measures.values())
        try:
            self.network = UnfoldedNetwork(load_interpreter(path.read_bytes()), scales)
        except (OSError, ValueError) as error:
            raise ModelError(f"{path} is missing or damaged; install edge-fer again") from error
        self._layout = layout

    def read(
        self, window: Window, centre: complex, unit: complex, mirrored: bool = False
    ) -> list[float]:
        """The layout's logits and then its measures, for the crop around a point of the picture."""
        layout = self._layout
        crop = window.cut(layout.square(centre, unit), layout.width_px, mirrored, layout.height_px)
        return self.network.run(crop, *standardising(crop))
