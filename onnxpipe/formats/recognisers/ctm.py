"""Reads and writes NIST's CTM, which has a word on each line.

The fields are the recording, channel, start, duration and word. Optional ones follow, of which the
first is the confidence.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from onnxpipe.errors import InputError
from onnxpipe.formats.base import TranscriptFormat
from onnxpipe.formats.sample import Sample
from onnxpipe.formats.transcripts.alignment import sources
from onnxpipe.formats.transcripts.parsed import ParsedFile, at_line, read_confidence
from onnxpipe.formats.transcripts.segments import Segment, Word, by_track
from onnxpipe.lazy import lazy_re

_DECIMAL = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_ROW = lazy_re(rf"\s*(\S+)\s+(\S+)\s+({_DECIMAL}|\*)\s+({_DECIMAL}|\*)\s+(\S+)")
_ROW_END = lazy_re(r"(?:\s+\S+){0,3}\s*")
_CONFIDENCE = lazy_re(rf"\s+({_DECIMAL})(?!\S)")
_EXTRA_WORD = lazy_re(r"\s+(?!(?i:nan?|inf|lex)\b)[^\W\d_]")  # It stands in the confidence's place.
# Tags follow a word after `;`, so a word's own semicolon is escaped.
_TOKEN = lazy_re(r"(?:\\;|[^;]|;$)*")
_OPTIONAL_FIELDS = 4
_SEGMENT_PAUSE, _SEGMENT_WORDS = 0.7, 60


class _Row(NamedTuple):
    """Holds a word, its place among the file's pieces, and where its line spells it."""

    word: Word
    place: int
    fields: re.Match[str]
    written: str

    def line(self, word: Word) -> str:
        """Returns the row's line for another word. Fields that are the same keep their spelling."""
        old, fields, line = self.word, self.fields, self.fields.string
        start = fields[3] if word.start == old.start else _seconds(word.start, fields[3])
        is_as_long = (word.start, word.end) == (old.start, old.end)
        duration = fields[4] if is_as_long else _seconds(word.end - word.start, fields[4])
        parts = [line[: fields.start(3)], start, line[fields.end(3) : fields.start(4)], duration]
        parts += [line[fields.end(4) : fields.start(5)]]
        parts += [self.written if word.text == old.text else _token(word.text)]
        return "".join([*parts, line[fields.start(5) + len(self.written) :], "\n"])


@dataclass
class _File(ParsedFile):
    """A CTM file, whose words are found by their tracks and times, however they are grouped."""

    tracks: dict[str, list[_Row]] = field(default_factory=dict)

    def render(self, segments: Sequence[Segment]) -> str:
        parts, indices = list(map(str, self.pieces)), by_track(segments)
        for track, rows in self.tracks.items():
            words = [word for i in indices.get(track, []) for word in segments[i].words]
            old, places = [row.word for row in rows], list(range(len(rows)))
            if [(w.start, w.end) for w in old] != [(w.start, w.end) for w in words]:
                places = sources(old, words)
            for row in rows:
                parts[row.place] = ""
            for word, place in zip(words, places, strict=True):
                parts[rows[place].place] += rows[place].line(word)
        return "".join(parts)

    def revised(self, segments: Sequence[Segment]) -> str:
        return self.render(segments)

    def adopt(self, segments: Sequence[Segment]) -> bool:
        self.segments = list(segments)
        return True


def _seconds(time: float, like: str) -> str:
    """Spells a time with as many decimals as the field had, or more if it needs them."""
    whole, _, fraction = f"{time:.6f}".partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(max(1, len(like.partition('.')[2])), '0')}"


def _token(text: str) -> str:
    """Spells a word as one field, with no space, even before a mark, and no bare semicolon."""
    return "_".join(re.sub(r"\s(?=[?!:;]+\Z)", "", text).split()).replace(";", r"\;")


def read(text: str) -> ParsedFile:
    """Parses CTM, and groups each track's words into segments at its pauses.

    Of a set of alternatives, the first is the transcript. The others stay in the file as they are.
    """
    parsed, other_reading = _File(), False
    for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
        with at_line(number):
            if not line.strip() or line.lstrip().startswith(";;"):
                parsed.pieces += [f"{line}\n"] if line.strip() else []
                continue
            if not (row := _ROW.match(line)):
                raise InputError("Write this as recording, channel, start, duration and word.")
            written = token[0] if (token := _TOKEN.match(row[5])) else ""
            other_reading = {"<ALT>": True, "<ALT_END>": False}.get(written.upper(), other_reading)
            if other_reading or written.upper() in ("", "@", "<ALT_BEGIN>", "<ALT_END>"):
                parsed.pieces.append(f"{line}\n")
                continue
            if "*" in (row[3], row[4]):
                raise InputError("This word has no times. Give it a start and a duration.")
            start, column = float(row[3]), _CONFIDENCE.match(line, row.end())
            extra = not column and _EXTRA_WORD.match(line, row.end())
            if extra or len(line[row.end() :].split()) > _OPTIONAL_FIELDS:
                parsed.problems.append((number, "A second word stands here, and was left alone."))
            end, confidence = round(start + float(row[4]), 6), column and float(column[1])
            word = Word(start, end, written.replace(r"\;", ";"), read_confidence(confidence))
        entry = _Row(word, len(parsed.pieces), row, written)
        parsed.tracks.setdefault(f"{row[1]} {row[2]}", []).append(entry)
        parsed.pieces.append(f"{line}\n")

    for track, entries in parsed.tracks.items():
        groups: list[list[Word]] = []
        entries.sort(key=lambda entry: entry.word.start)
        for word, *_ in entries:
            last = groups[-1] if groups else []
            if len(last) in (0, _SEGMENT_WORDS) or word.start - last[-1].end >= _SEGMENT_PAUSE:
                groups.append([])
            groups[-1].append(word)
        for words in groups:
            end = max(word.end for word in words)
            parsed.segments.append(Segment(words[0].start, end, words=words, track=track))
    return parsed


def write(segments: Sequence[Segment]) -> str:
    """Returns the segments' words as CTM."""
    if any(segment.text.strip() and not segment.words for segment in segments):
        raise InputError("CTM needs a time for each word, and some have none. Use another format.")
    rows = []
    for segment in segments:
        recording, channel, *_ = [*((segment.track or "").split() or ["recording"]), "A"]
        for word in (word for word in segment.words if word.text.strip()):
            times = f"{word.start:.3f} {word.end - word.start:.3f}"
            rows.append(f"{recording} {channel} {times} {_token(word.text)}\n")
    return "".join(rows)


def _recognises(sample: Sample) -> bool:
    """Tells whether lines are CTM. Less evidence will do if the file is named .ctm.

    Prose can have two numbers in the right place, but not with decimals, line after line.
    """
    rows = [_ROW.match(line) for line in sample.lines if not line.lstrip().startswith(";;")]
    fits = [row for row in rows if row and _ROW_END.fullmatch(row.string, row.end())]
    if sample.suffix == ".ctm":
        return bool(fits or not rows)
    return 2 * sum("." in row[3] for row in fits) > len(rows)


FORMAT = TranscriptFormat(
    name="ctm",
    title="NIST CTM",
    extensions=(".ctm",),
    recognises=_recognises,
    read=read,
    write=write,
)
