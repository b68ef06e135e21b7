"""Reads a user's spellings: names and terms, and pairs of what is heard and what is written."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from onnxpipe.errors import InputError
from onnxpipe.formats.tables import read_rows
from onnxpipe.formats.text import lines_of, read_text
from onnxpipe.lazy import lazy_re

Spellings = str | os.PathLike[str] | Iterable[str] | Mapping[str, str]

_ARROW = lazy_re(r"-{1,2}>|=>|→|\t")
_BULLET = lazy_re(r"^(?:[-*•]|\d{1,4}[.)])\s+(?!>)")
_HEARD, _WRITTEN = ("heard", "spoken", "from", "wrong"), ("written", "to", "right", "term", "name")
_TITLE_ROWS, _LONGEST_ENTRY = 5, 200

_Row = tuple[str, list[str]]  # Where an entry stands, and its cells.


def _cells(line: str) -> list[str]:
    cells = [cell.strip() for cell in _ARROW.split(_BULLET.sub("", line.strip()))]
    quoted = (re.fullmatch(r"""["“](.+)["”]|'(.+)'""", cell) for cell in cells)
    return [(q[1] or q[2]) if q else cell for q, cell in zip(quoted, cells, strict=True)]


def _under_header(rows: list[_Row]) -> list[_Row]:
    """Returns the rows below a header such as `heard,written`, with those two columns in order."""
    for place, (_, cells) in enumerate(rows[:_TITLE_ROWS]):
        names = [cell.lower() for cell in cells]
        heard, written = (
            [i for i, name in enumerate(names) if name in own] for own in (_HEARD, _WRITTEN)
        )
        if written and (heard or len(names) == 1):
            columns = [*heard[:1], written[0]]
            picked = (
                (where, [row[c] for c in columns if c < len(row)])
                for where, row in rows[place + 1 :]
            )
            return [
                (where, list(filter(None, row)) if row[-1:] != [""] else row)
                for where, row in picked
            ]
    return rows


def _rows_of_file(path: Path) -> list[_Row]:
    lines = list(lines_of([read_text(path)]))
    numbered: Iterable[tuple[int, list[str]]]
    if path.suffix.lower() in (".csv", ".tsv") and not any(
        map(re.compile("->|=>|→").search, lines)
    ):
        table = read_rows(lines, str(path))
        numbered = ((number, [cell.strip() for cell in row]) for number, row in table)
    else:
        entries = (pair for pair in enumerate(lines, 1) if not re.match(r"\s*#(?:\s|#|$)", pair[1]))
        numbered = ((number, _cells(line)) for number, line in entries)
    rows = [(f"{path}, line {number}", cells) for number, cells in numbered if any(cells)]
    if path.suffix.lower() in (".csv", ".tsv"):
        # A spreadsheet pads each row to the widest, and a term may stand in either column.
        return [(where, list(filter(None, cells))) for where, cells in _under_header(rows)]
    return _under_header(rows)


def _rows(given: Spellings) -> Iterator[_Row]:
    if isinstance(given, str | os.PathLike):
        yield from _rows_of_file(Path(given))
        return
    if isinstance(given, bytes) or not isinstance(given, Iterable):
        raise InputError("spellings must be a list of terms, a dict or the path of a file.")
    for number, entry in enumerate(given.items() if isinstance(given, Mapping) else given, 1):
        parts: list[Any] = list(entry) if isinstance(entry, tuple | list) else [entry]
        if not all(isinstance(part, str) for part in parts):
            raise InputError(f"Spelling {number} is {entry!r:.60}. Give each as a str.")
        if any(map(str.strip, parts)):
            yield f"Spelling {number}", _cells(entry) if isinstance(entry, str) else parts


def read_spellings(given: Spellings) -> dict[str, str]:
    """Returns what to write for each phrase that may be heard. A term by itself maps to itself.

    Args:
        given: A list of terms and of `heard -> written` pairs, a dict of such pairs, or the path of
            a file with one entry on each line.
    """
    spellings: dict[str, str] = {}
    by_sound: dict[str, str] = {}
    for where, cells in _rows(given):
        if not cells:
            continue
        heard, written = (" ".join(cell.split()) for cell in (cells[0], cells[-1]))
        if len(cells) > 2 or not written or not any(map(str.isalnum, heard)):
            raise InputError(f"{where}: Write a term, or a pair such as 'jay son -> JSON'.")
        if max(len(heard), len(written)) > _LONGEST_ENTRY:
            raise InputError(f"{where}: This has over {_LONGEST_ENTRY} characters. Shorten it.")
        if by_sound.setdefault(heard.lower(), written) != written:
            raise InputError(f"{where}: {heard!r} has another spelling above. Keep just one.")
        spellings[heard] = written
    return spellings
