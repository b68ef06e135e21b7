"""Finds the sentences of a passage, and the clauses of a sentence that is too long."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import pairwise

import sentencex

from onnxpipe.formats.breaks import CLAUSE, break_cost
from onnxpipe.formats.scripts import chunks
from onnxpipe.lazy import lazy_regex

SLOT = "\ufffc"  # Stands in a text for a protected span, such as a URL.
Span = tuple[int, int]

_LETTER = lazy_regex(r"\p{L}")
_PAIRS = dict(zip('([（【「『“«"', ')]）】」』”»"', strict=True))
_BRACKETS = "([（【"
# Quotes and brackets are hidden from the splitter. It never cuts inside them, but a model that is
# given several sentences at once drops some, there as anywhere.
_HIDDEN = lazy_regex(r"""[\p{Ps}\p{Pe}\p{Pi}\p{Pf}"]|(?<!\p{L})'|'(?!\p{L})""")
_OPENERS = lazy_regex(r"""(?r)(?:[\p{Ps}«]++\s?|(?<!\S)[\p{Pi}\p{Pf}"']++|[“‘](?<=[。？！”].))*""")
_REPORTED = lazy_regex(r"""(?<=[\p{Pe}\p{Pi}\p{Pf}"']\s*)(?:\p{Ll}|と|って)|[,;:，、]""")
# No sentence crosses these separators of columns, menu items and the forms of a plural.
_SEPARATOR = lazy_regex(r"[\t\n\v\f\r\x85\u2028\u2029]|   | [|·•] ")
_CONTENT = rf"\p{{L}}\p{{N}}\p{{M}}{SLOT}"
_LEAD = lazy_regex(
    rf"""(?:[\s\p{{Cf}}]|[^\s{_CONTENT}\p{{Sc}}«¿¡]++(?=\s)|(?:[-–—*]++|\.{{2,}}|…)(?=\p{{L}}))*+"""
)
_TRAIL = lazy_regex(
    rf"(?r)(?:[\s\p{{Cf}}]|(?<=\s)[^\s{_CONTENT}\p{{Sc}}\p{{Pe}}\p{{Pf}}.?!:;…%]++)*+"
)
_CASELESS = "ʔ"  # The splitter sees this for a SLOT. It would take a capital for an initial.
_REACH = 300  # How far from its middle a long sentence may be cut, in characters.
_MOST_CHARACTERS_A_TOKEN = 20


def sentence_starts(text: str, language: str) -> Iterator[int]:
    """Yields the offset at which each sentence but the first begins.

    It gives no ends, so that no character can fall between two sentences.
    """
    view, cursor = _HIDDEN.sub(" ", text).replace(SLOT, _CASELESS), 0
    for sentence in map(str.strip, sentencex.segment(language, view)):
        if sentence and (found := view.find(sentence, cursor)) >= 0:
            if cursor and not _REPORTED.match(text, found):
                openers = _OPENERS.match(text, cursor, found)
                yield openers.start() if openers else found
            cursor = found + len(sentence)


def _trimmed(text: str, start: int, stop: int) -> Span:
    """Narrows a span to leave out the bullets, dashes, brackets and lone quotes at its ends.

    A model might drop them.
    """
    for _ in range(4):
        start = lead.end() if (lead := _LEAD.match(text, start, stop)) else start
        stop = trail.start() if (trail := _TRAIL.match(text, start, stop)) else stop
        if stop - start < 2:
            break
        first, inner, last = text[start], text[start + 1 : stop - 1], text[stop - 1]
        opener = next((a for a, b in _PAIRS.items() if b == last), None)
        if first in _BRACKETS and last == _PAIRS[first] and last not in inner:
            start, stop = start + 1, stop - 1
        elif first in _PAIRS and _PAIRS[first] not in inner + last:
            start += 1
        elif opener and opener not in first + inner and "„" not in first + inner:
            stop -= 1
        else:
            break
    return start, stop


def sentence_spans(text: str, language: str, stops: Iterable[int] = ()) -> list[Span]:
    """Returns the start and stop of each sentence in `text`.

    No sentence crosses one of the offsets in `stops`. Stretches without a letter are left out,
    since they have nothing to translate.
    """
    separators = (at for found in _SEPARATOR.finditer(text) for at in found.span())
    spans = []
    for start, stop in pairwise(sorted({0, *stops, *separators, len(text)})):
        if _LETTER.search(text, start, stop):
            starts = [start + at for at in sentence_starts(text[start:stop], language)]
            spans += [_trimmed(text, *span) for span in pairwise([start, *starts, stop])]
    return [span for span in spans if _LETTER.search(text, *span)]


def clause_spans(
    text: str, span: Span, limit: int, count: Callable[[str], int], line_ends: Collection[int]
) -> list[Span]:
    """Splits `span` into parts of at most `limit` tokens, as `count` counts them.

    Each cut is at the best break near the middle. A break at one of `line_ends` is a little better.
    """
    start, stop = span
    size = stop - start
    if size < 2 or (size < _MOST_CHARACTERS_A_TOKEN * limit and count(text[start:stop]) <= limit):
        return [span]
    middle = (start + stop) // 2
    near = max(start, middle - _REACH)
    words = [(near + a, near + b) for a, b in chunks(text[near : min(stop, middle + _REACH)])]

    def cost(left: Span, right: Span) -> float:
        penalty = break_cost(text[slice(*left)], text[slice(*right)], 0)
        penalty -= CLAUSE * (text[left[1] - 1] in ";:；：") + (left[1] in line_ends)
        return penalty + 30 * ((left[1] - middle) / size) ** 2

    options = ((cost(left, right), left[1], right[0]) for left, right in pairwise(words))
    _, end, begin = min(options, default=(0, middle, middle))
    halves = (start, end), (begin, stop)
    return [part for half in halves for part in clause_spans(text, half, limit, count, line_ends)]
