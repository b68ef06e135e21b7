"""Reads glossaries as spreadsheets save them: a term in each row, with any translation."""

import re
from pathlib import Path
from typing import NamedTuple

from onnxpipe.errors import InputError, notify
from onnxpipe.formats.languages import parse_language
from onnxpipe.formats.tables import read_rows
from onnxpipe.formats.text import lines_of, read_text
from onnxpipe.lazy import lazy_re

# A term's translation, or one for each language. None keeps the term as it is.
Entry = str | None | dict[str, str]

_TITLE_ROWS = 5
# The words of a heading give its column's role. The first role with one of them wins.
_ROLES = {
    "other": "id key no nr num number # index note comment remark description definition context "
    "example usage status domain category subject type pos speech gender date author case "
    "forbidden approved abbreviation synonym",
    "target": "target translation translated to tgt trg",
    "source": "source original from src",
    "term": "term name word phrase",
}
_FILLERS = ("text", "language", "lang", "locale", "in")
_WORD = lazy_re(r"[^\s_()\[\]:./]+")
_NUMBERED = lazy_re(r"([^\d\s]{0,12})\d[\d.-]*|[\da-fA-F]{8}(?:-[\da-fA-F]{4,12}){4}")
_ADD_HEADER = "Head the columns source and target, or with their languages, such as en and de."


class _Heading(NamedTuple):
    """What a column's heading says: one of the `_ROLES`, a language, both or neither."""

    role: str = ""
    tag: str = ""
    code: str = ""


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """Returns each row's line number and cells, without empty rows and columns."""
    table = read_rows(lines_of([read_text(path)]), str(path))
    rows = [(number, [" ".join(cell.split()) for cell in row]) for number, row in table]
    used = sorted({column for _, row in rows for column, cell in enumerate(row) if cell})
    return [(number, [row[c] for c in used if c < len(row)]) for number, row in rows if any(row)]


def _language_code(name: str) -> str:
    language = parse_language(name)
    return language.code if language and language.is_listed else ""


def _are_ids(cells: list[str]) -> bool:
    """Tells whether a column's cells are numbers, all with the same prefix or with none."""
    found = [_NUMBERED.fullmatch(cell) for cell in cells]
    prefixes = {match[1] or "" if match else None for match in found}
    return len(prefixes) == 1 and None not in prefixes and (len(cells) > 1 or prefixes == {""})


def _heading(cell: str, target: str) -> _Heading:
    """Reads a heading such as "German term", "Source (en-GB)" or "Notes"."""
    # `id` and `no` are codes of languages too, and count as those only for that target.
    if (code := _language_code(cell)) and (code == target or cell.lower() not in ("id", "no")):
        return _Heading("", cell, code)
    words = _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell[:100]).lower())
    roles = {
        role: found
        for role, known in _ROLES.items()
        if (found := [word for word in words if {word, word.removesuffix("s")} & {*known.split()}])
    }
    if "other" in roles:
        return _Heading("other")
    used = {*_FILLERS}.union(*roles.values())
    rest = [word for word in words if word not in used]
    tags = (tag for tag in ("-".join(rest), *rest[:1] * (len(rest) == 2)) if _language_code(tag))
    if rest and not (tag := next(tags, "")):
        return _Heading()
    return _Heading(next(iter(roles), ""), *((tag, _language_code(tag)) if rest else ()))


def _headings(rows: list[list[str]], target: str) -> list[_Heading]:
    """Reads the first row as a header. A column of ids or of language codes has no terms."""
    headings = [_heading(cell, target) for cell in rows[0]]
    for column, cell in enumerate(rows[0]):
        below = [row[column] for row in rows[1:] if row[column:] and row[column]]
        names_language = re.search("(?i)lang|locale", cell) and len(set(below)) == 1
        if len(headings) > 2 and (_are_ids(below) or (names_language and _language_code(below[0]))):
            headings[column] = _Heading("other")
    return headings


def _is_header(headings: list[_Heading]) -> bool:
    """Tells a header from an entry such as `source,Quelle`, `name,Name` or `status,Status`."""
    if len(headings) == 1:
        return headings[0].role in ("source", "term")
    known = {(each.role, each.code) for each in headings if any(each)}
    return len(known) > 1


def _term_column(
    path: Path, headings: list[_Heading], target: str, source: str | None
) -> int | None:
    """Finds the column of the terms: by the text's language, else by role, else the first one."""
    free = {c: h for c, h in enumerate(headings) if h.role != "target" and h.code != target}
    has_target = any(heading.role == "target" for heading in headings)
    plain = [c for c, heading in free.items() if heading.code]
    preferences = (
        [c for c in plain if free[c].code == source],
        [c for c in plain if free[c].role == "source"],
        [c for c, heading in free.items() if heading.role == "term" and not heading.code][:1],
        # Beside a column for each language, "Source" may say where a term was found.
        [c for c, heading in free.items() if heading.role == "source" and (has_target or not c)],
    )
    if chosen := next(filter(None, preferences), None):
        return chosen[0]
    if not source and "en" in [free[c].code for c in plain[1:]] and free[plain[0]].code != "en":
        notify(
            f"The terms of {path} are taken from its column for '{free[plain[0]].code}'. "
            "If the text is in another language, give that as the source."
        )
    return next(iter(plain or [c for c, heading in free.items() if heading.role == "source"]), None)


def _columns_by_header(
    path: Path, header: list[str], headings: list[_Heading], target: str, source: str | None
) -> tuple[int, dict[str, int]]:
    """Returns the column of the terms, and that of the translations for each language."""
    shown = ", ".join(header)[:200]
    if (terms := _term_column(path, headings, target, source)) is None:
        raise InputError(f"{path} has no column of terms under its header, {shown}. {_ADD_HEADER}")
    others = {c: heading for c, heading in enumerate(headings) if c != terms}
    if any(heading.code == target for heading in others.values()):
        languages: dict[str, int] = {}
        for column in filter(lambda c: others[c].code, others):
            languages.setdefault(others[column].tag, column)
        return terms, languages
    if targets := [c for c, each in others.items() if each.role == "target" and not each.code]:
        return terms, {"": targets[0]}
    if all(heading.role == "other" for heading in others.values()):
        return terms, {}
    raise InputError(
        f"{path} has no column for '{target}' under its header, {shown}. Add one. "
        "If that row is an entry, put a header of source and target above it."
    )


def _columns_by_place(
    path: Path, rows: list[list[str]], headings: list[_Heading]
) -> tuple[int, dict[str, int]]:
    """Returns the same for a table with no header, which must be terms and translations alone."""
    width, shown = max(map(len, rows)), ", ".join(rows[0])[:200]
    columns = [[row[c] for row in rows if row[c:] and row[c]] for c in range(min(width, 4))]
    words = [c for c, cells in enumerate(columns) if width == 1 or not _are_ids(cells)]
    hidden_ids = width > 1 and any(len(columns[c]) > 2 and _are_ids(columns[c][1:]) for c in words)
    if width > 3 or len(words) != min(width, 2) or hidden_ids:
        raise InputError(
            f"Can't tell which columns of {path} are the terms and their translations, from its "
            f"first row: {shown}. {_ADD_HEADER}"
        )
    if width > 1 and any(h.role not in ("", "other") or len(h.tag) > 5 for h in headings):
        notify(f"The first row of {path}, {shown}, is taken for an entry. {_ADD_HEADER}")
    return words[0], {"": words[-1]} if width > 1 else {}


def read_glossary(path: Path, target: str, source: str | None = None) -> dict[str, Entry]:
    """Reads a glossary for translating into the language whose code is `target`.

    If the header names languages, `target` must be among them. The column for `source`, if that is
    known and there is one, holds the terms.
    """
    if not (rows := _rows(path)):
        raise InputError(f"The glossary {path} is empty. Give it a term in each row.")
    # A header may stand under a title, whose rows have fewer cells.
    cells, filled = [row for _, row in rows], [sum(map(bool, row)) for _, row in rows]
    first = next((at for at, count in enumerate(filled[:_TITLE_ROWS]) if count > 1), 0)
    widest = filled.index(max(filled[:_TITLE_ROWS]))
    for at in (first, widest):
        headings = _headings(cells[at:], target)
        if _is_header(headings) and not any(map(_NUMBERED.fullmatch, cells[at][:1])):
            terms, columns = _columns_by_header(path, cells[at], headings, target, source)
            rows = rows[at + 1 :]
            break
    else:
        terms, columns = _columns_by_place(path, cells, headings)

    entries: dict[str, Entry] = {}
    for number, row in rows:
        by_column = dict(enumerate(row))
        given = {tag: by_column[c] for tag, c in columns.items() if by_column.get(c)}
        if not (term := by_column.get(terms)):
            if given:
                raise InputError(f"{path}, line {number}: This has no term. Add it.")
            continue
        entry = given.get("") or given or None
        if entries.setdefault(term, entry) != entry:
            raise InputError(
                f"{path}, line {number}: {term!r} has another translation above. Keep just one."
            )
    return entries
