"""Picture files, as people and cameras really save them."""

import io
import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.errors import InputError

log = logging.getLogger(__name__)

_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"),
    *(".pgm", ".ppm", ".pbm", ".pnm"),
}
# These count as pictures too, so that one that cannot be read is named and not skipped.
_OTHER_FORMATS = {
    **dict.fromkeys((".heic", ".heif", ".hif"), "HEIC"),
    **{".avif": "AVIF", ".jxl": "JPEG XL", ".jp2": "JPEG 2000", ".psd": "Photoshop"},
    **{".tga": "TGA", ".exr": "OpenEXR"},
}
_RAW_SUFFIXES = {
    *(".raw", ".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2"),
    *(".pef", ".srw", ".gpr"),
}
# Phones often leave a HEIC or AVIF picture under the name .jpg. These are its bytes 4 to 11.
_BRANDS = {b"ftypheic": "HEIC", b"ftypheix": "HEIC", b"ftypmif1": "HEIC", b"ftypavif": "AVIF"}
# OpenCV 4 ignores a WebP's EXIF turn, and only some of its builds read the other two.
_READ_BY_PILLOW = ("WEBP", "AVIF", "GIF")
_READ_BY_OPENCV = ("JPEG", "MPO", "PNG", "TIFF", "BMP", "PPM")
MAX_PIXELS = 120_000_000
# The largest picture, stored uncompressed with four channels of 16 bits.
_MAX_BYTES = MAX_PIXELS * 8 + 1_000_000
# IMREAD_UNCHANGED would keep the depth too, but ignores the EXIF turn.
_AS_SAVED = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR


def is_picture(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in _SUFFIXES or suffix in _OTHER_FORMATS or suffix in _RAW_SUFFIXES


def natural_order(path: Path) -> list[str | int]:
    """Sorts `frame9` before `frame10`."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def files_under(folder: Path) -> Iterator[Path]:
    """Every file below a folder, in natural order, without what systems and editors hide there."""
    for parent, folders, names in os.walk(folder, onerror=_name_skipped, followlinks=True):
        above = Path(parent).resolve()
        folders[:] = sorted(
            (
                name
                for name in folders
                if not name.startswith((".", "__MACOSX", "@eaDir"))
                and not above.is_relative_to((above / name).resolve())
            ),
            key=lambda name: natural_order(Path(name)),
        )
        visible = (Path(parent, name) for name in names if not name.startswith("."))
        yield from sorted(visible, key=natural_order)


def _name_skipped(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        log.warning("skipped the folder %s: %s", error.filename, error.strerror)


def pictures_under(folder: Path) -> list[Path]:
    """Lists the picture files below a folder, GIFs included."""
    return [p for p in files_under(folder) if is_picture(p) or p.suffix.lower() == ".gif"]


@contextmanager
def within_memory(path: Path) -> Iterator[None]:
    """Turns a lack of memory, while this file is worked on, into an error that names it."""
    try:
        yield
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and not re.search("memory|bad_alloc", str(error)):
            raise
        raise InputError(
            f"{path} is too large for the memory that is free; save a smaller copy"
        ) from None


def read_picture(path: Path) -> Image:
    """Reads a picture file as an upright 8-bit array, in grey or BGR."""
    if path.suffix.lower() in _RAW_SUFFIXES:  # Many look like a TIFF of their small preview.
        raise _unsupported(path, "camera RAW")
    with within_memory(path):
        return _decode(path, _read_bytes(path))


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise _too_large(path)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    if not data:
        raise InputError(f"{path} is empty; copy it again")
    return data


def _decode(path: Path, data: bytes) -> Image:
    header = _checked_header(path, data)
    if header.format in _READ_BY_PILLOW:
        image = _decode_with_pillow(header)
    else:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), _AS_SAVED)
    if image is None and header.format not in (*_READ_BY_PILLOW, *_READ_BY_OPENCV):
        raise _unsupported(path, header.format)
    if image is None:
        # The decoders fail in the same way when memory runs out. A progressive JPEG needs the
        # most, 9 bytes a pixel, so this raises MemoryError if that was the cause.
        np.empty(header.width * header.height * 9, np.uint8)
        raise InputError(f"{path} is cut off or damaged; copy it again")
    return image if image.dtype == np.uint8 else _to_8_bits(image)


def _decode_with_pillow(header: Any) -> Image | None:
    from PIL.ImageOps import exif_transpose

    try:
        return cv2.cvtColor(np.asarray(exif_transpose(header).convert("RGB")), cv2.COLOR_RGB2BGR)
    except (OSError, SyntaxError, RuntimeError):  # Pillow's AVIF reader raises the last two.
        return None


def _checked_header(path: Path, data: bytes) -> Any:
    """Pillow reads the size without decoding, which OpenCV cannot."""
    import PIL.Image  # Here, because a camera's service never needs its 4 MB.

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = PIL.Image.open(io.BytesIO(data))
    except PIL.Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except (OSError, ValueError, RuntimeError) as error:
        if name := _BRANDS.get(data[4:12]) or _OTHER_FORMATS.get(path.suffix.lower()):
            raise _unsupported(path, name) from error
        raise InputError(
            f"{path} is not a picture, or is cut off; give a whole PNG, JPEG, TIFF, WebP or BMP"
        ) from error
    if header.width * header.height > MAX_PIXELS:
        raise _too_large(path)
    return header


def _to_8_bits(image: Image) -> Image:
    """Sensors put 10, 12 or 14 bits in a 16-bit file, so the range is taken from the content."""
    if image.dtype.kind == "f":
        return cv2.convertScaleAbs(image, alpha=255 / max(float(np.nanmax(image)), 1.0))
    brightest = np.percentile(image[::4, ::4], 99.9)  # not a hot pixel
    bits = max(int(brightest).bit_length(), 8)
    return cv2.convertScaleAbs(image, alpha=255 / (2 ** (bits + bits % 2) - 1))


def _unsupported(path: Path, name: str) -> InputError:
    return InputError(f"{path} is in {name} format, which cannot be read; save it as JPEG or PNG")


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} is over {MAX_PIXELS // 10**6} megapixels; save a smaller copy")
