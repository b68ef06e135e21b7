"""Puts edits that change words into a transcript's segments, and keeps the words' times true."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from onnxpipe.formats.scripts import NO_BREAK_SPACE
from onnxpipe.formats.transcripts.segments import Segment, Word
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.punctuation.edits import Edit
from onnxpipe.pipelines.punctuation.words import SPEAKER

# A timed word's index in its segment, and its offsets in that segment's text.
Located = Sequence[tuple[int, int, int]]
# What only introduced or enclosed a line's words, and goes when they have all gone.
_HUSK = lazy_regex(rf"[-–—>\s]*+(?:{SPEAKER})?[\s()\"“”.…]*+")
_SPACES = lazy_regex(rf"[^\S{NO_BREAK_SPACE}]+")


def _split(text: str, heard: Sequence[Word]) -> Iterator[Word]:
    """Yields the words of a text that was written for those `heard`, such as `$2.5 million`.

    One that was also heard keeps its start, and the others share the time by their lengths.
    """
    scores = [word.confidence for word in heard if word.confidence is not None]
    start, end = heard[0].start, max(word.end for word in heard)
    *tokens, last = text.split(" ")
    rest = list(heard)
    for place, (token, after) in enumerate(pairwise([*tokens, last])):
        spoken = [word.text.strip(" ,.?!").lower() for word in rest]
        if (key := after.strip(f",.?!¿¡{NO_BREAK_SPACE}").lower()) in spoken[1:]:
            at = spoken.index(key, 1)
            stop, following, rest = rest[at - 1].end, rest[at].start, rest[at:]
        else:
            share = len(token) / len("".join([*tokens[place:], last]))
            stop = following = round(start + share * (end - start), 3)
        yield Word(start, min(end, max(start, stop)), token, min(scores, default=None))
        start = min(end, max(start, following))
    yield Word(start, end, last, min(scores, default=None))


class Rewording:
    """Applies edits to the segments of one track, character by character.

    Text that replaces words of several lines or cues goes where the first of them stood, and every
    line end stays.

    Args:
        segments: The segments.
        starts: Where each begins in the track's text.
        located: Where each one's timed words stand.
        edits: The edits, in order, with offsets in the track's text.
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        starts: Sequence[int],
        located: Sequence[Located],
        edits: Sequence[Edit],
    ) -> None:
        self._segments, self._starts, self._located = segments, starts, located
        sizes = (b - a for a, b in pairwise([*starts, starts[-1] + len(segments[-1].text) + 2]))
        self._old = "".join(s.text.ljust(n, "\n") for s, n in zip(segments, sizes, strict=True))
        self._new = list(self._old)  # What now stands in the place of each character.
        self._merges: list[Edit] = []
        self._breaks: list[Edit] = []
        for edit in edits:
            self._apply(edit)
        for merge in self._merges:
            self._pull_marks(merge)

    def _apply(self, edit: Edit) -> None:
        start, stop, text = edit
        if start == stop:
            self._new[start - 1] += text
            return
        self._new[start:stop] = ("\n" if char == "\n" else "" for char in self._old[start:stop])
        if text.isspace():
            self._new[start] = " "
            self._breaks.append(edit)
        elif text:
            self._new[start] = text
            if stop - start > 1 or len(text.lstrip("¿¡")) > 1:
                self._merges.append(edit)

    def _pull_marks(self, merge: Edit) -> None:
        """Moves the marks after some merged words up to the text that stands for them."""
        end = merge.stop
        while not (self._old[end].isspace() or self._old[end].isalnum()):
            end += 1
        for at in range(max(merge.start + 1, merge.stop - 1), end):
            self._new[merge.start] += self._new[at]
            self._new[at] = ""

    def _words(self) -> list[list[tuple[int, Word]]]:
        """Returns each segment's new timed words, with the offset where each stands."""
        merge_starts = [merge.start for merge in self._merges]
        # Each word that is left: its segment, its offset, its text, and the words that it is for.
        kept: list[tuple[int, int, str, list[Word]]] = []
        for index, (segment, at) in enumerate(zip(self._segments, self._starts, strict=True)):
            spans = {place: (at + a, at + b) for place, a, b in self._located[index]}
            stop = at
            for place, word in enumerate(segment.words):
                start, stop = spans.get(place, (stop, stop))
                text, old = "".join(self._new[start:stop]).strip(), self._old[start:stop]
                merge = bisect_left(merge_starts, start) - 1
                if text == old:
                    kept.append((index, start, word.text, [word]))
                elif text:
                    kept.append((index, start, text, [word]))
                elif kept and merge >= 0 and start < self._merges[merge].stop:
                    kept[-1][3].append(word)
        words: list[list[tuple[int, Word]]] = [[] for _ in self._segments]
        for index, start, text, heard in kept:
            if len(heard) == 1 and text.count(" ") <= heard[0].text.count(" "):
                words[index].append(
                    (start, heard[0] if text == heard[0].text else replace(heard[0], text=text))
                )
            else:
                words[index] += [(start, word) for word in _split(_SPACES.sub(" ", text), heard)]
        return words

    def _text(self, start: int, stop: int) -> str:
        text = "".join(self._new[start:stop])
        lines = zip(self._old[start:stop].split("\n"), text.split("\n"), strict=True)
        return "\n".join(
            new if new == old else "" if _HUSK.fullmatch(f"{new} ") else new.strip()
            for old, new in lines
        )

    def segments(self, *, are_cues: bool) -> list[list[Segment]]:
        """Returns the new segments for each old one. Their lines may be empty.

        A cue keeps its times. Any other segment follows its words, and is split where a new line or
        paragraph was dictated.
        """
        places, result, waiting = [edit.start for edit in self._breaks], [], ""
        for segment, at, words in zip(self._segments, self._starts, self._words(), strict=True):
            end = at + len(segment.text)
            breaks = self._breaks[bisect_left(places, at) : bisect_right(places, end)]
            cuts = [at, *(edit.start for edit in breaks if not are_cues), end]
            parts = []
            for place, (start, stop) in enumerate(pairwise(cuts)):
                waiting = max(waiting, breaks[place - 1].text) if place else waiting
                own = [word for offset, word in words if start <= offset < stop + (stop == end)]
                text = self._text(start, stop)
                part = replace(
                    segment,
                    text=text,
                    words=own,
                    break_before=waiting or ("" if place else segment.break_before),
                )
                if not are_cues and segment.start is not None:
                    part = _retimed(
                        part,
                        segment,
                        ((start - at) / max(1, end - at), (stop - at) / max(1, end - at)),
                    )
                parts.append(part)
                waiting = "" if text.strip() else waiting
            if are_cues and breaks and not self._text(breaks[-1].start, end).strip():
                waiting = breaks[-1].text
            result.append(parts)
        return result


def _retimed(part: Segment, whole: Segment, shares: tuple[float, float]) -> Segment:
    """Times the part of a segment between two `shares` of its text, by its words if it has any."""
    start, end = whole.span
    if not part.words:
        first, last = (round(start + share * (end - start), 3) for share in shares)
        return part if shares == (0, 1) else replace(part, start=first, end=last)
    if part.words[0].start > whole.words[0].start:
        start = part.words[0].start
    if shares[1] < 1 or part.words[-1].end > whole.words[-1].end:
        end = part.words[-1].end
    return part if (start, end) == whole.span else replace(part, start=start, end=max(start, end))
