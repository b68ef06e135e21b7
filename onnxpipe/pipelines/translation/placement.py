"""Puts a sentence's tags and breaks into its translation.

The model never sees them, so it can neither lose one nor be misled by one. A pair of tags goes
around the words most like its own words' translation, and all else keeps its share of the way.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise

import regex

from onnxpipe.formats.documents.prose import Markup, Prose, Role, has_role, merged, text_of
from onnxpipe.formats.scripts import space_between
from onnxpipe.pipelines.translation.alignment import WORD, Phrase, divide, locate
from onnxpipe.pipelines.translation.masks import STAND_IN, STAND_INS

Hints = Mapping[str, str]

_DEEPEST = 16  # Pairs nested deeper are placed as single tags.
_MARKS = rf"[^\s\p{{L}}\p{{N}}\p{{M}}{STAND_INS}]*"
_MARKS_AFTER, _MARKS_BEFORE = regex.compile(_MARKS), regex.compile(f"(?r){_MARKS}")


def _has_words(prose: Sequence[str | Markup]) -> bool:
    return bool(WORD.search(text_of(prose)))


def _pairs(source: Prose) -> dict[int, int]:
    """The places of the tags that wrap words within one cue, from the opening to the closing."""
    pairs, opened, last_word = {}, list[tuple[int, str]](), -1
    for place, part in enumerate(source):
        if isinstance(part, str):
            last_word = place if WORD.search(part) else last_word
        elif part.role is Role.OPEN:
            opened.append((place, part.name))
        elif part.role is Role.CLOSE and opened and opened[-1][1] == part.name:
            if (start := opened.pop()[0]) < last_word:
                pairs[start] = place
        elif part.role in (Role.CLOSE, Role.CUE):
            opened.clear()
    return pairs


def _phrase(prose: Sequence[str | Markup]) -> str:
    return " ".join(STAND_IN.sub(" ", text_of(prose)).split())


def phrases(source: Prose) -> Iterator[str]:
    """The words inside tags, whose own translations are wanted as hints."""
    cues = [-1, *(at for at, part in enumerate(source) if has_role(part, Role.CUE)), len(source)]
    for before, after in pairwise(cues):
        cue = source[before + 1 : after]
        count = len(WORD.findall(text_of(cue)))
        for start, stop in _pairs(cue).items():
            inner = cue[start:stop]
            if len(WORD.findall(text_of(inner))) < count and any(map(str.isalpha, text_of(inner))):
                yield _phrase(inner)


def _parted(
    source: Prose, places: list[int], target: str, lay: Callable[[Prose, str], Prose]
) -> Prose:
    """Cuts `target` at the markup in `places`, and has `lay` do each part."""
    groups = [source[a + 1 : b] for a, b in pairwise([-1, *places, len(source)])]
    cuts = [0, *divide([text_of(group) for group in groups], target), len(target)]
    prose: Prose = []
    space = ""
    for group, (start, stop), place in zip(groups, pairwise(cuts), [*places, None], strict=True):
        if words := target[start:stop].rstrip():
            prose.append(space)
            space = target[start + len(words) : stop]
        prose += lay(group, words)
        if place is not None:
            if not has_role(source[place], Role.CLOSE):
                prose.append(space)
                space = ""
            prose.append(source[place])
    return [*prose, space]


def _widened(target: str, span: tuple[int, int], inner: str, limits: tuple[int, int]) -> slice:
    """Takes in the marks beside the words, on the sides where the source's tags did."""
    start, stop = span
    if not WORD.match(inner) and (marks := _MARKS_BEFORE.match(target, limits[0], start)):
        start = marks.start()
    if not WORD.match(inner[-1]) and (marks := _MARKS_AFTER.match(target, stop, limits[1])):
        stop = marks.end()
    return slice(start, stop)


def _nested(source: Prose, target: str, hints: Hints, depth: int) -> Prose:
    """For a source with no markup but opening and closing tags."""
    pairs, outer, lone, place = _pairs(source) if depth < _DEEPEST else {}, [], [], 0
    while place < len(source):
        if place in pairs:
            outer.append((place, place := pairs[place]))
        elif isinstance(source[place], Markup):
            lone.append(place)
        place += 1
    inside = partial(_nested, hints=hints, depth=depth + 1)
    if lone:
        return _parted(source, lone, target, inside)
    if not outer:
        return [target]
    start, stop = outer[0]
    if not text_of([*source[:start], *source[stop:]]).strip():
        return [source[start], *inside(source[start + 1 : stop], target), source[stop]]

    edges = [0, *accumulate(len(text_of([part])) for part in source)]
    inners = [source[start + 1 : stop] for start, stop in outer]
    wanted = [
        Phrase(text_of(own), hints.get(_phrase(own), ""), *(edges[at] / edges[-1] for at in pair))
        for own, pair in zip(inners, outer, strict=True)
    ]
    spans, words = locate(wanted, target), list(WORD.finditer(target))
    if words and not _has_words([*source[:start], *source[stop:]]):
        spans = [(words[0].start(), words[-1].end())]
    placed = sorted((span, index) for index, span in enumerate(spans) if span)
    prose: Prose = []
    cursor = 0
    for (span, index), (after, _) in pairwise([*placed, ((len(target), 0), 0)]):
        own = _widened(target, span, wanted[index].text.strip(), (cursor, after[0]))
        opening, closing = (source[at] for at in outer[index])
        prose += [target[cursor : own.start], opening, *inside(inners[index], target[own]), closing]
        cursor = own.stop
    prose.append(target[cursor:])
    # With fewer words than pairs, a link would be left with nothing to click on.
    for index in (index for index, span in enumerate(spans) if not span):
        hint = wanted[index].hint or _phrase(inners[index])
        opening, closing = (source[at] for at in outer[index])
        gap = hint and space_between(text_of(prose), hint)
        prose += [gap, opening, *inside(inners[index], hint), closing]
    return prose


def _inserted(prose: Prose, points: list[tuple[int, Markup]]) -> Prose:
    """At its offset, a point comes after the tags that close and before those that open."""
    result: Prose = []
    waiting, cursor = points[::-1], 0
    for part in merged(prose):
        size = len(text_of([part]))
        end = cursor + size
        while waiting and waiting[-1][0] < end + (not size) and not has_role(part, Role.CLOSE):
            at, point = waiting.pop()
            if isinstance(part, str):
                result.append(part[: at - cursor])
                part, cursor = part[at - cursor :], at
            result.append(point)
        result.append(part)
        cursor = end
    return [*result, *(point for _, point in reversed(waiting))]


def _cue(source: Prose, target: str, hints: Hints) -> Prose:
    places = [at for at, part in enumerate(source) if has_role(part, Role.BREAK, Role.POINT)]
    tags = [part for part in source if not has_role(part, Role.BREAK, Role.POINT)]
    prose = _nested(tags, target, hints, 0)
    text = text_of(prose)
    parts = [text_of(source[a + 1 : b]) for a, b in pairwise([-1, *places, len(source)])]
    points: list[tuple[int, Markup]] = []
    for place, before, at in zip(places, parts, divide(parts, text), strict=False):
        if isinstance(point := source[place], Markup):
            if point.role is Role.POINT:  # It follows a word, before or after its marks.
                at = len(text[:at].rstrip())
                marks = _MARKS_BEFORE.match(text, 0, at) if WORD.match(before[-1:]) else None
                at = marks.start() if marks and point.raw.strip(".…") else at
            points.append((max(at, points[-1][0] if points else 0), point))
    return _inserted(prose, points)


def lay_over(source: Prose, target: str, hints: Hints) -> Prose:
    """`target` with each piece of the source's markup exactly once, and nested as it was."""
    cues = [at for at, part in enumerate(source) if has_role(part, Role.CUE)]
    if len(source) == 1:
        return [target]
    return merged(_parted(source, cues, target, partial(_cue, hints=hints)))
