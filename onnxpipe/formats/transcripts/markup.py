"""A subtitle's line as its plain text, and the way back into the tags around that."""

import html
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import regex

_LETTER = regex.compile(r"([\p{L}\p{N}])")
_ENTITY = r"(?P<escaped>&#?\w{1,10};)"
_EMPHASIS = re.compile(r"<(/?)([ibu])(?:\.[\w.-]*)?>|\\([ibu])([01])(?!\d)", re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """`pattern` finds tags, and in its group `escaped` the spellings of single characters."""

    pattern: re.Pattern[str]
    unescape: Callable[[str], str]
    escapes: dict[int, str]
    emphasis: tuple[str, str]  # How italic, bold and underline begin and end.
    line_break: str = "\n"

    def escape(self, text: str) -> str:
        return text.translate(self.escapes)


SRT = Dialect(
    re.compile(rf"(?i)</?(?:[ibus]|font)(?:\s[^<>]*)?>|\{{\\[^{{}}]*\}}|{_ENTITY}"),
    html.unescape,
    {},  # SRT has no escapes.
    ("<{}>", "</{}>"),
)
VTT = Dialect(
    re.compile(rf"<[/\w][^<>]*>|{_ENTITY}"),
    html.unescape,
    str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"}),
    ("<{}>", "</{}>"),
)
# A block that turns drawing on takes the drawing with it.
ASS = Dialect(
    re.compile(r"(?P<escaped>\\[hn{}])|\{(?=[^{}]*\\p[1-9])[^{}]*\}[^{]*|\{[^{}]*\}"),
    lambda spelling: {"h": "\xa0", "n": " "}.get(spelling[1], spelling[1]),
    # A word joiner keeps the backslash of `C:\new` from being read as a line break.
    str.maketrans({"{": r"\{", "}": r"\}", "\\": "\\\u2060"}),
    ("{{\\{}1}}", "{{\\{}0}}"),
    r"\N",
)


def _differences(old: str, new: str) -> Iterator[tuple[int, int, str]]:
    """Spans of `old` and what `new` has there. With as many letters, the two go side by side."""
    olds, news = _LETTER.split(old), _LETTER.split(new)
    start = 0
    for before, after in zip(olds, news, strict=True) if len(olds) == len(news) else [(old, new)]:
        if before != after:
            head = len(os.path.commonprefix([before, after]))  # noqa: RUF071
            tail = len(os.path.commonprefix([before[head:][::-1], after[head:][::-1]]))  # noqa: RUF071
            yield start + head, start + len(before) - tail, after[head : len(after) - tail]
        start += len(before)


@dataclass(frozen=True)
class Line:
    raw: str
    dialect: Dialect

    @cached_property
    def cells(self) -> list[tuple[str, str]]:
        """The line as pairs of what is written and the character that it shows, if any."""
        cells: list[tuple[str, str]] = []
        cursor = 0
        for found in self.dialect.pattern.finditer(self.raw):
            shown = self.dialect.unescape(found[0]) if found["escaped"] else ""
            if len(shown) <= 1 and shown not in ("\r", "\n"):
                cells += [(char, char) for char in self.raw[cursor : found.start()]]
                cells.append((found[0], shown))
                cursor = found.end()
        return cells + [(char, char) for char in self.raw[cursor:]]

    @cached_property
    def text(self) -> str:
        return "".join(shown for _, shown in self.cells).strip()

    def rewritten(self, text: str) -> str:
        """The raw line with `text` in place of its own. A new mark clings to the word before it."""
        if text == self.text:
            return self.raw
        return self._written(text, self.dialect, [raw for raw, _ in self.cells])

    def converted(self, text: str, dialect: Dialect) -> str:
        """As `rewritten`, in another format. Of the tags, italic, bold and underline carry over."""

        def tags(raw: str) -> Iterator[str]:
            for slash, html_style, ass_style, switch in _EMPHASIS.findall(raw):
                ends = bool(slash) or switch == "0"
                yield dialect.emphasis[ends].format((html_style or ass_style).lower())

        cells = [dialect.escape(shown) or "".join(tags(raw)) for raw, shown in self.cells]
        return self._written(text, dialect, cells).strip()

    def _written(self, text: str, dialect: Dialect, cells: list[str]) -> str:
        places = [place for place, (_, shown) in enumerate(self.cells) if shown]
        while self.cells[places[0]][1].isspace():
            del places[0]
        for start, stop, new in _differences(self.text, text):
            for place in places[start:stop]:
                cells[place] = ""
            if start == stop == 0:
                cells[places[0]] = dialect.escape(new) + cells[places[0]]
            else:
                cells[places[start if stop > start else start - 1]] += dialect.escape(new)
        return "".join(cells)
