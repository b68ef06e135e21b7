"""Describes a cue's content as cells: what the file spells, and what a viewer sees of it.

In TTML, SAMI and MicroDVD, a line can't be read by itself. Its style may be set elsewhere, and its
white space may mean nothing. So their readers work out each character, and pass on cells.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from onnxpipe.formats.transcripts.markup import JOINER, VTT, Dialect
from onnxpipe.lazy import lazy_re

# Players take these tags in any format.
HTML_STYLE = r"</?(?i:[ibus]|font(?:\s+\w+\s*=[^<>]*)?)>"
_TAG = lazy_re(r"""<(/?)(?!(?i:br|img)[\s>])([^\s<>/!]+)(?:\s(?:[^<>"']|"[^"<]*"|'[^'<]*')*+)?>""")
_EMPHASIS = {"i": "i", "em": "i", "b": "b", "strong": "b", "u": "u"}
_MOST_REOPENED = 8


class Cell(NamedTuple):
    """A cell is one character of a cue, or one piece of its markup.

    Attributes:
        raw: How the file spells it.
        shown: The character that it shows, `\\n` for a line break, or "" for markup.
        style: Which of `i`, `b` and `u` apply to the character.
        tag: The tag that stands for this markup in a translation, where it moves with its words.
        stays: Whether this markup belongs to the whole cue, as a comment does. Markup that neither
            moves nor stays, such as a word's time, is left out of a translation.
    """

    raw: str
    shown: str = ""
    style: str = ""
    tag: str = ""
    stays: bool = False


def characters(text: str, style: str = "") -> list[Cell]:
    """Returns the cells of text that has no markup."""
    return [Cell(char, char, style) for char in text]


def without_joiner(spelling: str) -> str:
    """Returns the character that was spelled with a word joiner."""
    return spelling.replace(JOINER, "")


def scan(raw: str, dialect: Dialect) -> Iterator[Cell]:
    """Yields the cells of text in a dialect, whose pattern may name a `line_break` or `hidden`."""
    cursor = 0
    for found in dialect.pattern.finditer(raw):
        yield from characters(raw[cursor : found.start()])
        cursor, spelling = found.end(), found[0]
        if found.lastgroup == "line_break":
            yield Cell(spelling, "\n")
        elif found.lastgroup != "escaped":
            hidden = found.lastgroup == "hidden"
            yield Cell(spelling, tag="" if hidden else spelling, stays=spelling.startswith("<!"))
        elif len(shown := dialect.unescape(spelling)) == 1:
            yield Cell(spelling, " " if shown in "\r\n" else shown)
        else:
            yield from characters(spelling)
    yield from characters(raw[cursor:])


def with_html_styles(cells: Iterable[Cell]) -> list[Cell]:
    """Adds to each character the style that the `<i>`, `<b>` and `<u>` tags before it set."""
    styled, style = [], ""
    for cell in cells:
        if (tag := _TAG.fullmatch(cell.tag)) and (letter := _EMPHASIS.get(tag[2].lower())):
            style = style.replace(letter, "") + ("" if tag[1] else letter)
        styled.append(cell._replace(style=cell.style + style) if cell.shown and style else cell)
    return styled


def flowed(text: Iterable[Cell]) -> list[Cell]:
    """Makes a space of each tab and line end, as XML and HTML do."""
    return [c._replace(shown=" ") if c.raw in ("\n", "\t") else c for c in text]


def collapsed(cells: Iterable[Cell]) -> list[Cell]:
    """Hides each space that follows another, even across tags."""
    result, last = [], ""
    for cell in cells:
        result.append(Cell(cell.raw) if cell.shown == last == " " else cell)
        last = cell.shown or last
    return result


def balanced(text: str) -> str:
    """Returns text in which every tag is closed, and in the order that XML demands."""
    opened: list[re.Match[str]] = []
    counts: Counter[str] = Counter()

    def mend(tag: re.Match[str]) -> str:
        name = tag[2].lower()
        if not tag[1]:
            opened.append(tag)
            counts[name] += 1
            return tag[0]
        if not counts[name]:
            return ""
        inner = []
        while (last := opened.pop())[2].lower() != name:
            inner.append(last)
        again = inner[:_MOST_REOPENED][::-1]
        counts.subtract([name, *(each[2].lower() for each in inner[_MOST_REOPENED:])])
        opened.extend(again)
        return "".join([*(f"</{each[2]}>" for each in [*inner, last]), *(e[0] for e in again)])

    return _TAG.sub(mend, text) + "".join(f"</{each[2]}>" for each in reversed(opened))


def in_webvtt(cells: Sequence[Cell]) -> str:
    """Spells a line's characters in WebVTT's markup, with no tag around a space at either end."""
    parts, style, spaces = [], "", ""
    for cell in cells:
        if not cell.shown.strip():
            spaces += cell.shown
            continue
        new = "".join(letter for letter in "ibu" if letter in cell.style)
        if new != style:
            parts += [f"</{letter}>" for letter in style[::-1] if letter not in new]
            spaces += "".join(f"<{letter}>" for letter in new if letter not in style)
        parts += [spaces, VTT.escape(cell.shown)]
        style, spaces = new, ""
    return balanced("".join(parts)).strip()
