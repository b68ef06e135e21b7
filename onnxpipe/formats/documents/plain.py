"""Reads plain text, telling the line ends that are meant from those that come from wrapping."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from onnxpipe.formats.breaks import ends_sentence, needs_next_word
from onnxpipe.formats.documents.prose import (
    Markup,
    Passage,
    Piece,
    Prose,
    Role,
    without_empty_lines,
    written,
)
from onnxpipe.formats.documents.spans import scan
from onnxpipe.formats.scripts import chunks, width
from onnxpipe.lazy import lazy_regex

_LINE = lazy_regex(
    r"(?<margin>[\ufeff\h]*+(?:(?:>++|//++)\h*+)*+)"
    r"(?<bullet>(?:[-*+•‣◦–—]|#{1,6}|\d{1,3}(?:\.\d{1,3})*[.)]|\(?[a-z]\)|\(\d{1,3}\))\h++)?"
    r"(?<text>(?:\h*+[^\h\r\n]++)*+)\h*+(?:\r\n?|\n|\Z)"
)
_FENCE = lazy_regex(r"(?:```|~~~)[^`]*")
_LOWER_CASE = lazy_regex(r"[\p{Ps}\p{Pi}\"']?\p{Ll}")
_FINAL_MARK = lazy_regex(r"[\p{Sentence_Terminal}:…][\p{Pe}\p{Pf}\"']*$")
# Text is wrapped at widths between these, and a wrapped line fills this much of the widest.
_NARROWEST, _WIDEST, _FULL = 40, 130, 0.85
_MOST_LINES = 200  # After so many, a passage ends with the next line that ends a sentence.


@dataclass(frozen=True, slots=True)
class _Line:
    """Holds a line's text and its offset, the quote marks in its margin, and its full width."""

    start: int
    text: str
    quotes: str
    bulleted: bool
    width: float


def _paragraphs(text: str) -> Iterator[list[_Line]]:
    """Yields the groups of adjacent lines that have words, outside fenced code."""

    def lines() -> Iterator[_Line | None]:
        fence = ""
        for line in _LINE.finditer(text):
            content, start = line["text"], line.start("text")
            if fence:
                fence = "" if content.startswith(fence) else fence
            elif _FENCE.fullmatch(content) and text.find(content[:3], line.end()) >= 0:
                fence = content[:3]
            elif any(map(str.isalnum, content)):
                quotes = "".join(line["margin"].lstrip("\ufeff").split())
                size = start - line.start() + width(content)
                yield _Line(start, content, quotes, bool(line["bullet"]), size)
                continue
            yield None

    for filled, run in groupby(lines(), bool):
        if filled:
            yield [line for line in run if line]


def _continuations(lines: list[_Line]) -> Iterator[bool]:
    """Yields, for each line but the last, whether its text continues in the next."""
    widest = max(line.width for line in lines)
    has_sentences = bool(_FINAL_MARK.search(lines[-1].text[-10:]))
    has_sentences |= any(". " in line.text or ends_sentence(line.text) for line in lines)
    lower = [bool(_LOWER_CASE.match(line.text)) for line in lines[1:]]
    wrapped = widest <= _WIDEST and (widest >= _NARROWEST or (has_sentences and any(lower)))
    for (line, after), goes_on in zip(pairwise(lines), lower, strict=True):
        if after.bulleted or after.quotes != line.quotes or "\t" in line.text + after.text:
            yield False
            continue
        first_word = after.text[: chunks(after.text[:100].strip() or ".")[0][1]]
        full = wrapped and line.width + 1 + width(first_word) > _FULL * widest
        unfinished = goes_on or needs_next_word(line.text[-30:].rpartition(" ")[2])
        yield (has_sentences and (full or unfinished)) or (full and unfinished)


def _write(prose: Prose) -> str:
    return written(without_empty_lines(prose))


def _passage(text: str, lines: list[_Line]) -> Passage:
    """Joins lines into a passage.

    Each line end becomes markup, together with the next line's margin, unless it lies inside a
    protected span.
    """
    start, stop = lines[0].start, lines[-1].start + len(lines[-1].text)
    gaps = [(a.start + len(a.text), b.start) for a, b in pairwise(lines)][::-1]
    prose: Prose = []
    cursor = start
    for part in scan(text[start:stop]):
        end = cursor + len(part if isinstance(part, str) else part.raw)
        while gaps and gaps[-1][0] < end:
            gap_start, gap_stop = gaps.pop()
            if isinstance(part, str) and gap_stop <= end:
                prose += [text[cursor:gap_start], Markup(text[gap_start:gap_stop], Role.BREAK)]
                cursor = gap_stop
        prose.append(text[cursor:end] if isinstance(part, str) else part)
        cursor = end
    return Passage(text[start:stop], prose, _write)


def read(text: str, language: str = "", *, lines: bool = False) -> Iterator[Piece]:
    """Yields the pieces of a plain text. With `lines`, each line is a passage of its own."""
    cursor = 0
    for paragraph in _paragraphs(text):
        joins = [False] * len(paragraph) if lines else [*_continuations(paragraph), False]
        group: list[_Line] = []
        for line, joined in zip(paragraph, joins, strict=True):
            group.append(line)
            if not joined or (len(group) >= _MOST_LINES and ends_sentence(line.text)):
                yield text[cursor : group[0].start]
                yield _passage(text, group)
                cursor, group = line.start + len(line.text), []
    yield text[cursor:]
