"""Defines `Item`, a word or phrase in a cloud recogniser's response, and groups items."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from onnxpipe.formats.breaks import ends_sentence, needs_next_word
from onnxpipe.formats.json_text import JsonObject, JsonString
from onnxpipe.formats.recognisers.fields import FieldError, get, string
from onnxpipe.formats.scripts import space_between
from onnxpipe.formats.transcripts.parsed import read_confidence
from onnxpipe.formats.transcripts.segments import Segment, Word
from onnxpipe.lazy import lazy_regex

# Which of its neighbours a mark is written against, in Speechmatics' terms.
Side = Literal["previous", "next", "both", "none"]
Span = tuple[Decimal | None, Decimal | None]

_NOT_A_LETTER = lazy_regex(r"[^\p{L}\p{N}]+")
_SEGMENT_PAUSE, _SEGMENT_WORDS = Decimal("0.7"), 30


class Mark(NamedTuple):
    """Holds a mark that is an entry of its own, and its text with any space that parts it."""

    entry: JsonObject
    text: str


@dataclass(eq=False, slots=True)
class Item:
    """An item is a word with its marks, or a phrase whose words have no times.

    Attributes:
        entry: The object that it was read from.
        text: How it is displayed, with its marks.
        source: The string in the file that holds only this item, if there is one.
        pieces: Strings that hold one of its words each.
        opening: The marks before it that are entries of their own. `closing` has those after it.
        joins_next: Whether no space follows it, as after a hyphen.
        original: The item that this one repeats, and which stands for it in the transcript.
    """

    entry: JsonObject
    text: str
    start: Decimal | None
    end: Decimal | None
    speaker: str | None = None
    channel: str | None = None
    confidence: float | None = None
    source: JsonString | None = None
    pieces: Sequence[JsonString] = ()
    is_phrase: bool = False
    opening: Sequence[Mark] = ()
    closing: list[Mark] = field(default_factory=list)
    joins_next: bool = False
    original: "Item | None" = None


def letters(text: str) -> str:
    """Returns what no change of marks or case alters in a text."""
    return _NOT_A_LETTER.sub("", unicodedata.normalize("NFKC", text).casefold())


def read_item(
    entry: JsonObject,
    names: Sequence[str],
    span: Span,
    speaker: str | None = None,
    channel: str | None = None,
    holder: JsonObject | None = None,
) -> Item:
    """Reads an entry whose text is under one of `names`, in itself or in its `holder`."""
    holder = holder or entry
    if (text := string(holder, *names)) is None:
        raise FieldError(entry, f"This has no '{names[-1]}'. Add it.")
    if isinstance(confidence := get(holder, "confidence"), str):
        with suppress(ValueError):
            confidence = float(confidence)
    return Item(entry, text.strip(), *span, speaker, channel, read_confidence(confidence), text)


def join_marks(items: Sequence[tuple[Item, Side | None]]) -> list[Item]:
    """Joins each mark to its word, and returns the words. A word has None for its side."""
    words: list[Item] = []
    latest: dict[str | None, Item] = {}
    waiting: dict[str | None, list[Mark]] = {}
    for item, side in items:
        word = latest.get(item.channel) or (words[-1] if words and not item.channel else None)
        if not item.text:
            continue
        if side is None:
            item.opening = waiting.pop(item.channel, ())
            item.text = "".join(mark.text for mark in item.opening) + item.text
            words.append(item)
            latest[item.channel] = item
        elif side == "next" or word is None or item.channel in waiting:
            waiting.setdefault(item.channel, []).append(Mark(item.entry, item.text))
        else:
            word.closing.append(Mark(item.entry, " " * (side == "none") + item.text))
            word.joins_next = side == "both"
    for word in words:
        word.text += "".join(mark.text for mark in word.closing)
    return words


def fill_times(items: Sequence[Item]) -> None:
    """Gives each word without times the gap between its neighbours, if any word has times."""
    known = (time for item in items for time in (item.start, item.end) if time is not None)
    if (clock := next(known, None)) is None:
        return
    for item, after in zip(items, [*items[1:], None], strict=True):
        if item.start is None:
            item.start = clock if item.end is None else min(clock, item.end)
        if item.end is None:
            item.end = max(item.start, (after and after.start) or item.start)
        clock = item.end


def _pause(before: Item, after: Item) -> Decimal:
    return Decimal(0) if before.end is None or after.start is None else after.start - before.end


def _parts(before: Item, after: Item) -> bool:
    """Tells whether a new segment begins between two items of a channel."""
    if before.is_phrase or after.is_phrase or before.speaker != after.speaker:
        return True
    if (before.start is None) != (after.start is None):
        return True
    ends = ends_sentence(before.text) and not needs_next_word(before.text)
    return (ends or abs(_pause(before, after)) >= _SEGMENT_PAUSE) and not before.joins_next


def _shortened(run: list[Item]) -> Iterator[list[Item]]:
    """Cuts a long run of words at its commas and longest pauses."""

    def ease(at: int) -> tuple[bool, bool, Decimal]:
        before = run[at - 1]
        return not before.joins_next, before.text[-1] in ",;:，、", _pause(before, run[at])

    start, least = 0, _SEGMENT_WORDS // 4
    while len(run) - start > _SEGMENT_WORDS:
        stop = max(
            range(min(start + _SEGMENT_WORDS, len(run) - least), start + least, -1), key=ease
        )
        yield run[start:stop]
        start = stop
    yield run[start:]


def grouped(items: Sequence[Item]) -> Iterator[list[Item]]:
    """Groups a channel's items into segments, at its sentences, pauses and speakers."""
    number, numbers = 0, [0]
    for before, after in pairwise(items):
        numbers.append(number := number + _parts(before, after))
    for _, run in groupby(zip(numbers, items, strict=False), lambda pair: pair[0]):
        yield from _shortened([item for _, item in run])


def segment_of(items: Sequence[Item], track: str | None) -> Segment:
    """Makes a segment of a group of items."""
    head = items[0]
    if head.start is None:
        return Segment(None, None, " ".join(item.text for item in items), (), head.speaker, track)
    text = head.text + "".join(
        ("" if before.joins_next else space_between(before.text, item.text)) + item.text
        for before, item in pairwise(items)
    )
    words = [Word(float(i.start or 0), float(i.end or 0), i.text, i.confidence) for i in items]
    span = min(word.start for word in words), max(word.end for word in words)
    return Segment(*span, text, () if head.is_phrase else words, head.speaker, track)
