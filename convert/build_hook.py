"""A build step that copies MediaPipe's landmark networks from its wheel into our package."""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The networks are the same on every platform, so one fixed wheel serves all builds.
DOWNLOAD = (
    "pip download --quiet --no-deps --only-binary=:all: --python-version 3.11 "
    "--platform manylinux_2_28_x86_64 mediapipe==0.10.21"
)
SHA256 = {
    "mediapipe/modules/face_detection/face_detection_short_range.tflite": (
        "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8"
    ),
    "mediapipe/modules/face_landmark/face_landmark.tflite": (
        "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814"
    ),
    "mediapipe-0.10.21.dist-info/LICENSE": (
        "8707eef0533987efc5b155d64761eeb6e20793f50b9bd1a68dad1cf4719d0ed8"
    ),
}


def _is_intact(folder: Path, member: str) -> bool:
    path = folder / Path(member).name
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == SHA256[member]


class LandmarkNetworksHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = Path(self.root, "edge_fer", "models", "landmarks")
        if all(_is_intact(folder, member) for member in SHA256):
            return
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run([sys.executable, "-m", *DOWNLOAD.split(), "-d", scratch], check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                for member in SHA256:
                    (folder / Path(member).name).write_bytes(wheel.read(member))
                    if not _is_intact(folder, member):
                        raise RuntimeError(f"{member} has the wrong checksum; check pip's index")
