"""Puts a sentence's tags and breaks into its translation.

The model never sees them, so it can neither lose one nor be misled by one. The words inside a pair
of tags are also translated alone, as a *gloss*, and the pair goes around the words most like that.
Where the model's attention can be read, the words that it points to go first. All other
markup keeps its relative position in the sentence.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

from onnxpipe.formats.documents.prose import Markup, Prose, Role, has_role, merged, text_of
from onnxpipe.formats.scripts import space_between
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.translation.alignment import WORD, TaggedPhrase, align_cuts, align_phrases
from onnxpipe.pipelines.translation.masks import PLACEHOLDER, PLACEHOLDER_RANGE

Glosses = Mapping[str, TaggedPhrase]  # What is known of each phrase's translation, by its text.

_UNKNOWN = TaggedPhrase("", "", 0, 1)
_DEEPEST = 16  # Pairs nested deeper are placed as single tags.
_MARKS = rf"[^\s\p{{L}}\p{{N}}\p{{M}}{PLACEHOLDER_RANGE}]*"
_MARKS_AFTER, _MARKS_BEFORE = lazy_regex(_MARKS), lazy_regex(f"(?r){_MARKS}")


def _has_words(prose: Sequence[str | Markup]) -> bool:
    return bool(WORD.search(text_of(prose)))


def _tag_pairs(source: Prose) -> dict[int, int]:
    """Maps each opening tag's index to its closing tag's, for pairs around words in one cue."""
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


def _phrase_text(prose: Sequence[str | Markup]) -> str:
    """Returns the words of some prose, without markup or placeholders."""
    return " ".join(PLACEHOLDER.sub(" ", text_of(prose)).split())


def tagged_phrases(source: Prose) -> Iterator[TaggedPhrase]:
    """Yields the phrases that need a gloss: those in tags, unless they fill their whole cue."""
    cues = [-1, *(at for at, part in enumerate(source) if has_role(part, Role.CUE)), len(source)]
    edges = [0, *accumulate(len(text_of([part])) for part in source)]
    for before, after in pairwise(cues):
        cue = source[before + 1 : after]
        count = len(WORD.findall(text_of(cue)))
        for start, stop in _tag_pairs(cue).items():
            inner = cue[start:stop]
            if len(WORD.findall(text_of(inner))) < count and any(map(str.isalpha, text_of(inner))):
                first, last = (edges[before + 1 + at] / edges[-1] for at in (start, stop))
                yield TaggedPhrase(_phrase_text(inner), "", first, last)


def _place_by_parts(
    source: Prose, places: list[int], target: str, place_part: Callable[[Prose, str], Prose]
) -> Prose:
    """Cuts `target` to match the markup at `places`, and has `place_part` finish each part."""
    groups = [source[a + 1 : b] for a, b in pairwise([-1, *places, len(source)])]
    cuts = [0, *align_cuts([text_of(group) for group in groups], target), len(target)]
    prose: Prose = []
    space = ""
    for group, (start, stop), place in zip(groups, pairwise(cuts), [*places, None], strict=True):
        if words := target[start:stop].rstrip():
            prose.append(space)
            space = target[start + len(words) : stop]
        prose += place_part(group, words)
        if place is not None:
            if not has_role(source[place], Role.CLOSE):
                prose.append(space)
                space = ""
            prose.append(source[place])
    return [*prose, space]


def _widened(target: str, span: tuple[int, int], inner: str, limits: tuple[int, int]) -> slice:
    """Widens a span over the marks beside it, on the sides where the source's tags held marks."""
    start, stop = span
    if not WORD.match(inner) and (marks := _MARKS_BEFORE.match(target, limits[0], start)):
        start = marks.start()
    if not WORD.match(inner[-1]) and (marks := _MARKS_AFTER.match(target, stop, limits[1])):
        stop = marks.end()
    return slice(start, stop)


def _place_tags(source: Prose, target: str, glosses: Glosses, depth: int) -> Prose:
    """Places tags in `target`, outermost first. `source` has only opening and closing tags."""
    pairs, outer, lone, place = _tag_pairs(source) if depth < _DEEPEST else {}, [], [], 0
    while place < len(source):
        if place in pairs:
            outer.append((place, place := pairs[place]))
        elif isinstance(source[place], Markup):
            lone.append(place)
        place += 1
    inside = partial(_place_tags, glosses=glosses, depth=depth + 1)
    if lone:
        return _place_by_parts(source, lone, target, inside)
    if not outer:
        return [target]
    start, stop = outer[0]
    if not text_of([*source[:start], *source[stop:]]).strip():
        return [source[start], *inside(source[start + 1 : stop], target), source[stop]]

    edges = [0, *accumulate(len(text_of([part])) for part in source)]
    inners = [source[start + 1 : stop] for start, stop in outer]
    wanted = [
        replace(
            glosses.get(_phrase_text(inner), _UNKNOWN),
            text=text_of(inner),
            start=edges[pair[0]] / edges[-1],
            stop=edges[pair[1]] / edges[-1],
        )
        for inner, pair in zip(inners, outer, strict=True)
    ]
    spans, words = align_phrases(wanted, target), list(WORD.finditer(target))
    if words and not _has_words([*source[:start], *source[stop:]]):
        spans = [(words[0].start(), words[-1].end())]
    placed = sorted((span, index) for index, span in enumerate(spans) if span)
    prose: Prose = []
    cursor = 0
    for (span, index), (after, _) in pairwise([*placed, ((len(target), 0), 0)]):
        tagged = _widened(target, span, wanted[index].text.strip(), (cursor, after[0]))
        opening, closing = (source[at] for at in outer[index])
        prose += [
            target[cursor : tagged.start],
            opening,
            *inside(inners[index], target[tagged]),
            closing,
        ]
        cursor = tagged.stop
    prose.append(target[cursor:])
    # With fewer words than pairs, a link would be left with nothing to click on.
    for index in (index for index, span in enumerate(spans) if not span):
        gloss = wanted[index].gloss or _phrase_text(inners[index])
        opening, closing = (source[at] for at in outer[index])
        gap = gloss and space_between(text_of(prose), gloss)
        prose += [gap, opening, *inside(inners[index], gloss), closing]
    return prose


def _insert_points(prose: Prose, points: list[tuple[int, Markup]]) -> Prose:
    """Inserts markup at offsets in the text, after the tags that close and before any that open."""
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


def _place_in_cue(source: Prose, target: str, glosses: Glosses) -> Prose:
    """Places the markup of one cue: first the pairs of tags, and then the breaks and points."""
    places = [at for at, part in enumerate(source) if has_role(part, Role.BREAK, Role.POINT)]
    tags = [part for part in source if not has_role(part, Role.BREAK, Role.POINT)]
    prose = _place_tags(tags, target, glosses, 0)
    text = text_of(prose)
    parts = [text_of(source[a + 1 : b]) for a, b in pairwise([-1, *places, len(source)])]
    points: list[tuple[int, Markup]] = []
    for place, before, at in zip(places, parts, align_cuts(parts, text), strict=False):
        if isinstance(point := source[place], Markup):
            if point.role is Role.POINT:  # It follows a word, before or after its marks.
                at = len(text[:at].rstrip())
                marks = _MARKS_BEFORE.match(text, 0, at) if WORD.match(before[-1:]) else None
                at = marks.start() if marks and point.raw.strip(".…") else at
            points.append((max(at, points[-1][0] if points else 0), point))
    return _insert_points(prose, points)


def place_markup(source: Prose, target: str, glosses: Glosses) -> Prose:
    """Returns `target` with each piece of the source's markup exactly once, nested as it was.

    Args:
        source: A sentence with its markup.
        target: Its translation, as plain text.
        glosses: Each of the source's `tagged_phrases`, with its gloss.
    """
    cues = [at for at, part in enumerate(source) if has_role(part, Role.CUE)]
    if len(source) == 1:
        return [target]
    return merged(_place_by_parts(source, cues, target, partial(_place_in_cue, glosses=glosses)))
