"""The TFLite interpreter, and the folder of the models that ship with the package."""

import warnings
from pathlib import Path

import cv2

# JetPack 6 has only Python 3.10, so its users could do nothing about this.
warnings.filterwarnings("ignore", "ai-edge-litert support for Python 3.10", FutureWarning)
try:
    from ai_edge_litert.interpreter import Interpreter
except ModuleNotFoundError:  # 32-bit Arm has LiteRT only under its former name.
    from tflite_runtime.interpreter import Interpreter  # type: ignore[no-redef]

MODELS_DIR = Path(__file__).parent / "models"


def load_interpreter(model: bytes) -> Interpreter:
    # Pools of threads spin between calls: on work this small they cost more than they save.
    cv2.setNumThreads(1)
    interpreter = Interpreter(model_content=model, num_threads=1)
    interpreter.allocate_tensors()
    interpreter.invoke()  # The first run takes several times as long, so no frame should have it.
    return interpreter
