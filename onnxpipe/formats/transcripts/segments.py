"""Defines the segments and words that a transcript is made of, whatever its format."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from onnxpipe.errors import InputError
from onnxpipe.formats.scripts import join_words
from onnxpipe.lazy import lazy_regex

_LATEST = 1e10  # Leaves room for times that count from 1970.
_CORE = lazy_regex(r"[\p{L}\p{N}](?:.*[\p{L}\p{N}])?")
_LETTER = lazy_regex(r"[\p{L}\p{N}]")
_SEARCH_REACH = 40


def check_times(start: Any, end: Any) -> None:
    """Raises an `InputError` unless `start` and `end` are numbers of seconds, in order."""
    if type(start) is type(end) is float and 0 <= start <= end < _LATEST:
        return  # This is the usual case, and it comes once for every word.
    for time in (start, end):
        number = isinstance(time, Real) and not isinstance(time, bool)
        if not (number and abs(time) < _LATEST):
            raise InputError(f"{repr(time)[:40]} isn't a time. Give a plain number of seconds.")
    if end < start and not math.isclose(start, end, abs_tol=1e-6):
        raise InputError(f"The end, {end} s, comes before the start, {start} s. Correct them.")


@dataclass(frozen=True, slots=True)
class Word:
    """A word is the smallest timed part of a transcript.

    Args:
        start: When the word begins, in seconds.
        end: When it ends, in seconds.
        text: The word as it is written.
        confidence: How sure the recogniser was of the word, from 0 to 1, or None where that is
            unknown. It takes no part in comparisons or in `repr`.
    """

    start: float
    end: float
    text: str
    # Programs compare words, and an index tells by their `repr` whether a transcript has changed.
    confidence: float | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        check_times(self.start, self.end)


@dataclass(frozen=True, slots=True)
class Segment:
    """A segment is a subtitle's cue, or a stretch of speech.

    Args:
        start: When it begins, in seconds. Plain text has None for both times.
        end: When it ends, in seconds.
        text: What is said, without styling, and with `\\n` between a cue's lines. By default it is
            the words, joined.
        words: Its timed words, where those are known.
        speaker: Who speaks, where that is known.
        track: The recording and channel that it belongs to, as in a CTM file. Segments of different
            tracks have nothing to do with each other.
        labelled: Whether subtitles show the speaker's name before the text, as in `Ann: Hello`.
        sign: Whether it shows something written in the picture, and so is no part of the speech.
        break_before: One line end if a new line was dictated before it, or two for a paragraph.
            This, `sign` and `labelled` take no part in comparisons or in `repr`.
    """

    start: float | None
    end: float | None
    text: str = ""
    words: Sequence[Word] = ()
    speaker: str | None = None
    track: str | None = None
    labelled: bool = field(default=False, compare=False, repr=False, kw_only=True)
    sign: bool = field(default=False, compare=False, repr=False, kw_only=True)
    break_before: str = field(default="", compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if (self.start, self.end) != (None, None):
            check_times(self.start, self.end)
        object.__setattr__(self, "words", tuple(self.words))
        texts = [self.text, *(isinstance(word, Word) and word.text for word in self.words)]
        if not all(isinstance(text, str) for text in texts):
            raise InputError("A segment takes a str as its text, and a list of Word as its words.")
        if not self.text:
            object.__setattr__(self, "text", join_words(word.text.strip() for word in self.words))

    @property
    def span(self) -> tuple[float, float]:
        """Returns the start and the end, or raises an `InputError` if it has no times."""
        if self.start is None or self.end is None:
            raise InputError("The transcript has no times. Write it as plain text or JSON.")
        return self.start, self.end


def _unpickle(item: Word | Segment, state: Sequence[Any]) -> None:
    """Restores a pickled word or segment. The fields that an older one lacks get their defaults."""
    for place, slot in enumerate(fields(item)):
        object.__setattr__(item, slot.name, state[place] if place < len(state) else slot.default)


# Before Python 3.11.4, `dataclass` overwrites a `__setstate__` that is defined in the class.
Word.__setstate__ = Segment.__setstate__ = _unpickle  # type: ignore[attr-defined]


def label_of(segment: Segment) -> str:
    """Returns the label that subtitles show before a segment's text, or "" if it has none."""
    return f"{segment.speaker}: " if segment.labelled and segment.speaker else ""


def unrelated(before: Segment, after: Segment, longest_pause: float) -> bool:
    """Tells whether no sentence can run from one segment into the next.

    That is so if the speaker changes, two cues start together, or the pause reaches
    `longest_pause`.
    """
    if before.speaker != after.speaker:
        return True
    if before.start is None or before.end is None or after.start is None:
        return False
    together = after.start <= before.start < before.end and not before.words
    return together or after.start - before.end >= longest_pause


def count_letters(text: str) -> int:
    """Counts the letters and digits in `text`."""
    return len(_LETTER.findall(text))


def locate_words(segment: Segment) -> Iterator[tuple[int, int, int]]:
    """Yields each word's index, start and stop in the segment's text, if it is found there.

    The search ignores marks and case, which some recognisers write only in the text or the words.
    """
    text, cursor, missed = _folded(segment.text), 0, 0
    for index, word in enumerate(segment.words):
        whole = _folded(word.text.strip())
        at = cursor + (text[cursor : cursor + 1] == " ")
        if whole and not missed and text.startswith(whole, at):  # The usual case, which is quick.
            cursor = at + len(whole)
            yield index, at, cursor
            continue
        for key in filter(None, [whole, *_CORE.findall(whole)]):
            at = text.find(key, cursor, cursor + missed + len(key) + _SEARCH_REACH)
            # Only words that weren't found may have left letters to skip.
            if at >= 0 and count_letters(text[cursor:at]) <= missed:
                cursor, missed = at + len(key), 0
                yield index, at, cursor
                break
        else:
            missed = min(missed + len(whole) + _SEARCH_REACH, 10 * _SEARCH_REACH)


def _folded(text: str) -> str:
    """Returns `text` in lower case, with every character at the same offset."""
    return text.replace("İ", "I").lower()


def by_track(segments: Sequence[Segment]) -> dict[str | None, list[int]]:
    """Returns the indices of each track's segments."""
    tracks: dict[str | None, list[int]] = {}
    for index, segment in enumerate(segments):
        tracks.setdefault(segment.track, []).append(index)
    return tracks
