"""How every command meets the shell: its output, its errors and its exit code."""

import faulthandler
import logging
import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import click

from edge_fer.core_dumps import keep_memory_out_of_core_dumps
from edge_fer.errors import EdgeFerError, SettingsError

# sysexits.h's EX_CONFIG. The systemd unit does not restart on it.
BAD_SETTINGS_EXIT = 78
_STDOUT, _STDERR = 1, 2


def print_json(value: Any) -> None:
    import json  # Unlike msgspec, it can write a file name that is not UTF-8.

    print(json.dumps(value), flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


@contextmanager
def frames_of(recording: Any, hide_progress: bool = False) -> Iterator[Iterator[Any]]:
    """Gives a recording's frames, and then closes it. A terminal shows a progress bar."""
    from edge_fer.parallel import one_ahead

    # A thread that waits on a pipe could not be stopped.
    frames = iter(recording) if recording.path.is_fifo() else one_ahead(recording)
    with closing(recording), closing(frames):
        if hide_progress or not sys.stderr.isatty():
            yield frames
        else:
            from tqdm import tqdm

            yield iter(tqdm(frames, total=recording.frame_count or None, unit="frame", delay=1))


@contextmanager
def logging_in_background() -> Iterator[None]:
    """Log lines get a thread of their own, because standard error may be a blocked pipe too."""
    from logging.handlers import QueueHandler

    from edge_fer.outputs.console import write_line

    entries: queue.SimpleQueue[logging.LogRecord | None] = queue.SimpleQueue()

    def write_entries() -> None:
        while entry := entries.get():
            line = entry.getMessage().encode(sys.stderr.encoding, "backslashreplace")
            with suppress(OSError):
                write_line(sys.stderr.fileno(), line)

    writer = threading.Thread(target=write_entries, name="log", daemon=True)
    writer.start()
    usual, logging.root.handlers = logging.root.handlers, [_only_ours(QueueHandler(entries))]
    try:
        yield
    finally:
        logging.root.handlers = usual
        entries.put(None)
        writer.join(0.5)


def _replace_closed_stdout() -> None:
    """Otherwise the next file to be opened would become standard output."""
    if sys.stdout is None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT)
        sys.stdout = os.fdopen(_STDOUT, "w")


def _silence_native_libraries() -> None:
    """LiteRT, FFmpeg and libjpeg write notices to descriptor 2, so Python's stderr gets another."""
    sys.stderr = os.fdopen(os.dup(_STDERR), "w", buffering=1, errors="backslashreplace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), _STDERR)
    faulthandler.enable()


def run_command(command: click.Command) -> None:
    keep_memory_out_of_core_dumps()
    _replace_closed_stdout()
    # NumPy's pool spins after each call, and nothing here is large enough to gain from it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if not os.environ.get("EDGE_FER_DEBUG"):
        os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
        _silence_native_libraries()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.basicConfig(format="%(message)s", handlers=[_only_ours(logging.StreamHandler())])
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


def _only_ours(handler: logging.Handler) -> logging.Handler:
    handler.addFilter(lambda entry: entry.name.startswith(("edge_fer", "training")))
    return handler


def _leave_if_a_camera_hangs() -> None:
    """An orderly exit would wait on the hung driver's own clean-up, or crash inside it."""
    if any(thread.name == "camera" for thread in threading.enumerate()):
        leaving = sys.exc_info()[1]
        if isinstance(leaving, SystemExit):
            sys.stdout.flush()
            os._exit(int(leaving.code or 0))
