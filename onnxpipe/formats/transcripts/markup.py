"""Separates a subtitle's line into text and tags, and puts new text back among the tags."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate

from onnxpipe.formats.transcripts.alignment import Span, differences
from onnxpipe.lazy import lazy_re

# These match the tags that begin and end a stretch of text, and find its kind in their last group.
OPENING = lazy_re(r"<(?!(?i:br|img|r[tp])\b)([A-Za-z][\w:-]*)(?!.*/>$)|\{\\([ibus])1\}$")
CLOSING = lazy_re(r"</(?!(?i:br)\b)([\w:-]+)|\{\\([ibus])0\}$")
JOINER = "\u2060"  # It is invisible, and keeps the characters around it from being read as markup.
RUBY = "ruby"  # The name of the markup that holds a word together with its reading.
_ENTITY = r"&#?\w{1,32};"
_CLASSES, _ATTRIBUTES = r"(?:\.[^\s<>]*)?", r"(?:\s+[\w-]+\s*=[^<>]*|\s*)"
# A ruby's reading is no part of the text, so it counts as a part of its tag.
_READING = rf"<r[tp]{_CLASSES}>(?:(?!</?r(?:[tp]|uby)\b).)*(?:</r[tp]>)?"
_AFTER_A_BASE = lazy_re(r"<r[tp][.>]|</ruby>")
_SRT_TAG = rf"</?(?:[ibus]|font|ruby){_ATTRIBUTES}>|\{{\\[^{{}}]*\}}"
_EMPHASIS = lazy_re(r"<(/?)([ibu])(?:\.[\w.-]*)?>|\\([ibu])([01])(?!\d)", re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """Describes the markup of a subtitle format.

    Its `pattern` finds tags, and in the group `escaped` the spellings of single characters.
    """

    pattern: re.Pattern[str]
    unescape: Callable[[str], str]
    escapes: dict[int, str]
    emphasis: tuple[str, str]  # How italic, bold and underline begin and end.
    line_break: str = "\n"
    lookalikes: re.Pattern[str] | None = None  # Characters that need a `JOINER` after them.

    def escape(self, text: str) -> str:
        """Spells text so that the format takes none of it for markup, where it can."""
        text = text.translate(self.escapes)
        return self.lookalikes.sub(rf"\g<0>{JOINER}", text) if self.lookalikes else text


SRT = Dialect(
    lazy_re(rf"(?i){_READING}|{_SRT_TAG}|(?P<escaped>{_ENTITY}|[<{{&]{JOINER}|{JOINER}>)"),
    lambda spelling: html.unescape(spelling).strip(JOINER),
    {},  # SRT has no escapes.
    ("<{}>", "</{}>"),
    lookalikes=lazy_re(rf"(?i)(?=<r[tp][.>]|{_SRT_TAG}|&(?:#\w+|amp|lt|gt|nbsp|quot);)."),
)
# A browser takes all that follows any `<` for a tag. Here, `<3` and `x<y and y>z` are text.
VTT = Dialect(
    lazy_re(
        rf"{_READING}|<(?:v|lang){_CLASSES}\s[^<>]*>|</?[A-Za-z]\w*(?:\.[^\s<>]*)?{_ATTRIBUTES}/?>"
        rf"|<\d+:[\d:.]+>|(?P<escaped>{_ENTITY}|&(?:amp|lt|gt|nbsp|#\d{{1,7}})(?![\w=]))"
    ),
    html.unescape,
    str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"}),
    ("<{}>", "</{}>"),
)
# In ASS, the drawing commands after a block that turns drawing on count as a part of that tag.
ASS = Dialect(
    lazy_re(r"(?P<escaped>\\[hn{}])|\{(?=[^{}]*\\p[1-9])[^{}]*\}[^{]*|\{[^{}]*\}"),
    lambda spelling: {"h": "\xa0", "n": " "}.get(spelling[1], spelling[1]),
    # A word joiner keeps the backslash of `C:\new` from being read as a line break.
    str.maketrans({"{": r"\{", "}": r"\}", "\\": "\\\u2060"}),
    ("{{\\{}1}}", "{{\\{}0}}"),
    r"\N",
)


def depths(raws: Iterable[str]) -> list[int]:
    """Counts the tags that are open at each of a line's cells."""
    steps = (
        0 if len(raw) < 3 else -1 if CLOSING.match(raw) else 1 if OPENING.match(raw) else 0
        for raw in raws
    )
    return list(accumulate(steps))


def changed_cells(
    cells: Sequence[tuple[str, str]],
    spelled: list[str],
    text: str,
    escape: Callable[[str], str],
    pins: Sequence[Span] = (),
) -> list[int]:
    """Changes the `spelled` form of a line's `cells` where `text` differs from what they show.

    Returns the index of the cell of each character in the old text.
    """
    places = [place for place, (_, shown) in enumerate(cells) if shown]
    shown = "".join(cells[place][1] for place in places)
    old, places = shown.strip(), places[len(shown) - len(shown.lstrip()) :]
    nesting = cache(lambda: depths(raw for raw, _ in cells))
    changes = list(differences(old, text, lambda at: nesting()[places[at]], pins))
    for start, stop, _, _ in changes:
        for place in places[start:stop]:
            spelled[place] = ""
    for start, stop, new, side in sorted(changes, key=lambda change: change.side != "here"):
        if not new:
            continue
        if side == "here":
            spelled[places[start]] += escape(new)
        elif (side == "left" and start) or stop >= len(old):
            place = places[max(start, 1) - 1]
            while place + 1 < len(cells) and _AFTER_A_BASE.match(cells[place + 1][0]):
                place += 1  # A mark follows a ruby's reading.
            spelled[place] += escape(new)
        else:
            spelled[places[stop]] = escape(new) + spelled[places[stop]]
    return places


@dataclass(frozen=True)
class Line:
    """Holds one line of a cue as the file spells it, with its tags.

    A speaker's `label` stands before `raw` in the file, and is no part of the text.
    """

    raw: str
    dialect: Dialect
    label: str = ""

    @cached_property
    def cells(self) -> list[tuple[str, str]]:
        """Returns the line as pairs of what is written and the character it shows, if any."""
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
        """Returns what a viewer reads, without tags or escapes."""
        return "".join(shown for _, shown in self.cells).strip()

    def rewritten(self, text: str) -> str:
        """Returns the raw line with `text` in place of its own.

        A new mark goes right after the word before it, ahead of any tag.
        """
        if text == self.text:
            return self.raw
        return self._written(text, self.dialect.escape, [raw for raw, _ in self.cells])

    def converted(self, text: str, dialect: Dialect) -> str:
        """Returns the line with `text` in another format's markup.

        Of the tags, only italic, bold and underline carry over.
        """

        def tags(raw: str) -> Iterator[str]:
            for slash, html_style, ass_style, switch in _EMPHASIS.findall(raw):
                ends = bool(slash) or switch == "0"
                yield dialect.emphasis[ends].format((html_style or ass_style).lower())

        # Text is escaped in whole stretches, so line ends mark the tags off from it until then.
        cells = [
            shown or re.sub(".+", "\n\\g<0>\n", "".join(tags(raw))) for raw, shown in self.cells
        ]
        parts = self._written(text, str, cells).split("\n")
        parts[::2] = map(dialect.escape, parts[::2])
        return "".join([*tags(self.label), *parts]).strip()

    def _written(self, text: str, escape: Callable[[str], str], cells: list[str]) -> str:
        """Joins the spelled `cells`, changing those where `text` differs from the line's own."""
        changed_cells(self.cells, cells, text, escape)
        return "".join(cells)
