"""Writes a subtitle file with words that were merged, respelled or dropped, cue by cue."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any

from onnxpipe.formats.subtitles.tidying import STAMP, Spot, extend_span, tidied
from onnxpipe.formats.transcripts.alignment import Span, letters, sources
from onnxpipe.formats.transcripts.markup import VTT, Dialect, Line, changed_cells
from onnxpipe.formats.transcripts.parsed import LineSlot, ParsedFile, Slot
from onnxpipe.formats.transcripts.segments import Segment, label_of, locate_words
from onnxpipe.lazy import lazy_re

_VOICE = lazy_re(r"<v[.\s]|</v>")


class Break(str):
    """A piece of a file that parts two lines of a cue."""


class Gap(str):
    """A piece of a file that parts two voices on one line."""


class Label(str):
    """A piece of a file that names the speaker of the line after it."""


class Number(str):
    """A piece of a file that is the line with an SRT cue's number."""


@dataclass
class Extent:
    """Tells which of a file's pieces make up one cue.

    Attributes:
        whole: The indices of all its pieces, which go if it has no words left.
        content: The indices of those that hold its text.
        blank: What an emptied cue shows, if it has to stay because other cues' times rest on it.
        copies: If it is shown several times, each showing's own line start and its segment.
    """

    whole: range
    content: range
    blank: str | None = None
    copies: Sequence[tuple[str, int]] = ()


@dataclass
class _Row:
    """Holds a line's new text, and offsets in its old one that tell what became of timed words."""

    text: str
    pins: list[Span] = field(default_factory=list)  # Each also has the offset in the new text.
    merged: list[int] = field(default_factory=list)  # These are now a part of the word before.
    untimed: list[int] = field(default_factory=list)  # Their times neither begin nor end a word.


def _located(segment: Segment) -> dict[int, tuple[int, int]]:
    """Returns the row of each timed word, and its offset in that row."""
    starts = [0, *accumulate(len(line) + 1 for line in segment.text.split("\n"))]
    rows = ((index, at, bisect_right(starts, at) - 1) for index, at, _ in locate_words(segment))
    return {index: (row, at - starts[row]) for index, at, row in rows}


def _rows(old: Segment, new: Segment) -> list[_Row]:
    rows = [_Row(text) for text in new.text.split("\n")]
    if old.words:
        before, after = _located(old), _located(new)
        heirs = dict(reversed([(a, b) for b, a in enumerate(sources(old.words, new.words))]))
        reached, ends_a_word, last = None, False, (-1, -1)
        for index, (row, at) in before.items():
            if index in heirs:
                reached, ends_a_word = new.words[heirs[index]].end, True
                if (place := after.get(heirs[index])) and place[0] == row and place > last:
                    rows[row].pins.append((at, (last := place)[1]))
            elif reached is not None and old.words[index].start < reached:
                rows[row].merged.append(at)
                rows[row].untimed.append(at)
            else:
                rows[row].untimed += [] if ends_a_word else [at]
                ends_a_word = False
    for each in rows:
        indent = len(each.text) - len(each.text.lstrip())
        each.text, each.pins = each.text.strip(), [(a, b - indent) for a, b in each.pins]
    return rows


def _spots(cells: Sequence[tuple[str, str]], row: _Row, dialect: Dialect) -> list[Spot]:
    """Returns the cells of a line with its new text, and without the times of lost words."""
    raws = [raw for raw, _ in cells]
    places = changed_cells(cells, raws, row.text, dialect.escape, row.pins)
    is_space_gone = False
    for place, (raw, shown) in enumerate(cells):  # Spaces that were hidden must not come to show.
        if shown:
            is_space_gone = shown.isspace() and not raws[place].endswith(raw)
        elif is_space_gone and raw.isspace():
            raws[place] = ""
    for at in row.untimed:
        place = places[at] - 1
        while place >= 0 and not cells[place][1].strip():
            raws[place] = "" if STAMP.fullmatch(cells[place][0]) else raws[place]
            place -= 1
    for at in row.merged if any("end" in raw for raw in raws) else ():
        extend_span(raws, places[at])
    return [
        Spot(raw, bool(shown and raw.strip()) and bool(shown.strip() or raw != old), shown)
        for raw, (old, shown) in zip(raws, cells, strict=True)
    ]


def _is_reworded(old: Segment, new: Segment) -> bool:
    """Tells whether more than a segment's marks and case have changed."""
    olds, news = old.text.split("\n"), new.text.split("\n")
    same = all(b.strip() and letters(a) == letters(b) for a, b in zip(olds, news, strict=True))
    return not same or len(old.words) != len(new.words)


@dataclass
class CueFile(ParsedFile):
    """A parsed subtitle file, which knows the extent of each cue.

    The slots in a cue are each a `LineSlot`, or have the `cells` of a whole `segment`.
    """

    dialect: Dialect = VTT
    extents: list[Extent] = field(default_factory=list)

    def written(self, piece: str | Slot, segments: Sequence[Segment]) -> str:
        """Returns one piece of the file."""
        return piece if isinstance(piece, str) else piece(segments)

    def render(self, segments: Sequence[Segment]) -> str:
        return "".join(self.written(piece, segments) for piece in self.pieces)

    def revised(self, segments: Sequence[Segment]) -> str:
        pairs = list(enumerate(zip(self.segments, segments, strict=True)))
        reworded = {index for index, pair in pairs if _is_reworded(*pair)}
        reviser, parts, cursor, lost = _Reviser(self, segments), list[str](), 0, False

        def keep(stop: int) -> None:
            parts.extend(self.written(piece, segments) for piece in self.pieces[cursor:stop])

        for extent in self.extents:
            content = self.pieces[extent.content.start : extent.content.stop]
            shown = [getattr(piece, "segment", None) for piece in content]
            shown += [index for _, index in extent.copies]
            if reworded.isdisjoint(shown) and reviser.labels.keys().isdisjoint(shown):
                continue
            text, has_words = reviser.cue(content)
            if len({letters(segments[index].text) for _, index in extent.copies}) > 1:
                span, text = extent.whole, reviser.copies(content[0], extent.copies)
            elif has_words or extent.blank is not None:
                span, text = extent.content, text if has_words else (extent.blank or "") + text
            else:
                span, text, lost = extent.whole, text, True
            keep(span.start)
            parts.append(text)
            cursor = span.stop
        keep(len(self.pieces))
        if lost:
            places = [place for place, part in enumerate(parts) if isinstance(part, Number)]
            for number, place in enumerate(places, 1):
                parts[place] = f"{number}\n"
        return "".join(parts).lstrip("\n") if lost else "".join(parts)


class _Reviser:
    """Writes the content of a file's cues with the text of `segments`."""

    def __init__(self, file: CueFile, segments: Sequence[Segment]) -> None:
        self._file, self._segments, self._dialect = file, segments, file.dialect
        self._rows: dict[int, list[_Row]] = {}
        # A label that goes with its emptied cue passes to the cue that finishes the turn.
        self.labels: dict[int, str] = {}
        label, speaker = "", None
        for index, (old, new) in enumerate(zip(file.segments, segments, strict=True)):
            if old.labelled or (old.speaker != speaker and not old.sign):
                label, speaker = label_of(old), old.speaker
            if new.text.strip() and not old.sign:
                if label and not old.labelled:
                    self.labels[index] = self._dialect.escape(label)
                label = ""

    def _rows_of(self, index: int) -> list[_Row]:
        if index not in self._rows:
            self._rows[index] = _rows(self._file.segments[index], self._segments[index])
        return self._rows[index]

    def _whole(self, cells: Sequence[tuple[str, str]], index: int) -> Iterator[Spot]:
        """Yields the cells of all the lines of a segment, with its new text."""
        rows = iter(self._rows_of(index))
        for _, group in groupby(cells, lambda cell: cell[1] == "\n"):
            line = list(group)
            if any(shown.strip() for _, shown in line):
                yield from _spots(line, next(rows), self._dialect)
            else:
                yield from (Spot(raw, False, shown) for raw, shown in line)

    def _line(self, slot: LineSlot) -> Iterator[Spot]:
        """Yields the cells of a line. If its speaker says nothing any more, their voice goes."""
        is_silent = not self._segments[slot.segment].text.strip()
        if not slot.row and slot.segment in self.labels:
            yield Spot(self.labels[slot.segment], is_label=True)
        for spot in _spots(slot.line.cells, self._rows_of(slot.segment)[slot.row], self._dialect):
            yield Spot("") if is_silent and _VOICE.match(spot.raw) else spot

    def cue(self, content: Sequence[Any]) -> tuple[str, bool]:
        """Returns a cue's new content, and whether it has words. If not, only comments are left."""
        spots: list[Spot] = []
        owner, owners = None, []  # The segment of the next slot, for each piece from the last.
        for piece in reversed(content):
            owners.append(owner := getattr(piece, "segment", owner))
        for piece, index in zip(content, reversed(owners), strict=True):
            if isinstance(piece, LineSlot):
                spots += self._line(piece)
            elif isinstance(piece, Break):
                spots.append(Spot(piece, was="\n"))
            elif isinstance(piece, Gap):
                said = (s for s in reversed(spots) if s.has_text or s.was == "\n")
                if next(said, Spot("")).has_text and self._segments[index or 0].text.strip():
                    spots.append(Spot(piece, was=" "))
            elif not isinstance(piece, str):
                spots += self._whole(piece.cells, piece.segment)
            else:
                is_label = isinstance(piece, Label)
                goes = is_label and (index is None or not self._segments[index].text.strip())
                for raw, shown in Line(piece, self._dialect).cells:
                    is_name = is_label and bool(shown) and not goes
                    spots.append(
                        Spot("", was=shown) if goes and shown else Spot(raw, is_label=is_name)
                    )
        if not any(spot.has_text for spot in spots):
            return "".join(spot.raw for spot in spots if spot.raw.startswith("<!--")), False
        return tidied(spots, last_time_ends_cue=self._dialect is not VTT), True

    def copies(self, slot: Any, copies: Sequence[tuple[str, int]]) -> str:
        """Returns a line for each showing of a chorus, whose words now differ between them."""
        bare = [cell for cell in slot.cells if not STAMP.fullmatch(cell[0])]
        lines = []
        for head, index in copies:  # The times of its words are those of the first showing.
            spots = list(self._whole(slot.cells if index == slot.segment else bare, index))
            lines.append(head + tidied(spots, last_time_ends_cue=True))
        return "\n".join(lines)
