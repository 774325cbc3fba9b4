"""Facial-expression recognition and driver monitoring for in-car cameras.

`Recognizer` reads the face in a still picture. `Monitor` watches a stream of frames and returns
events, such as a sleep alert. docs/commands.md has an example of each.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edge_fer.errors import EdgeFerError

if TYPE_CHECKING:
    from edge_fer.driver.monitor import Monitor
    from edge_fer.driver.thresholds import DriverSettings
    from edge_fer.perception.recognizer import Reading, Recognizer

__version__ = "0.1.0"
__all__ = ["DriverSettings", "EdgeFerError", "Monitor", "Reading", "Recognizer"]

# Imported on first use, so that `edge-fer --help` does not wait for NumPy and OpenCV.
_HOMES = {
    "DriverSettings": "driver.thresholds",
    "Monitor": "driver.monitor",
    "Reading": "perception.recognizer",
    "Recognizer": "perception.recognizer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edge_fer' has no attribute {name!r}")
    return getattr(import_module(f"edge_fer.{_HOMES[name]}"), name)
