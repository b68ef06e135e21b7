"""Holds what SRT and WebVTT share. In both, a cue is a line of times above lines of text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from onnxpipe.formats.subtitles import signs
from onnxpipe.formats.subtitles.repair import Times, repaired_spans
from onnxpipe.formats.subtitles.revising import Break, CueFile, Extent, Gap, Label, Number
from onnxpipe.formats.subtitles.rolling import carried_lines
from onnxpipe.formats.subtitles.speakers import Part, Speakers
from onnxpipe.formats.transcripts.clock import read_time, write_time
from onnxpipe.formats.transcripts.markup import VTT, Dialect, Line
from onnxpipe.formats.transcripts.parsed import LineSlot, ParsedFile
from onnxpipe.formats.transcripts.segments import Segment, Word
from onnxpipe.lazy import lazy_re

_TIME = r"(?:\d{1,7}:)?\d\d?:\d\d?(?:[.,:]\d{1,9})?"
# Matches two readable times and an arrow. The third group is whatever follows them.
PAIR = lazy_re(rf"\s*({_TIME})\s*(?:-{{1,3}}|[–—]|- -|-- )>\s*({_TIME})(?![\d:]|[.,]\d)(.*)")
SETTINGS = lazy_re(r"(?:\s+[^\W\d]\w*:\S+)*\s*")
NUMBER = lazy_re(r"\s*\d+\s*")
PRECISE_TIME = lazy_re(r"\d:\d\d?[.,]\d|\d:\d\d:\d\d:\d{3}")
_OPENING_TIME = lazy_re(rf"\s*({_TIME})(?=\s|-|$)")
_CLOSING_TIME = lazy_re(rf"(?<=[\s>])({_TIME})(?=\s|$)")
_VTT_TIME = lazy_re(r"(?:\d{2,}:)?[0-5]\d:[0-5]\d\.\d{3}")
_UNPADDED = lazy_re(r"\s*\d:\d:\d\d?\.\d")
_WORD_TIME = lazy_re(r"<((?:\d{1,7}:)?\d\d:\d\d\.\d{3})>")
_JOINED = "An empty line stands above this text, and no times. It was added to the cue before."


@dataclass
class Cue:
    """Holds a cue as the file has it.

    Attributes:
        number: The number of the line where its times stand, or should.
        name: Its number or identifier.
        timing: Its line of times, which may be damaged, or "" if it has none.
        lines: Its text.
        notes: The blocks between it and the next cue.
    """

    number: int
    name: str = ""
    timing: str = ""
    lines: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def between(lines: list[str], marks: list[int]) -> list[list[str]]:
    """Returns the lines before, between and after those at the indices `marks`."""
    return [lines[a + 1 : b] for a, b in zip([-1, *marks], [*marks, len(lines)], strict=True)]


def blocks(lines: list[str], number: int) -> list[tuple[int, list[str]]]:
    """Splits lines at the empty ones, and gives each block the number of its first line."""
    found: list[tuple[int, list[str]]] = []
    for place, line in enumerate(lines):
        if line and not (place and lines[place - 1]):
            found.append((number + place, []))
        if line:
            found[-1][1].append(line)
    return [(at, block) for at, block in found if "".join(block).strip()]


def take_number(lines: list[str], first: bool) -> str:
    """Removes a cue's number from the end of the lines before its times, and returns it."""
    filled = [place for place, line in enumerate(lines) if line.strip()]
    if not filled or not NUMBER.fullmatch(lines[last := filled[-1]]):
        return ""
    alone = not lines[last - 1].strip() if last else first
    # A number that is a cue's only text stands right under its times.
    named = (last == len(lines) - 1 and last) or (alone and (first or len(filled) > 1))
    return lines.pop(last).strip() if named else ""


def add_text(cue: Cue, number: int, block: list[str], problems: list[tuple[int, str]]) -> None:
    """Adds a block to a cue's text. A second one is a fault, unless the file is double-spaced."""
    if cue.lines and (len(block) > 1 or number == cue.number + len(cue.lines) + 2):
        problems.append((number, _JOINED))
    cue.lines += block


def _counts_milliseconds(cues: Sequence[Cue]) -> bool:
    """Tells whether `0:0:3.70` is 3 s and 70 ms, as in Teams' older files, which pad no number.

    Their times are whole hundredths, so every fraction ends with a zero.
    """
    pairs = filter(None, (PAIR.match(cue.timing) for cue in cues))
    fractions = [time.partition(".")[2] for pair in pairs for time in pair.groups()[:2]]
    return all(f.endswith("0") for f in fractions) and any(len(f) == 3 for f in fractions)


def _read_times(cue: Cue, dialect: Dialect, milliseconds: bool) -> Times:
    """Returns a cue's readable times, and respells any in its line that players would reject."""
    if not (pair := PAIR.match(cue.timing)):
        opening = _OPENING_TIME.match(cue.timing)
        closing = _CLOSING_TIME.search(cue.timing, opening.end() if opening else 0)
        start, end = (read_time(found[1]) if found else None for found in (opening, closing))
        problem = "This line of times is damaged" if cue.timing else "This text has no times"
        return Times(cue.number, start, end, problem)
    given = [pair[1], pair[2]]
    if milliseconds:
        given = [re.sub(r"(?<=\.)\d+", lambda digits: digits[0].zfill(3), time) for time in given]
    spelled = [
        time if dialect is VTT and _VTT_TIME.fullmatch(time) else _spelled(read_time(time), dialect)
        for time in given
    ]
    rest = pair[3].rstrip()
    # Words after the times are text whose line break was lost. WebVTT ignores unknown settings.
    has_words = any(map(str.isalnum, rest)) and not SETTINGS.fullmatch(rest)
    if has_words and not (dialect is VTT and cue.lines):
        cue.lines, rest = [rest.strip(), *cue.lines], ""
    cue.timing = " --> ".join(spelled) + rest
    return Times(cue.number, read_time(given[0]), read_time(given[1]))


def _spelled(time: float, dialect: Dialect) -> str:
    return write_time(time, "." if dialect is VTT else ",")


def times_line(segment: Segment, dialect: Dialect) -> str:
    """Returns the line of times for a new cue."""
    return " --> ".join(_spelled(time, dialect) for time in segment.span)


def _words(lines: list[Line], start: float, end: float) -> list[Word]:
    """Returns the words that WebVTT's inline timestamps mark off."""
    parts = _WORD_TIME.split(" ".join(line.raw for line in lines))
    times = [start]
    for written in parts[1::2]:
        times.append(min(max(read_time(written), times[-1]), end))
    words = map(Word, times, [*times[1:], end], (Line(part, VTT).text for part in parts[::2]))
    return [word for word in words if word.text] if len(parts) > 1 else []


def _add_segments(
    parsed: ParsedFile, parts: list[Part], span: tuple[float, float], sign: bool
) -> list[tuple[int, int]]:
    """Adds a segment for each speaker in a cue. Returns the segment and row of each shown part."""
    turns: list[tuple[Part | None, list[Line]]] = [(None, [])]
    for part in parts:
        opening = turns[-1][0]
        if part.speaker and (part.line.label or not opening or part.speaker != opening.speaker):
            turns.append((part, []))
        if part.line.text:
            turns[-1][1].append(part.line)
    places = []
    for opening, lines in turns:
        if lines:
            places += [(len(parsed.segments), row) for row in range(len(lines))]
            words = _words(lines, *span) if lines[0].dialect is VTT else []
            text, speaker = "\n".join(line.text for line in lines), opening and opening.speaker
            labelled = bool(opening and opening.line.label)
            parsed.segments.append(
                Segment(*span, text, words, speaker, labelled=labelled, sign=sign)
            )
            parsed.lines.append(lines)
    return places


def fill(parsed: CueFile, cues: list[Cue]) -> ParsedFile:
    """Adds the cues' segments and pieces to `parsed`, and returns it."""
    dialect = parsed.dialect
    old_teams = any(_UNPADDED.match(cue.timing) for cue in cues)
    milliseconds = old_teams and _counts_milliseconds(cues)
    given = [cue.timing for cue in cues]
    times = [_read_times(cue, dialect, milliseconds) for cue in cues]
    spans = repaired_spans(times, parsed.problems)
    lines = [[Line(raw, dialect) for raw in cue.lines] for cue in cues]
    shown = [[line for line in cue_lines if line.text] for cue_lines in lines]
    counts = carried_lines(shown, spans)
    speakers = Speakers(shown, names_stand_alone=old_teams)
    # Text above the first cue is a title, and no part of the speech.
    titles = [not (place or cue.name or cue.timing) for place, cue in enumerate(cues)]
    are_signs = signs.among(["".join(cue.lines) for cue in cues], spans, titles)
    showing: list[list[tuple[int, int]]] = []  # The segment and row of each part of each line.
    for index, (cue, carried) in enumerate(zip(cues, counts, strict=True)):
        rows = speakers.split(lines[index])
        filled = [place for place, line in enumerate(lines[index]) if line.text]
        fresh = rows[filled[carried - 1] + 1 :] if carried else rows
        parts = [part for row in fresh for part in row]
        places = iter(_add_segments(parsed, parts, spans[index], are_signs[index]))
        showing = showing[len(showing) - carried :]
        showing += [[next(places) for part in rows[i] if part.line.text] for i in filled[carried:]]
        # Only the spelling of its times shows that a file has names on lines of their own.
        timing = given[index] if speakers.name_lines else cue.timing
        start, name = len(parsed.pieces), (str if dialect is VTT else Number)(f"{cue.name}\n")
        parsed.pieces += [line for line in (name, f"{timing}\n") if line != "\n"]
        first = len(parsed.pieces)
        remaining = iter(showing)
        for row, line in zip(rows, lines[index], strict=True):
            _add_line(parsed, row, next(remaining) if line.text else [])
        stop = len(parsed.pieces)
        parsed.extents.append(Extent(range(start, stop + 1), range(first, stop - 1)))
        parsed.pieces += ["\n", *(f"{note}\n\n" for note in cue.notes)]
    parsed.segments = speakers.carried_on(parsed.segments)
    return parsed


def _add_line(parsed: ParsedFile, row: list[Part], places: list[tuple[int, int]]) -> None:
    """Adds one line of a cue to the file's pieces, with a slot for each part that has text."""
    remaining = iter(places)
    for part in row:
        place = next(remaining, None) if part.line.text else None
        parsed.pieces += filter(None, [Gap(part.gap), Label(part.line.label)])
        parsed.pieces.append(LineSlot(part.line, *place) if place else part.line.raw)
    parsed.pieces.append(Break("\n"))
