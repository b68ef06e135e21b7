"""Aligns places in a source sentence with places in its translation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from onnxpipe.arrays import Array
from onnxpipe.formats.breaks import CLAUSE, break_cost
from onnxpipe.formats.scripts import UNSPACED, chunks, width
from onnxpipe.formats.sentences import Span
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.translation.masks import PLACEHOLDER, PLACEHOLDER_RANGE

_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]++"
WORD = lazy_regex(
    rf"[{PLACEHOLDER_RANGE}]|[{UNSPACED}]\p{{M}}*|{_LETTERS}(?:(?:[-'’]|[.,:](?=\d)){_LETTERS})*",
    regex.V1,
)
# A cut's cost is its drift in words, and this share of how much a reader minds a break there.
_AT_A_MARK, _ELSEWHERE, _WORD_WIDTH = 0.6, 0.2, 6
# A span's score is its likeness to the phrase or its gloss, from 0 to 1. It loses these weights
# times the change in its place and in its size.
_DRIFT, _RESIZING = 0.4, 0.15


def align_cuts(parts: Sequence[str], target: str) -> list[int]:
    """Returns the offsets that cut a translation, `target`, as `parts` cut its source.

    Each cut keeps the parts' proportions, and prefers to fall at a punctuation mark. A part with no
    words gets none. Each other one gets some, as long as there are enough.
    """
    spans = [span for span in chunks(target) if WORD.search(target, *span)]
    starts = [0, *(start for start, _ in spans[1:]), len(target)] if spans else [0, len(target)]
    sizes = [width(part) if WORD.search(part) else 0 for part in parts]
    cuts, taken, left, waiting = [], 0, sum(sizes), sum(map(bool, sizes))
    for part, size in zip(parts[:-1], sizes, strict=False):
        waiting -= bool(size)
        if size and waiting and taken < len(spans) - 1:
            at_mark = break_cost(part.split()[-1], " ", 0) <= CLAUSE
            begun, rest = starts[taken], len(target) - starts[taken]
            options = []
            for place in range(taken + 1, max(taken + 1, len(spans) - waiting) + 1):
                drift = abs((starts[place] - begun) / rest * left - size) / _WORD_WIDTH
                words = (target[slice(*spans[at])] for at in (place - 1, place))
                share = _AT_A_MARK if at_mark else _ELSEWHERE
                options.append((drift + share * break_cost(next(words), next(words), 0), place))
            taken = min(options)[1]
        elif size:
            taken = len(starts) - 1
        left -= size
        cuts.append(starts[taken])
    return cuts


def _trigrams(text: str) -> set[str]:
    """Returns the character trigrams of a text's words, in lower case."""
    grams: set[str] = set()
    for word in WORD.findall(text.lower()):
        padded = f" {word} "
        grams |= {padded[at : at + 3] for at in range(len(word))}
    return grams


@dataclass(frozen=True)
class TaggedPhrase:
    """The words inside a pair of tags, which have to be found in the sentence's translation.

    Attributes:
        text: The words in the source.
        gloss: Their translation out of context, or an empty string.
        start: Where they begin, as a share of the source's length.
        stop: Where they end, likewise.
        attended: The words of the translation that the model's attention points to, if known.
    """

    text: str
    gloss: str
    start: float
    stop: float
    attended: str = ""

    def scored_spans(self, target: str, words: Sequence[Span]) -> Iterator[tuple[float, int, int]]:
        """Yields (score, first word, end word) for each run of `words` that could be the phrase."""
        references = [_trigrams(text) for text in (self.gloss, self.text) if WORD.search(text)]
        wanted = set(PLACEHOLDER.findall(self.text))
        references = [reference | _trigrams("".join(wanted)) for reference in references]
        word_grams = [_trigrams(target[start:stop]) for start, stop in words]
        size = (self.stop - self.start) * len(target)
        for first, (start, _) in enumerate(words):
            grams: set[str] = set()
            for last in range(first, len(words)):
                stop = words[last][1]
                if last > first and stop - start > max(3 * size + 20, len(self.attended)):
                    break
                grams |= word_grams[last]
                score = max(2 * len(grams & ref) / (len(grams) + len(ref)) for ref in references)
                score -= len(wanted.symmetric_difference(PLACEHOLDER.findall(target, start, stop)))
                score -= _DRIFT * abs((start + stop) / len(target) - self.start - self.stop) / 2
                score -= _RESIZING * abs(math.log((stop - start) / size))
                yield score + (target[start:stop] == self.attended), first, last + 1


def attended_words(phrase: TaggedPhrase, source: str, target: str, attention: Array) -> str:
    """Returns the run of words in `target` that best renders a phrase of `source`.

    `attention` has each target word's shares for the source's words. A word adds to a run's score
    if more than half of its attention is on the phrase, and takes away from it if less is.
    """
    inside = [phrase.start <= w.start() / len(source) < phrase.stop for w in WORD.finditer(source)]
    gains = [0, *(attention[:, inside].sum(1) - 0.5).cumsum().tolist()]
    words = [word.span() for word in WORD.finditer(target)]
    runs = phrase.scored_spans(target, words)
    _, first, end = max((score + gains[b] - gains[a], a, b) for score, a, b in runs)
    return target[words[first][0] : words[end - 1][1]]


def align_phrases(phrases: Sequence[TaggedPhrase], target: str) -> list[Span | None]:
    """Returns each phrase's span in `target`, or None where no words are left for it.

    Spans don't overlap. The phrases with the best matches choose first.
    """
    words = [word.span() for word in WORD.finditer(target)]
    options = [sorted(phrase.scored_spans(target, words), reverse=True) for phrase in phrases]
    found: list[Span | None] = [None] * len(phrases)
    free, waiting = set(range(len(words))), len(phrases)
    for index in sorted(range(len(phrases)), key=lambda index: options[index][:1], reverse=True):
        waiting -= 1
        for _, first, end in options[index]:
            leaves_enough = end - first <= max(1, len(free) - waiting)
            if leaves_enough and free.issuperset(range(first, end)):
                free.difference_update(range(first, end))
                found[index] = words[first][0], words[end - 1][1]
                break
    return found
