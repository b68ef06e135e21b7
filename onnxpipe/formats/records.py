"""Reads rows of text from plain lines, JSON Lines or CSV.

A blank line is a row too, so that the output's rows match the input's.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from onnxpipe.errors import InputError, first_line, notify, suggestion
from onnxpipe.formats.base import Format, MessageFormat
from onnxpipe.formats.json_text import has_times
from onnxpipe.formats.messages.kinds import reader
from onnxpipe.formats.sample import Sample
from onnxpipe.formats.tables import Row, read_rows
from onnxpipe.lazy import lazy_re

EXTENSIONS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "csv"}
_TITLE_ROWS = 5
_USUAL_HEADING = lazy_re(
    r"(?i)(?:body|comment|content|description|document|message|note|passage|query|question|review"
    r"|sentence|text|title)s?"
)
_SENTENCE = lazy_re(r"\S\s+\S+\s+\S|[.!?。！？]\Z")


class Record(NamedTuple):
    """Holds a row's text, and all of the row's fields, to be written out beside its vector."""

    text: str
    fields: dict[str, Any]


def _lines(lines: Iterable[str], origin: str, field: str | None) -> Iterator[Record]:
    if field is not None:
        raise InputError(
            f"{origin} is read as lines, which have no fields. Give its --input-format."
        )
    return (Record(line, {"text": line}) for line in lines)


def _no_field(where: str, field: str, names: Iterable[str]) -> InputError:
    names = list(names)
    return InputError(
        f"{where} has no field '{field}'.{suggestion(field, names)} Give one of these as --field: "
        f"{', '.join(names)[:300]}."
    )


def _json_lines(lines: Iterable[str], origin: str, field: str | None) -> Iterator[Record]:
    field = field or "text"
    for number, line in enumerate(lines, 1):
        where = f"{origin}, line {number}"
        try:
            row = json.loads(line.removeprefix("\ufeff")) if line.strip() else ""
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", None) or first_line(error)
            raise InputError(f"{where}: {problem}. Give one JSON object on each line.") from error
        row = row if isinstance(row, dict) else {field: row}
        if field not in row:
            raise _no_field(where, field, row)
        if isinstance(value := row[field], list | dict | bool):
            raise InputError(f"{where}: '{field}' isn't text. Give one JSON object on each line.")
        yield Record("" if value is None else str(value), row)


def _only_column(head: list[Row], origin: str) -> tuple[list[str], int]:
    """Returns the header of a table of one column, and the place of its first row of data."""
    filled = (at for at, (_, row) in enumerate(head) if "".join(row).strip())
    if (at := next(filled, None)) is None:
        return ["text"], 0
    cell = head[at][1][0].strip()
    if _SENTENCE.search(cell[:200]):
        notify(f"{origin} seems to have no header, so its first row, {cell!r:.60}, is embedded.")
        return ["text"], 0
    if not _USUAL_HEADING.fullmatch(cell):
        notify(
            f"The first row of {origin}, {cell!r:.60}, is taken for its header. If it is data, put "
            "a row with the word text above it."
        )
    return [cell], at + 1


def _header(head: list[Row], origin: str, field: str | None) -> tuple[list[str], int, int]:
    """Returns a table's header, the field's column, and the place of the first row of data."""
    wanted, rows = (field or "text").strip().lower(), [[c.strip() for c in row] for _, row in head]
    names = [[cell.lower() for cell in row] for row in rows]
    if (at := next((at for at, row in enumerate(names) if wanted in row), None)) is None:
        if field or any(any(row[1:]) for row in rows):
            widest = max(rows, key=len)
            raise _no_field(origin, field or "text", widest)
        header, start = _only_column(head, origin)
        return header, 0, start
    filled = [sum(map(bool, row)) for row in rows]
    if max(filled[:at], default=0) >= filled[at]:  # A title would have fewer cells.
        notify(
            f"Line {head[at][0]} of {origin} is taken for its header, and the rows above it are "
            "left out. If they are data, put a header above them."
        )
    return rows[at], names[at].index(wanted), at + 1


def _table(lines: Iterable[str], origin: str, field: str | None) -> Iterator[Record]:
    """Reads CSV or TSV, whose header is the first row that names the field.

    A table of one column needs no --field, and no header.
    """
    rows = read_rows(lines, origin)
    if not (head := list(islice(rows, _TITLE_ROWS))):
        return
    header, column, start = _header(head, origin, field)
    for number, row in chain(head[start:], rows):
        if any(row[len(header) :]):
            raise InputError(
                f"{origin}, line {number}: This has {len(row)} cells, and the header "
                f"{len(header)}. Put its text in quotes, or give --input-format lines."
            )
        cells = [*row, *[""] * len(header)]
        yield Record(cells[column], dict(zip(header, cells, strict=False)))


READERS: dict[str, Callable[[Iterable[str], str, str | None], Iterator[Record]]] = {
    "lines": _lines,
    "jsonl": _json_lines,
    "csv": _table,
}


def _is_json_lines(sample: Sample) -> bool:
    """Recognises an object on each line, unless they have times and so are a transcript."""
    rows = len(sample.lines) > 1 and all(line.startswith("{") for line in sample.lines)
    named = EXTENSIONS.get(sample.suffix) == "jsonl"
    return (named or (rows and sample.is_json)) and not has_times(sample.text)


def _is_table(sample: Sample) -> bool:
    """Recognises a table by its name, or by a header of bare names, one of which is for text."""
    if sample.suffix in (".csv", ".tsv"):
        return True
    header, *rows = sample.lines[:3]
    if not rows or not (found := re.fullmatch(r"\w+([,\t])\w+(?:\1\w+)*", header.strip())):
        return False
    has_cells = rows[0].count(found[1]) >= header.count(found[1])
    return has_cells and "text" in header.strip().lower().split(found[1])


JSON_LINES = Format(
    name="jsonl",
    title="JSON Lines",
    extensions=(".jsonl", ".ndjson"),
    aliases=("ndjson",),
    commands=("embed", "generate"),
    recognises=_is_json_lines,
)
TABLE = MessageFormat(
    name="csv",
    title="CSV or TSV",
    extensions=(".csv", ".tsv"),
    aliases=("tsv",),
    commands=("translate", "index", "embed", "generate"),
    recognises=_is_table,
    noun="table",
    reader=reader("sheets", "TableFile"),
)
