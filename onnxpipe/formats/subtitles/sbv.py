"""Reads and writes SubViewer 2, and SBV, which is YouTube's variant of it without the header."""

from collections.abc import Sequence
from functools import partial

from onnxpipe.errors import InputError
from onnxpipe.formats.base import SubtitleFormat
from onnxpipe.formats.sample import Sample
from onnxpipe.formats.subtitles.assembly import (
    BACKWARDS,
    GUESSED,
    OUTSIDE,
    Cue,
    Frame,
    Piece,
    Problems,
    assemble,
)
from onnxpipe.formats.subtitles.cells import (
    HTML_STYLE,
    scan,
    with_html_styles,
    without_joiner,
)
from onnxpipe.formats.transcripts.clock import read_time, write_time
from onnxpipe.formats.transcripts.markup import JOINER, Dialect
from onnxpipe.formats.transcripts.parsed import ParsedFile
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_re

SBV = Dialect(
    lazy_re(rf"(?P<escaped>[<\[]{JOINER}|{JOINER}\d)|(?P<line_break>\n|\[(?i:br)\])|{HTML_STYLE}"),
    without_joiner,
    str.maketrans({"<": f"<{JOINER}", "[": f"[{JOINER}"}),
    ("", ""),
)
_IDLE_JOINER = lazy_re(rf"(?i)(?<=[<\[]){JOINER}(?!br\]|/?(?:[ibus]>|font))")
_TIME = r"(?:\d{1,7}:)?\d\d?:\d\d?(?:[.,:]\d{1,9})?"
_TIMES = lazy_re(rf"\s*({_TIME})\s*,\s*({_TIME})\s*")
_SURE_TIMES = lazy_re(r"\s*\d+:\d\d:\d\d[.,]\d+\s*,\s*\d+:\d\d:\d\d[.,]\d+\s*")
# After a blank line, this much is taken for a line of times, so that a damaged one is reported.
_DAMAGED_TIMES = lazy_re(r"\s*+(?=(?:[^,]*+,\s*+)?\d++:\d++:)[^\s,]*+\s*+,\s*+\S*+\s*+")
_HEADER = "[INFORMATION]\n[TITLE]\n[AUTHOR]\n[SOURCE]\n[DELAY]0\n[END INFORMATION]\n[SUBTITLE]\n"


def _join(line_break: str, lines: Sequence[str]) -> str:
    """Joins a cue's lines, and keeps one that resembles a line of times from being read as that."""
    plain = [_IDLE_JOINER.sub("", line) for line in lines]
    return line_break.join(JOINER + line if _TIMES.fullmatch(line) else line for line in plain)


def _span(line: str, number: int, problems: Problems) -> tuple[float | None, float | None]:
    """Returns the start and the end in a line of times, as far as they can be read."""
    if not (found := _TIMES.fullmatch(line)):
        problems.append((number, GUESSED))
        try:
            return read_time(line.partition(",")[0]), None
        except InputError:
            return None, None
    start, end = read_time(found[1]), read_time(found[2])
    problems += [(number, BACKWARDS)] if end < start else []
    return start, end


def read(text: str, line_break: str = "\n") -> ParsedFile:
    """Parses an SBV or SubViewer 2 file. New lines in a cue will be parted by `line_break`."""
    lines, marks = text.split("\n"), []
    for place, line in enumerate(lines):
        begins_block = not place or not lines[place - 1].strip()
        is_loose = _TIMES.fullmatch(line) or _DAMAGED_TIMES.fullmatch(line)
        marks += [place] if _SURE_TIMES.fullmatch(line) or (begins_block and is_loose) else []
    header = lines[: marks[0]] if marks else lines
    pieces: list[Piece] = ["\n".join(header)]
    problems = [(n, OUTSIDE) for n, line in enumerate(header, 1) if line.strip()[:1] not in "["]
    for place, stop in zip(marks, [*marks[1:], len(lines)], strict=False):
        cells = with_html_styles(scan("\n".join(["", *lines[place + 1 : stop]]), SBV))
        span = _span(lines[place], place + 1, problems)
        cue = Cue(*span, cells, partial(_join, line_break), line_break, frame=Frame(1, blank="\n"))
        pieces += ["\n" * bool(place) + lines[place], cue]
    return assemble(pieces, SBV, problems)


def write_sbv(cues: Sequence[tuple[Segment, list[str]]]) -> str:
    """Returns an SBV file of cues. Each is a segment and its lines, already escaped."""
    parts = []
    for segment, lines in cues:
        times = ",".join(write_time(time, ".").removeprefix("0") for time in segment.span)
        parts += [times, "\n", _join("\n", lines), "\n\n"]
    return "".join(parts)


def write_subviewer(cues: Sequence[tuple[Segment, list[str]]]) -> str:
    """Returns a SubViewer 2 file of cues, given as for `write_sbv`."""
    parts = [_HEADER]
    for segment, lines in cues:
        times = ",".join(write_time(time, ".", 2) for time in segment.span)
        parts += [times, "\n", _join("[br]", lines), "\n\n"]
    return "".join(parts)


def _has_cues(sample: Sample) -> bool:
    """Tells whether a line of times stands near the top, above text and not in a table of times."""
    if sample.suffix == ".sbv":
        return any(map(_TIMES.fullmatch, sample.lines))
    marks = [bool(_SURE_TIMES.fullmatch(line)) for line in sample.lines]
    is_table = sample.suffix in (".csv", ".tsv")
    return any(marks[:3]) and not all(marks[marks.index(True) :]) and not is_table


def _is_subviewer(sample: Sample) -> bool:
    if sample.head.upper().startswith(("[INFORMATION]", "[SUBTITLE]")) or sample.suffix == ".sub":
        return any(map(_SURE_TIMES.fullmatch, sample.lines)) or sample.head == _HEADER
    return False


SUBVIEWER = SubtitleFormat(
    name="subviewer",
    title="SubViewer 2",
    extensions=(".sub",),
    recognises=_is_subviewer,
    read=partial(read, line_break="[br]"),
    dialect=SBV,
    write_cues=write_subviewer,
)
FORMAT = SubtitleFormat(
    name="sbv",
    title="YouTube's SBV",
    extensions=(".sbv",),
    recognises=_has_cues,
    read=read,
    dialect=SBV,
    write_cues=write_sbv,
)
