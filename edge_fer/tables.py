"""Reads a CSV file as people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from edge_fer.errors import InputError

Parsed = TypeVar("Parsed")

_MAX_BYTES = 200_000_000
_HEADER_WITHIN = 30  # lines, for the titles and notes that people put above it
# A spreadsheet's errors, such as #N/A and #VALUE!, are not comments.
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
_NUMBER = r"[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]{1,2})?"


class Row(NamedTuple):
    """One line of a table. Its methods raise ValueError, and `read_table` adds the line number."""

    cells: dict[str, str]  # by column; it has every column of the header that is known
    delimiter: str

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise ValueError(f"the {column} is missing; fill it in, or delete the row")
        return self.cells[column]

    def number(self, column: str) -> float:
        """Reads a cell as a number of zero or more, with a decimal point or comma."""
        plain = self._plain(column)
        if not re.fullmatch(_NUMBER, plain):
            raise ValueError(f"{self.cells[column]!r} is not a {column}; write a number from 0 up")
        return float(plain.replace(",", "."))

    def seconds(self, column: str) -> float:
        plain = self._plain(column)
        if not re.fullmatch(f"([0-9]+:){{0,2}}{_NUMBER}s?", plain):
            raise ValueError(f"{self.cells[column]!r} is not a time; write seconds, or H:MM:SS")
        parts = plain.rstrip("s").replace(",", ".").split(":")
        return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))

    def _plain(self, column: str) -> str:
        text = self.text(column)
        if self.delimiter != ";" and re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text):
            raise ValueError(
                f"{text} could be a fraction or thousands; write it with a point or none"
            )
        # Thousands separators are removed where a decimal mark after them shows what they are.
        return re.sub(r"[., ](?=[0-9]{3}[.,])| ", "", unicodedata.normalize("NFKC", text))


def read_table(
    path: Path,
    columns: Mapping[str, str],
    required: Iterable[str],
    example_header: str,
    parse: Callable[[Row], Parsed],
) -> list[Parsed]:
    """What `parse` makes of each row.

    `columns` gives each column's accepted names, in lower-case letters and separated by spaces.
    The header is the first line that has all of the `required` columns.
    """
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over {_MAX_BYTES // 10**6} MB; split it into several")
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeError as error:
        raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from error
    column_of = {name: column for column, names in columns.items() for name in names.split()}
    found = _find_header(lines, column_of, set(required))
    if found is None:
        raise InputError(f"{path} has no header; start it with {example_header}")
    first, delimiter, header = found
    if twice := next((column for column in columns if header.count(column) > 1), None):
        raise InputError(f"{path} has two columns for the {twice}; rename one")
    rows = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True, strict=True)
    parsed = []
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if not any(cells) or _COMMENT.match(cells[0]) or _columns(cells, column_of) == header:
                continue
            if any(cells[len(header) :]):
                raise ValueError(f"more cells than the header; quote any that hold {delimiter!r}")
            named = zip(header, cells + [""] * len(header), strict=False)
            parsed.append(parse(Row({column: cell for column, cell in named if column}, delimiter)))
    except (ValueError, csv.Error) as error:
        advice = "; check its quotes" if isinstance(error, csv.Error) else ""
        raise InputError(f"{path}, line {first + rows.line_num}: {error}{advice}") from error
    return parsed


def _columns(cells: list[str], column_of: dict[str, str]) -> list[str | None]:
    return [column_of.get(re.sub("[^a-z]", "", cell.lower())) for cell in cells]


def _find_header(
    lines: list[str], column_of: dict[str, str], required: set[str]
) -> tuple[int, str, list[str | None]] | None:
    """The header's line, the delimiter that makes sense of it, and its columns."""
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter), [])
            if required <= set(header := _columns(cells, column_of)):
                return number, delimiter, header
    return None
