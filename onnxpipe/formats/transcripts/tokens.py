"""Cuts segments into the pieces that a subtitle may break between, each with its times."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import regex

from onnxpipe.formats.scripts import UNSPACED, space_between
from onnxpipe.formats.transcripts.segments import Segment, Word, locate_words

_OPENERS = r"[\p{Ps}\p{Pi}]*"
_TOKEN = regex.compile(
    r"(?<turn>(?<=^|\n)(?:[-–—]|>>|\p{Lu}{2,}:)\s+)?"
    rf"(?:\[[^\[\]\n]{{1,30}}\]\p{{P}}*|{_OPENERS}[{UNSPACED}][[\p{{M}}\p{{P}}]--[\p{{Ps}}\p{{Pi}}]]*"
    rf"|(?:(?!{_OPENERS}[{UNSPACED}])[\S\xa0])+(?: [?!:;»]+(?!\S))?)",
    regex.V1,
)
# What a recogniser writes for silence or for a word that it missed.
_TAG = regex.compile(r"<[^<>\s]+>(\p{P}*)")
_SLOWEST_SPEECH = 8.0  # In characters a second.


@dataclass
class Token:
    text: str
    start: float
    end: float
    space: str  # What joins it to the token before.
    speaker: str | None
    opens_turn: bool
    words: list[Word] = field(default_factory=list)


def _spans(segments: Sequence[Segment], longest: float) -> Iterator[tuple[float, float]]:
    """When each segment is spoken. Those that start together share their time."""
    groups = [list(group) for _, group in groupby(segments, lambda segment: segment.start)]
    for group, following in zip(groups, [*groups[1:], None], strict=False):
        start, end = group[0].span[0], max(segment.span[1] for segment in group)
        size = sum(len(segment.text) for segment in group)
        end = min(end, start + max(longest, size / _SLOWEST_SPEECH))
        pace = ((min(end, following[0].span[0]) if following else end) - start) / size
        for segment in group:
            yield start, (start := start + pace * len(segment.text))


def _between(offsets: list[int], times: list[float], offset: int, right: int) -> float:
    right = min(max(right, 1), len(offsets) - 1)
    size = offsets[right] - offsets[right - 1]
    share = (offset - offsets[right - 1]) / size if size else float(offset > 0)
    return times[right - 1] + share * (times[right] - times[right - 1])


def _tokens(segment: Segment, span: tuple[float, float]) -> Iterator[Token]:
    """Text between timed words, or with none, is spread evenly over the time that is left."""
    text, located = segment.text, list(locate_words(segment))
    offsets = [0, *(at for _, start, stop in located for at in (start, stop)), len(text)]
    times = [
        t for index, *_ in located for t in (segment.words[index].start, segment.words[index].end)
    ]
    times = [times[0], *times, times[-1]] if times else list(span)
    inner = {at for _, start, stop in located for at in range(start + 1, stop)}
    pieces: list[tuple[int, int, bool]] = []
    for found in _TOKEN.finditer(text):
        if pieces and pieces[-1][1] == found.start() and found.start() in inner:
            pieces[-1] = (pieces[-1][0], found.end(), pieces[-1][2])  # A timed word stays whole.
        else:
            pieces.append((found.start(), found.end(), bool(found["turn"])))
    starts, cursor = [start for _, start, _ in located], 0
    for start, stop, turn in pieces:
        gap, own = (
            text[cursor:start],
            located[bisect_left(starts, start) : bisect_left(starts, stop)],
        )
        words = [segment.words[index] for index, *_ in own]
        began = _between(offsets, times, start, bisect_right(offsets, start))
        ended = _between(offsets, times, stop, bisect_left(offsets, stop))
        if (
            words and own[0][1] - start <= 1 and stop - own[-1][2] in (0, 1, 2)
        ):  # Marks take no time.
            began, ended = words[0].start, words[-1].end
        space = "\n" if not cursor or "\n" in gap else gap and " "
        yield Token(
            " ".join(text[start:stop].split("\n")),
            began,
            max(began, ended),
            space,
            segment.speaker,
            turn,
            words,
        )
        cursor = stop


def timed_tokens(segments: Sequence[Segment], longest: float) -> list[Token]:
    """The tokens of one track, in the order of time."""
    ordered = sorted((s for s in segments if s.text.strip()), key=lambda s: s.span[0])
    tokens: list[Token] = []
    for segment, span in zip(ordered, _spans(ordered, longest), strict=True):
        for token in _tokens(segment, span):
            if tag := _TAG.fullmatch(token.text):
                if tokens:
                    tokens[-1].text += tag[1]
                continue
            if token.space == "\n":
                token.space = space_between(tokens[-1].text, token.text) if tokens else ""
            token.opens_turn |= bool(tokens) and tokens[-1].speaker != token.speaker
            tokens.append(token)
    return tokens
