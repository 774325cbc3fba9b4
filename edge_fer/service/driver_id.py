"""The driver's id, from the settings or from a file that a badge reader writes."""

import logging
import threading
from pathlib import Path

log = logging.getLogger(__name__)

MAX_ID_LENGTH = 128
_MAX_FILE_CHARACTERS = 4096
_POLL_S = 0.25


def is_valid_id(text: str) -> bool:
    return text.isprintable() and 0 < len(text) <= MAX_ID_LENGTH


def read_driver_id(path: Path) -> str | None:
    """Returns the id, or None if the file is missing or empty. A bad file raises ValueError."""
    try:
        if path.exists() and not path.is_file():  # Opening a pipe would wait for its writer.
            raise ValueError(f"{path} is not a plain file; correct driver_id_file")
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_FILE_CHARACTERS).strip()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ValueError(f"cannot read {path} ({error.strerror}); check its permissions") from error
    except UnicodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; write the driver's id as UTF-8") from error
    if text and not is_valid_id(text):
        raise ValueError(
            f"{path} holds no driver's id; write one line of up to {MAX_ID_LENGTH} characters"
        )
    return text or None


class DriverId:
    """The current driver's id. The file is watched on a thread, so no frame waits for the disk."""

    def __init__(self, default: str | int | None, path: Path | None) -> None:
        """`default` is the id to use while the file is missing or empty."""
        self._default = None if default in (None, "") else str(default)
        self._closed = threading.Event()
        self.current = self._default
        self.fault: str | None = None
        if path is not None:
            self._read(path)
            threading.Thread(target=self._watch, args=(path,), name="driver", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _watch(self, path: Path) -> None:
        while not self._closed.wait(_POLL_S):
            self._read(path)

    def _read(self, path: Path) -> None:
        try:
            self.current, self.fault = read_driver_id(path) or self._default, None
        except ValueError as error:
            if str(error) != self.fault:
                log.warning("%s", error)
            self.current, self.fault = None, str(error)  # No id is better than the wrong one.
