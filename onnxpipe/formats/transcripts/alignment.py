"""Compares two versions of a line word by word, so that markup can stay with its words."""

import os
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice, pairwise
from typing import Literal, NamedTuple

import regex

from onnxpipe.formats.scripts import UNSPACED
from onnxpipe.formats.transcripts.segments import Word
from onnxpipe.lazy import lazy_regex

_LETTER = lazy_regex(r"([\p{L}\p{N}])")
_NO_LETTER = lazy_regex(r"[^\p{L}\p{N}]+")
_RUN = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+"
_WORD = lazy_regex(rf"[{UNSPACED}]|{_RUN}(?:['’.,:-]{_RUN})*", regex.V1)
# Among words that have changed, these were dropped rather than replaced.
_HESITATION = lazy_regex(r"u+[hm]+|e+r+m*|[ae]+h+m*|äh+m*|euh|h*m{2,}|hm")
_REACH = 24  # The most changed words in a row after which the two versions are matched up again.

Span = tuple[int, int]


class Change(NamedTuple):
    """Replaces a span of the old text.

    The `side` says whether `new` takes the span's place, or clings to the character on its left or
    its right. That decides on which side of a tag it stands.
    """

    start: int
    stop: int
    new: str
    side: Literal["here", "left", "right"] = "here"


class _Token(NamedTuple):
    start: int
    stop: int
    key: str


def letters(text: str) -> str:
    """Returns the letters and digits of a text, in lower case."""
    return _NO_LETTER.sub("", text.replace("İ", "I").lower().replace("ς", "σ"))


def sources(old: Sequence[Word], new: Sequence[Word]) -> list[int]:
    """Returns, for each new word, the index of the old one that began at the same time.

    A word that begins at a new time is a further part of the one before it.
    """
    waiting: dict[float, deque[int]] = defaultdict(deque)
    for index, word in enumerate(old):
        waiting[word.start].append(index)
    found: list[int] = []
    for word in new:
        queue = waiting[word.start]
        if len(queue) > 1:
            near, key = list(islice(queue, _REACH)), letters(word.text)
            for _ in range(next((n for n, i in enumerate(near) if letters(old[i].text) == key), 0)):
                queue.popleft()
        found.append(queue.popleft() if queue else found[-1] if found else 0)
    return found


def _shared(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071


def _trimmed(old: str, new: str, at: int) -> Iterator[Change]:
    """Yields the change from `old`, which stands at `at`, to `new`, without their common ends."""
    if old != new:
        head = _shared(old, new)
        tail = _shared(old[head:][::-1], new[head:][::-1])
        change = Change(at + head, at + len(old) - tail, new[head : len(new) - tail])
        yield change if change.stop > change.start else change._replace(side="left")


def _by_letter(old: str, new: str, at: int) -> Iterator[Change]:
    """Yields the changes of marks and case between two texts that have the same letters."""
    olds, news = _LETTER.split(old), _LETTER.split(new)
    for before, after in zip(olds, news, strict=True) if len(olds) == len(news) else [(old, new)]:
        if before != after:
            yield from _trimmed(before, after, at)
        at += len(before)


def _resemble(one: _Token, other: _Token) -> bool:
    return SequenceMatcher(None, one.key[:_REACH], other.key[:_REACH]).ratio() > 0.6


def _replaced(old: list[_Token], new: list[_Token], timed: bool) -> Iterator[tuple[Span, Span]]:
    """Pairs the words of a stretch in which none is the same. Old ones may be left over."""
    if len(old) > len(new) and not timed:
        if new and "".join(t.key for t in old) == "".join(t.key for t in new):
            yield (old[0].start, old[-1].stop), (new[0].start, new[-1].stop)
            return
        old = [token for token in old if not _HESITATION.fullmatch(token.key)] or old
    if not old or not new:
        return
    if len(old) > len(new) and not timed and _resemble(old[-1], new[-1]):
        is_longer = len(old[-1].key) >= len(new[-1].key) - 2  # Else it is the end of a compound.
        if is_longer and not _resemble(old[0], new[-1]):
            yield from _replaced(old[:-1], new[:-1], timed)
            yield old[-1][:2], new[-1][:2]
            return
    count = min(len(old), len(new))
    for place in range(count):
        last = new[place if place + 1 < count else -1]
        yield old[place * len(old) // count][:2], (new[place].start, last.stop)


def _paired(old: list[_Token], new: list[_Token], timed: bool) -> Iterator[tuple[Span, Span]]:
    """Yields the spans of each old word that stays or is replaced, and of what it has become."""
    i = j = 0
    while i < len(old) or j < len(new):
        if i < len(old) and j < len(new) and old[i].key == new[j].key:
            yield old[i][:2], new[j][:2]
            i, j = i + 1, j + 1
            continue
        olds, news = old[i : i + _REACH], new[j : j + _REACH]
        ahead = {token.key: b for b, token in reversed(list(enumerate(news)))}
        matches = [(a, ahead[token.key]) for a, token in enumerate(olds) if token.key in ahead]
        a, b = min(matches, key=sum, default=(len(olds), len(news)))
        yield from _replaced(olds[:a], news[:b], timed)
        i, j = i + a, j + b


def _between(old: str, new: str, at: int, depth: Callable[[int], int]) -> Iterator[Change]:
    """Yields the changes to what stands between two words, where others may have been dropped.

    Of the spaces around those, the one inside the fewest tags stays.
    """
    spaces = [place for place, char in enumerate(old) if char.isspace()]
    left, space, right = new.partition(" ")
    if space and spaces:
        keep = min(reversed(spaces), key=lambda place: depth(at + place))
        yield from _trimmed(old[keep], space, at + keep)
        first, second = old[:keep], old[keep + 1 :]
    elif at:
        keep, first, second, left, right = len(old), old, "", new, ""
    else:
        keep, first, second, left, right = -1, "", old, "", new
    head, tail = _shared(first, left), _shared(second[::-1], right[::-1])
    yield Change(at + head, at + len(first), left[head:], "left")
    yield Change(at + keep + 1, at + len(old) - tail, right[: len(right) - tail], "right")


def _tokens(text: str) -> list[_Token]:
    return [_Token(*found.span(), letters(found[0])) for found in _WORD.finditer(text)]


def _cut(tokens: list[_Token], offsets: Sequence[int]) -> list[list[_Token]]:
    cuts = [0, *(bisect_left(tokens, (offset,)) for offset in offsets), len(tokens)]
    return [tokens[a:b] for a, b in pairwise(cuts)]


def differences(
    old: str, new: str, depth: Callable[[int], int], pins: Sequence[Span] = ()
) -> Iterator[Change]:
    """Yields the changes that make `new` of `old`.

    Args:
        old: The text as it was.
        new: The text as it is to be.
        depth: Gives the number of tags around the character at an offset of `old`.
        pins: Pairs of offsets in the two texts at which the same timed word begins, in order.
    """
    if not pins and letters(old) == letters(new):
        yield from _by_letter(old, new, 0)
        return
    olds, news = _cut(_tokens(old), [a for a, _ in pins]), _cut(_tokens(new), [b for _, b in pins])
    pairs = [p for a, b in zip(olds, news, strict=True) for p in _paired(a, b, bool(pins))]
    i = j = 0
    for (start, stop), (begin, end) in [*pairs, ((len(old),) * 2, (len(new),) * 2)]:
        before, after = old[start:stop], new[begin:end]
        if old[i:start] != new[j:begin]:
            if _LETTER.search(old, i, start) or (letters(before) != letters(after)):
                yield from _between(old[i:start], new[j:begin], i, depth)
            else:
                yield from _trimmed(old[i:start], new[j:begin], i)
        if before == after:
            pass
        elif letters(before) == letters(after):
            yield from _by_letter(before, after, start)
        elif before[:2] == after[:2] and len(before) > 2:  # Tags inside a respelled word stay.
            yield from _trimmed(before, after, start)
        else:
            yield Change(start, stop, after)
        i, j = stop, end
