"""Cuts segments into the pieces that a subtitle may break between, each with its times."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import regex

from onnxpipe.formats.scripts import CHUNK, space_between
from onnxpipe.formats.transcripts.segments import Segment, Word, label_of, locate_words
from onnxpipe.lazy import lazy_regex

TURN = r"(?:[-–—]|>>|\p{Lu}{2,}:)"  # How a line says that someone else speaks.
_TOKEN = lazy_regex(
    rf"(?<turn>(?<=^|\n){TURN}\s+)?(?:\[[^\[\]\n]{{1,30}}\]\p{{P}}*|{CHUNK})", regex.V1
)
# Matches a tag such as `<unk>`, which a recogniser writes for silence or a word that it missed.
_TAG = lazy_regex(r"<[^<>\s]+>(\p{P}*)")
_SLOWEST_SPEECH = 8.0  # In characters a second.


@dataclass
class Token:
    """Holds a word or an ideograph with its marks, its times, and the timed words under it."""

    text: str
    start: float
    end: float
    space: str  # What joins it to the token before. `timed_tokens` replaces a line end here.
    speaker: str | None
    opens_turn: bool
    words: list[Word]
    label: str = ""  # What a cue that begins with it shows first.
    break_before: str = ""  # The line ends that were dictated before it.


def _spans(segments: Sequence[Segment], longest: float) -> Iterator[tuple[float, float]]:
    """Yields the times when each segment is spoken. Those that start together share their time."""
    groups = [list(group) for _, group in groupby(segments, lambda segment: segment.start)]
    for group, following in zip(groups, [*groups[1:], None], strict=False):
        start, end = group[0].span[0], max(segment.span[1] for segment in group)
        size = sum(len(segment.text) for segment in group)
        end = min(end, start + max(longest, size / _SLOWEST_SPEECH))
        pace = ((min(end, following[0].span[0]) if following else end) - start) / size
        for segment in group:
            yield start, (start := start + pace * len(segment.text))


def _pieces(text: str, located: list[tuple[int, int, int]]) -> list[tuple[int, int, bool]]:
    """Returns each token's start and stop, and whether it opens a turn. Timed words stay whole."""
    inner = {at for _, start, stop in located for at in range(start + 1, stop)}
    pieces: list[tuple[int, int, bool]] = []
    for found in _TOKEN.finditer(text):
        if pieces and pieces[-1][1] == found.start() and found.start() in inner:
            pieces[-1] = (pieces[-1][0], found.end(), pieces[-1][2])
        else:
            pieces.append((found.start(), found.end(), bool(found["turn"])))
    return pieces


def _tokens(segment: Segment, span: tuple[float, float]) -> Iterator[Token]:
    """Yields a segment's tokens.

    Letters that no timed word covers are spread evenly over the time that is left for them.
    """
    text, located = segment.text, list(locate_words(segment))
    words, starts = [segment.words[index] for index, _, _ in located], [at for _, at, _ in located]
    letters = [0, *accumulate(char.isalnum() for char in text)]  # How many precede each offset.
    knots = [0, *(letters[at] for _, start, stop in located for at in (start, stop)), letters[-1]]
    times = [time for word in words for time in (word.start, word.end)]
    times = [times[0], *times, times[-1]] if times else list(span)

    def time_at(offset: int, bisect: Callable[[list[int], int], int]) -> float:
        right = min(max(bisect(knots, letters[offset]), 1), len(knots) - 1)
        share = (letters[offset] - knots[right - 1]) / max(1, knots[right] - knots[right - 1])
        return times[right - 1] + share * (times[right] - times[right - 1])

    cursor, label = 0, label_of(segment)
    for start, stop, turn in _pieces(text, located):
        gap, cursor = text[cursor:start] if cursor else "\n", stop
        began, written = time_at(start, bisect_right), text[start:stop].replace("\n", " ")
        ended = max(began, time_at(stop, bisect_left))
        covered = words[bisect_left(starts, start) : bisect_left(starts, stop)]
        if covered and letters[start] == letters[stop]:  # A timed word such as "♪" has no letters.
            began, ended = covered[0].start, max(word.end for word in covered)
        space = "\n" if "\n" in gap else gap and " "
        yield Token(written, began, ended, space, segment.speaker, turn, covered, label)


def timed_tokens(segments: Sequence[Segment], longest: float) -> list[Token]:
    """Returns the tokens of one track, in the order of time.

    A segment without timed words lasts at most `longest` seconds, unless its text needs more.
    """
    ordered = sorted((s for s in segments if s.text.strip()), key=lambda s: s.span[0])
    tokens: list[Token] = []
    dictated = ""
    for segment, span in zip(ordered, _spans(ordered, longest), strict=True):
        dictated = max(dictated, segment.break_before)
        for token in _tokens(segment, span):
            if tag := _TAG.fullmatch(token.text):
                if tokens:
                    tokens[-1].text += tag[1]
                continue
            if token.space == "\n":
                token.space = space_between(tokens[-1].text, token.text) if tokens else ""
            token.opens_turn |= bool(tokens) and tokens[-1].speaker != token.speaker
            token.break_before, dictated = dictated, ""
            tokens.append(token)
    return tokens
