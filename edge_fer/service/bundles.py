"""The bundle that the service uses, switched in one step, with the last one kept to go back to.

STATE/models/chosen.json   {"current": NAME, "previous": NAME}; null is the shipped bundle
STATE/models/NAME/         a bundle
"""

import os
import shutil
import tempfile
from pathlib import Path

import msgspec

from edge_fer.errors import ModelError
from edge_fer.events.record import UNREADABLE
from edge_fer.perception.expression.bundle import Bundle
from edge_fer.perception.expression.manifest import FILE_NAME
from edge_fer.perception.recognizer import Recognizer
from edge_fer.sources.portraits import portrait


class _Chosen(msgspec.Struct):
    current: str | None = None
    previous: str | None = None


def _chosen(state_dir: Path) -> _Chosen:
    path = state_dir / "models" / "chosen.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Chosen)
    except (FileNotFoundError, NotADirectoryError):
        return _Chosen()
    except UNREADABLE as error:
        raise ModelError(f"{path} is damaged; delete it, and install the bundle again") from error


def installed_bundle(state_dir: Path) -> Path | None:
    name = _chosen(state_dir).current
    return None if name is None else state_dir / "models" / name


def check_bundle(folder: Path | None) -> str:
    """Checks a bundle (a folder of expression models) on a real face, and returns its id."""
    recognizer = Recognizer(folder)
    face = recognizer.find(portrait("formal"), cropped=True)
    assert face is not None
    recognizer.expressions.read(face, recognizer.states.read(face).hidden, neutral=face)
    return recognizer.bundle.id


def install_bundle(source: Path, state_dir: Path) -> str:
    check_bundle(source)
    current = installed_bundle(state_dir)
    bundle = Bundle(source)
    if current is not None and _holds(current, bundle):
        return bundle.id  # Installing twice must not lose the way back.
    state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
    (state_dir / "models").mkdir(exist_ok=True)
    copy = Path(tempfile.mkdtemp(prefix="bundle-", dir=state_dir / "models"))
    for name in {FILE_NAME, *(voter.file for voter in bundle.manifest.voters)}:
        shutil.copyfile(source / name, copy / name)
    # root may be installing for the service's user.
    for path in (copy.parent, copy, *copy.iterdir()):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return _switch(state_dir, _Chosen(copy.name, _chosen(state_dir).current))


def roll_back(state_dir: Path) -> str:
    chosen = _chosen(state_dir)
    if chosen.current == chosen.previous:
        raise ModelError(f"no bundle was installed in {state_dir}; check --state-dir")
    return _switch(state_dir, _Chosen(chosen.previous, chosen.current))


def _holds(folder: Path, bundle: Bundle) -> bool:
    try:
        return Bundle(folder).id == bundle.id
    except ModelError:
        return False


def _switch(state_dir: Path, chosen: _Chosen) -> str:
    folder = state_dir / "models"
    bundle_id = check_bundle(folder / chosen.current if chosen.current else None)
    draft = folder / "chosen.draft"
    draft.write_bytes(msgspec.json.encode(chosen))
    draft.chmod(0o644)
    os.sync()  # All that the new name points to must survive a power cut before the name does.
    draft.replace(folder / "chosen.json")
    os.sync()
    for old in folder.glob("bundle-*"):
        if old.name not in (chosen.current, chosen.previous):
            shutil.rmtree(old)
    return bundle_id
