"""Reads CSV and TSV as spreadsheets and programs save them."""

import importlib.util
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from types import ModuleType

from onnxpipe.errors import InputError, notify
from onnxpipe.lazy import lazy_re

Row = tuple[int, list[str]]

_SEPARATOR_LINE = lazy_re(r"(?i)\"?sep=(.)\"?")
_QUOTED = lazy_re(r'"[^"]*"')
_OPENING_QUOTE = lazy_re(r'(?:^|\t)"')
# This matches a cell as a spreadsheet writes it: in quotes that are doubled inside, or with none.
_SAVED_CELL = lazy_re(r'(?:"(?P<quoted>(?:[^"]++|"")*+)"|[^"\t\n]*+)[\t\n]')
_OPEN_CELL = lazy_re(r'"(?:[^"]++|"")*+')
_SAMPLE_LINES, _QUOTING_SAMPLE_LINES = 50, 1000
_LARGEST_CELL = 2**31 - 1


@cache
def _private_csv() -> ModuleType:
    """Returns an instance of the standard CSV parser that takes cells of any size.

    `csv` refuses cells over 128 KB, and raising its limit would raise it for the whole program.
    The limit belongs to an instance of the parser's extension module, so this makes another.
    """
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(_LARGEST_CELL)
    return module


def _delimiter(lines: list[str], named_tsv: bool) -> str:
    """Picks the delimiter that most lines have. A tab counts double; line 1 settles a tie."""
    unquoted = [line for line in _QUOTED.sub("", "\n".join(lines)).split("\n") if line.strip()]

    def evidence(mark: str) -> tuple[int, int]:
        count = sum(mark in line for line in unquoted)
        return count * (1 + (mark == "\t")), mark in "".join(unquoted[:1])

    best = max("\t;,", key=evidence)
    is_misnamed = all(best in line for line in unquoted) and "\t" not in "".join(lines)
    return "\t" if named_tsv and not is_misnamed else best


def _quoted_cells(lines: list[str]) -> list[str]:
    """Returns the quoted cells of tab-separated lines, or none if a quote is out of place."""
    text, at, cells = "".join(f"{line}\n" for line in lines), 0, []
    while found := _SAVED_CELL.match(text, at):
        at = found.end()
        cells += [found["quoted"]] if found["quoted"] is not None else []
    is_cut_off = len(lines) >= _QUOTING_SAMPLE_LINES and _OPEN_CELL.fullmatch(text, at)
    return cells if at == len(text) or is_cut_off else []


def _uses_quoting(lines: list[str], where: str, from_first_row: bool) -> bool:
    """Tells whether the quotes in tab-separated lines are a spreadsheet's, or part of the texts.

    They are a spreadsheet's if all are in their places, and either the first row has them or some
    cell needs them. Where both readings are possible, a notice names the one that was taken.
    """
    if not (cells := _quoted_cells(lines)):
        return False
    tabs = {line.count("\t") for line in lines if "\t" in line}
    if len(tabs) == 1 and any("\t" in cell and "\n" in cell for cell in cells):
        return False  # Each line is a whole row, and two stray quotes would join some.
    if any(re.search(r'["\t\n]', cell) for cell in cells) or (from_first_row and cells[1:]):
        notify(f"{where}: Cells are quoted as a spreadsheet does it, so their quotes are left out.")
        return True
    notify(
        f"{where}: TSV has no quoting, so the quotes around a cell are kept as its text. "
        "If they aren't meant to be, save the file as CSV."
    )
    return False


def _csv_rows(lines: Iterable[str], delimiter: str, origin: str, before: int) -> Iterator[Row]:
    """Reads lines with CSV's quoting. `before` is the number of lines above them."""
    csv = _private_csv()
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        for row in reader:
            yield reader.line_num + before, row
    except csv.Error as error:
        raise InputError(
            f"{origin}, line {reader.line_num + before}: {error}. "
            "Check its quotes, and save it as CSV again."
        ) from error


def _tsv_rows(lines: Iterator[str], origin: str, before: int) -> Iterator[Row]:
    """Reads a row from each line, unless the first quoted cells prove to be a spreadsheet's."""
    number, rest = before, lines
    while (line := next(rest, None)) is not None:
        if rest is lines and _OPENING_QUOTE.search(line):
            ahead = [line, *islice(lines, _QUOTING_SAMPLE_LINES)]
            if _uses_quoting(ahead, f"{origin}, line {number + 1}", number == before):
                yield from _csv_rows(chain(ahead, lines), "\t", origin, number)
                return
            rest = chain(ahead[1:], lines)
        number += 1
        yield number, [cell.lstrip(" ") for cell in line.split("\t")] if line else []


def read_rows(lines: Iterable[str], origin: str) -> Iterator[Row]:
    """Yields the number of each row's last line, and the row's cells. A blank line has none."""
    rest, named_tsv = iter(lines), origin.lower().endswith((".tsv", ".tab"))
    head = list(islice(rest, _SAMPLE_LINES))
    named = _SEPARATOR_LINE.fullmatch(head[0]) if head else None
    skipped = int(bool(named))
    delimiter, rest = (
        named[1] if named else _delimiter(head, named_tsv),
        chain(head[skipped:], rest),
    )
    if delimiter == "\t" and (named_tsv or any("\t" in line for line in head)):
        yield from _tsv_rows(rest, origin, skipped)
    else:
        yield from _csv_rows(rest, delimiter, origin, skipped)
