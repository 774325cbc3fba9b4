"""How every command meets the shell: its output, its errors and its exit code."""

import faulthandler
import logging
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

import click

from edge_fer.errors import EdgeFerError, SettingsError

# sysexits.h's EX_CONFIG. The systemd unit does not restart on it.
BAD_SETTINGS_EXIT = 78
_STDERR = 2


def print_json(value: Any) -> None:
    import json  # Unlike msgspec, it can write a file name that is not UTF-8.

    print(json.dumps(value), flush=True)


def with_progress(recording: Any, hide: bool = False) -> Iterator[Any]:
    """The recording's frames, with a progress bar if standard error is a terminal."""
    if hide or not sys.stderr.isatty():
        return iter(recording)
    from tqdm import tqdm

    return iter(tqdm(recording, total=recording.frame_count or None, unit="frame", delay=1))


def _silence_native_libraries() -> None:
    """LiteRT, FFmpeg and libjpeg always chatter on descriptor 2, so Python moves off it."""
    sys.stderr = os.fdopen(os.dup(_STDERR), "w", buffering=1, errors="backslashreplace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), _STDERR)
    faulthandler.enable()


def run_command(command: click.Command) -> None:
    # NumPy's pool spins after each call, and nothing here is large enough to gain from it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if not os.environ.get("EDGE_FER_DEBUG"):
        os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
        _silence_native_libraries()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.basicConfig(format="%(message)s", handlers=[_our_messages()])
    try:
        command()
    except EdgeFerError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_SETTINGS_EXIT if isinstance(error, SettingsError) else 1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(
            f"Error: {place}{error.strerror or error}; check the path and the disk", file=sys.stderr
        )
        sys.exit(1)
    finally:
        _leave_if_a_camera_hangs()


def _our_messages() -> logging.Handler:
    handler = logging.StreamHandler()
    handler.addFilter(lambda entry: entry.name.startswith(("edge_fer", "training")))
    return handler


def _leave_if_a_camera_hangs() -> None:
    """An orderly exit would wait on the hung driver's own clean-up, or crash inside it."""
    if any(thread.name == "camera" for thread in threading.enumerate()):
        leaving = sys.exc_info()[1]
        if isinstance(leaving, SystemExit):
            sys.stdout.flush()
            os._exit(int(leaving.code or 0))
