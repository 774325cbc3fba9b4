"""Finds the face in every example, on every core, and remembers the landmarks."""

import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

import numpy as np
import platformdirs
from tqdm import tqdm

from edge_fer.arrays import Image
from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example
from edge_fer.parallel import map_in_order
from edge_fer.perception.face.cropped import assume_face
from edge_fer.perception.face.face import Face, face_at
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.tracker import Tracker
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.pictures import read_picture, within_memory
from edge_fer.sources.video import VideoFile

Kept = TypeVar("Kept")

# Rename it whenever the tracker would find other points in the same picture.
_CACHE_FILE = "landmarks-2.sqlite"
_BATCH = 32


class NoFaceError(InputError):
    """A picture was read, and shows no face."""


class _LandmarkCache:
    """Mesh points by the picture's content; empty where there is no face."""

    def __init__(self) -> None:
        folder = platformdirs.user_cache_path("edge-fer")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(folder / _CACHE_FILE, timeout=60, isolation_level=None)
            self._db.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                "CREATE TABLE IF NOT EXISTS faces (picture BLOB PRIMARY KEY, points BLOB)"
            )
        except sqlite3.Error as error:
            raise InputError(f"cannot use the landmark cache ({error}); delete {folder}") from error

    def face(self, image: Image, tracker: Tracker) -> Face | None:
        digest = hashlib.sha256(np.ascontiguousarray(image).data)
        digest.update(str(image.shape).encode())
        key = digest.digest()
        row = self._db.execute("SELECT points FROM faces WHERE picture = ?", (key,)).fetchone()
        if row is not None:
            points_xyz = np.frombuffer(row[0], np.float32).reshape(-1, 3)
            return face_at(image, points_xyz) if row[0] else None
        face = tracker.find(image)
        points = face.points_xyz.tobytes() if face else b""
        self._db.execute("INSERT OR REPLACE INTO faces VALUES (?, ?)", (key, points))
        return face

    def close(self) -> None:
        self._db.close()


class _Worker(threading.local):
    """Each thread has its own networks."""

    def __init__(self, camera: CameraSettings, videos: dict[int, VideoFile]) -> None:
        """`videos` has each thread's video, kept open because some formats cannot seek."""
        self._tracker = Tracker(Seat())
        self._camera = camera
        self._videos = videos

    def face(self, example: Example, cache: _LandmarkCache, cropped: bool) -> Face:
        image = self._read(example)
        face = cache.face(image, self._tracker)
        if face is None and not (cropped or example.cropped):
            raise NoFaceError(f"no face found in {example.name}")
        return face or assume_face(image, self._tracker.mesh)

    def _read(self, example: Example) -> Image:
        if example.pixels is not None:
            return example.pixels
        if example.time_s is None:
            return read_picture(example.path)
        thread, videos = threading.get_ident(), self._videos
        if thread in videos and videos[thread].path != example.path:
            videos.pop(thread).close()
        if thread not in videos:
            videos[thread] = VideoFile(example.path, self._camera)
        return videos[thread].frame_at(example.time_s).image


def find_faces(
    examples: Sequence[Example],
    keep: Callable[[Face], Kept],
    cropped: bool = False,
    camera: CameraSettings | None = None,
) -> Iterator[Kept | InputError]:
    """For each example in order, gives the result of `keep` on its face, or why it has no face."""
    _LandmarkCache().close()  # Made once, before the threads race to.
    videos: dict[int, VideoFile] = {}
    worker = _Worker(camera or CameraSettings(), videos)

    def work(start: int) -> list[Kept | InputError]:
        results: list[Kept | InputError] = []
        with closing(_LandmarkCache()) as cache:
            for example in examples[start : start + _BATCH]:
                try:
                    with within_memory(example.path):
                        results.append(keep(worker.face(example, cache, cropped)))
                except InputError as error:
                    results.append(type(error)(str(error)))  # A traceback would hold the picture.
        return results

    with tqdm(desc="Faces", total=len(examples), disable=None, delay=1) as progress:
        for results in map_in_order(work, range(0, len(examples), _BATCH)):
            progress.update(len(results))
            yield from results
    for video in videos.values():
        video.close()
