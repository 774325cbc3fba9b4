"""Picture files, as people and cameras really save them."""

import io
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_fer.arrays import Image
from edge_fer.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".pgm", ".ppm"}
MAX_PIXELS = 120_000_000
# The largest picture, stored uncompressed with four channels of 16 bits.
_MAX_BYTES = MAX_PIXELS * 8 + 1_000_000
# IMREAD_UNCHANGED would keep the depth too, but ignores the EXIF turn.
_AS_SAVED = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def natural_order(path: Path) -> list[str | int]:
    """Sorts `frame9` before `frame10`."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def files_under(folder: Path) -> Iterator[Path]:
    """Every file below a folder, in natural order, without what systems and editors hide there."""
    for parent, folders, names in os.walk(folder, followlinks=True):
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


def pictures_under(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if is_picture(path)]


def read_picture(path: Path) -> Image:
    """An upright 8-bit picture, grey or BGR."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise _too_large(path)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    if not data:
        raise InputError(f"{path} is empty; copy it again")
    header = _checked_header(path, data)
    if header.format == "WEBP":
        image = _decode_webp(header)
    else:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), _AS_SAVED)
    if image is None:
        raise InputError(f"{path} is cut off or damaged; copy it again")
    return image if image.dtype == np.uint8 else _to_8_bits(image)


def _decode_webp(header: Any) -> Image | None:
    """OpenCV 4 ignores a WebP's EXIF turn."""
    from PIL.ImageOps import exif_transpose

    try:
        return cv2.cvtColor(np.asarray(exif_transpose(header).convert("RGB")), cv2.COLOR_RGB2BGR)
    except OSError:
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
    except (OSError, ValueError) as error:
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


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} is over {MAX_PIXELS // 10**6} megapixels; save a smaller copy")
