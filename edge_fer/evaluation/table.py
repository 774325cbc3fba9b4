"""A CSV of pictures (path, label, subject) or video spans (video, start, end, label, subject)."""

import csv
import io
import re
import unicodedata
from pathlib import Path

from edge_fer.errors import InputError
from edge_fer.evaluation.example import Example, span_examples, subject_of
from edge_fer.perception.expression.labels import usual_label

_MAX_BYTES = 200_000_000
_MAX_SPAN_S = 24 * 3600
_HEADER_WITHIN = 30  # lines, for the titles and notes that people put above it
_COLUMNS = {
    "path": "path file filename filepath image imagepath picture video clip",
    "label": "label emotion expression class",
    "subject": "subject subjectid person driver",
    "start": "start starts starttime from",
    "end": "end ends endtime to",
}
_COLUMN_OF = {name: column for column, names in _COLUMNS.items() for name in names.split()}


def load_table(path: Path) -> list[Example]:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over {_MAX_BYTES // 10**6} MB; split it into several")
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeError as error:
        raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from error
    first, delimiter, columns = _header(path, lines)
    rows = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True, strict=True)
    examples = []
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells[0].startswith("#") or _columns(cells) == columns:
                continue
            if any(cells[len(columns) :]):
                raise ValueError(f"more cells than the header; quote any that hold {delimiter!r}")
            named = dict(zip(columns, cells, strict=False))
            examples += _examples(path.parent, named, "start" in columns, delimiter)
    except (ValueError, csv.Error) as error:
        advice = "; check its quotes" if isinstance(error, csv.Error) else ""
        raise InputError(f"{path}, line {first + rows.line_num}: {error}{advice}") from error
    return examples


def _columns(cells: list[str]) -> list[str | None]:
    return [_COLUMN_OF.get(re.sub("[^a-z]", "", cell.lower())) for cell in cells]


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str | None]]:
    """The header's line, the delimiter that makes sense of it, and its columns."""
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in ",;\t|":
            columns = _columns(next(csv.reader([line[:10_000]], delimiter=delimiter), []))
            if "path" in columns and "label" in columns:
                if twice := next((c for c in _COLUMNS if columns.count(c) > 1), None):
                    raise InputError(f"{path} has two columns for the {twice}; rename one")
                return number, delimiter, columns
    raise InputError(
        f"{path} has no header; start it with `path,label,subject` or "
        "`video,start,end,label,subject`"
    )


def _examples(
    folder: Path, cells: dict[str | None, str], is_span: bool, delimiter: str
) -> list[Example]:
    for column in ("path", "label", *(("start", "end") if is_span else ())):
        if not cells.get(column):
            raise ValueError(f"the {column} is missing; fill it in, or delete the row")
    file = _file(folder, cells["path"].replace("\\", "/"))
    subject = unicodedata.normalize("NFKC", cells.get("subject", "")).casefold()
    # A spreadsheet drops leading zeros from some cells and not from others.
    subject = re.sub(r"^0+(?=[0-9]+$)", "", subject) or subject_of(file)
    example = Example(file, usual_label(cells["label"]), subject)
    if not is_span:
        return [example]
    start_s, end_s = (_seconds(cells[column], delimiter) for column in ("start", "end"))
    if not start_s < end_s <= start_s + _MAX_SPAN_S:
        raise ValueError("the end must come after the start, and within a day of it; correct it")
    return span_examples(example, start_s, end_s)


def _file(folder: Path, name: str) -> Path:
    """macOS and Windows store an accent differently, and both look the same."""
    spellings = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
    return next((folder / s for s in spellings if (folder / s).exists()), folder / name)


def _seconds(text: str, delimiter: str) -> float:
    if delimiter != ";" and re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text):
        raise ValueError(f"{text} could be a fraction or thousands; write it with a point or none")
    # Groups of thousands go, where a decimal mark after them shows that they are such.
    plain = re.sub(r"[., ](?=[0-9]{3}[.,])| ", "", unicodedata.normalize("NFKC", text))
    if not re.fullmatch(r"([0-9]+:){0,2}[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]{1,2})?s?", plain):
        raise ValueError(f"{text!r} is not a time; write seconds, or H:MM:SS")
    parts = plain.rstrip("s").replace(",", ".").split(":")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
