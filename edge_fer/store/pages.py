"""Reads rows straight from the pages of an SQLite file, as sqlite.org/fileformat2.html gives them.

SQLite itself reads nothing past a damaged header, schema or inner page. Here each page stands
alone, so damage costs only the rows that it touched.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

PAGE_BYTES = 4096
_TABLE_LEAF, _INDEX_LEAF, _INDEX_INNER = 13, 10, 2
_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}  # by serial type
_MAX_ROW_BYTES = 1_000_000
_BAD_CELL = (IndexError, KeyError, ValueError, struct.error)

Values = list[int | bytes | None]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and the offset after it."""
    value = 0
    for end, byte in enumerate(data[at : at + 8], at + 1):
        value = value << 7 | byte & 127
        if byte < 128:
            return value, end
    raise ValueError


def _values(payload: bytes) -> Values:
    body, at = _varint(payload, 0)
    header_end = body
    values: Values = []
    while at < header_end:
        kind, at = _varint(payload, at)
        if kind in (0, 8, 9):
            values.append(kind - 8 if kind else None)
            continue
        size = (kind - 12) // 2 if kind >= 12 else _INTEGER_BYTES[kind]
        data, body = payload[body : body + size], body + size
        values.append(data if kind >= 12 else int.from_bytes(data, "big", signed=True))
    return values


def _cell_offsets(page: bytes, header_bytes: int) -> Iterator[int]:
    count = min(int.from_bytes(page[3:5], "big"), PAGE_BYTES // 6)
    for at in range(header_bytes, header_bytes + 2 * count, 2):
        yield int.from_bytes(page[at : at + 2], "big")


class Pages:
    """A database's pages, with the committed ones of its write-ahead log laid over them."""

    def __init__(self, file: BinaryIO, log: BinaryIO) -> None:
        self._file, self._log = file, log
        self._in_log: dict[int, int] = {}  # offsets by page number
        salt = log.read(_LOG_HEADER_BYTES)[16:24]
        uncommitted = {}
        while len(frame := log.read(_FRAME_HEADER_BYTES + PAGE_BYTES)) > PAGE_BYTES:
            number, commits, frame_salt = struct.unpack_from(">II8s", frame)
            if frame_salt == salt:  # Else it is left over from before a checkpoint.
                uncommitted[number] = log.tell() - len(frame) + _FRAME_HEADER_BYTES
                if commits:
                    self._in_log |= uncommitted
                    uncommitted = {}
        self._in_file = -(-file.seek(0, 2) // PAGE_BYTES)

    def numbers(self) -> Iterator[int]:
        yield from range(2, self._in_file + 1)  # The first page holds only the schema.
        yield from (number for number in self._in_log if number > self._in_file)

    def table_rows(self, number: int) -> Iterator[tuple[int, Values]]:
        """Each readable row of this page, with its row id."""
        page = self._read(number)
        for at in _cell_offsets(page, 8) if page[0] == _TABLE_LEAF else ():
            with suppress(*_BAD_CELL):
                size, at = _varint(page, at)
                row_id, at = _varint(page, at)
                yield row_id, _values(self._payload(page, at, size))

    def index_entries(self, number: int) -> Iterator[Values]:
        page = self._read(number)
        if page[0] in (_INDEX_LEAF, _INDEX_INNER):
            pointer_bytes = 4 * (page[0] == _INDEX_INNER)
            for at in _cell_offsets(page, 8 + pointer_bytes):
                with suppress(*_BAD_CELL):
                    size, at = _varint(page, at + pointer_bytes)
                    yield _values(page[at : at + size])

    def _read(self, number: int) -> bytes:
        source = self._log if number in self._in_log else self._file
        try:
            source.seek(self._in_log.get(number, (number - 1) * PAGE_BYTES))
            return source.read(PAGE_BYTES).ljust(PAGE_BYTES, b"\0")
        except OSError:  # a bad sector
            return bytes(PAGE_BYTES)

    def _payload(self, page: bytes, at: int, size: int) -> bytes:
        most, least = PAGE_BYTES - 35, (PAGE_BYTES - 12) * 32 // 255 - 23
        if size <= most:
            return page[at : at + size]
        local = least + (size - least) % (PAGE_BYTES - 4)
        local = local if local <= most else least
        payload, link = page[at : at + local], page[at + local : at + local + 4]
        while len(payload) < min(size, _MAX_ROW_BYTES):  # The rest is on a chain of pages.
            overflow = self._read(int.from_bytes(link, "big"))
            payload, link = payload + overflow[4:], overflow[:4]
        return payload[:size]
