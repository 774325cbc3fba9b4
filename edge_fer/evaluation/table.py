"""A CSV of pictures (path, label, subject) or video spans (video, start, end, label, subject)."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from edge_fer.evaluation.example import Example, span_examples, subject_of
from edge_fer.perception.expression.labels import usual_label
from edge_fer.tables import Parsed, Row, read_table

_MAX_SPAN_S = 24 * 3600
_COLUMNS = {
    "path": "path file filename filepath image imagepath picture video clip",
    "label": "label emotion expression class alert",
    "subject": "subject subjectid person driver",
    "start": "start starts starttime from",
    "end": "end ends endtime to",
}
_HEADERS = "`path,label,subject` or `video,start,end,label,subject`"


def read_labelled(path: Path, parse: Callable[[Row], Parsed]) -> list[Parsed]:
    return read_table(path, _COLUMNS, ("path", "label"), _HEADERS, parse)


def load_table(path: Path) -> list[Example]:
    def examples(row: Row) -> list[Example]:
        example = example_in(row, path.parent)
        return span_examples(example, *span_in(row)) if "start" in row.cells else [example]

    return [example for of_row in read_labelled(path, examples) for example in of_row]


def example_in(row: Row, folder: Path) -> Example:
    """The row's file, label and subject."""
    file = _file(folder, row.text("path").replace("\\", "/"))
    subject = unicodedata.normalize("NFKC", row.cells.get("subject", "")).casefold()
    # A spreadsheet drops leading zeros from some cells and not from others.
    subject = re.sub(r"^0+(?=[0-9]+$)", "", subject) or subject_of(file)
    return Example(file, usual_label(row.text("label")), subject)


def span_in(row: Row) -> tuple[float, float]:
    start_s, end_s = row.seconds("start"), row.seconds("end")
    if not start_s < end_s <= start_s + _MAX_SPAN_S:
        raise ValueError("the end must come after the start, and within a day of it; correct it")
    return start_s, end_s


def _file(folder: Path, name: str) -> Path:
    """macOS and Windows store an accent differently, and both look the same."""
    spellings = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
    return next((folder / s for s in spellings if (folder / s).exists()), folder / name)
