"""Reads and writes LRC lyrics. A line has only a start, and lasts until the next one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from onnxpipe.formats.base import SubtitleFormat
from onnxpipe.formats.sample import Sample
from onnxpipe.formats.scripts import space_between
from onnxpipe.formats.subtitles.assembly import (
    GUESSED,
    OUTSIDE,
    Cue,
    Frame,
    Piece,
    Problems,
    assemble,
)
from onnxpipe.formats.subtitles.cells import Cell, collapsed, scan, without_joiner
from onnxpipe.formats.transcripts.markup import JOINER, Dialect
from onnxpipe.formats.transcripts.parsed import ParsedFile, read_language
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_re

_CLOCK = r" ?(?:\d{1,3}:(?=\d+:\d+[.,]))?\d{1,6}:\d\d?(?:[.,:]\d{1,6})? ?"
_STAMP = rf"\[{_CLOCK}\]"
LRC = Dialect(
    lazy_re(rf"(?P<escaped>[<\[]{JOINER}|{JOINER}[MFDv])|(?P<hidden><{_CLOCK}>|{_STAMP})"),
    without_joiner,
    str.maketrans({"<": f"<{JOINER}", "[": f"[{JOINER}"}),
    ("", ""),
)
_IDLE_JOINER = lazy_re(rf"(?<=[<\[]){JOINER}(?!{_CLOCK}[>\]])")
_SINGER = r"([MFD]|v\d{1,4}):(?: |(?=<))"  # Male, female, duet, or a numbered voice.
_LINE = lazy_re(rf"((?:\s*{_STAMP})++)(?: ?{_SINGER})?")
_DAMAGED_STAMP = lazy_re(r"\s*(?:\[-?\d[^\]\s]*\]?|\[?[^\]\s]{0,24}\d\])?")
_NO_LYRIC = lazy_re(r"\s*+(?:(?:\[[^\[\]]*\]\s*)*+|\[[A-Za-z#]+:.*\]\s*+|#.*)")
_TAG = lazy_re(r"(?im)(?:^[ \t]*|(?<=\]))\[(offset|la|lang|language) ?:([^\[\]\n]*)\]")
_OFFSET = lazy_re(r"[+-]?\d{1,9}(?:\.\d+)?")
_KNOWN_TAG = lazy_re(r"(?i)\s*\[(?:ti|ar|al|au|by|re|ve|id|offset|length|tool):.*\]\s*")
_SURE_LINE = lazy_re(r"\s*\[\d+:\d\d\.\d{2,3}\]")


def _seconds(stamp: str, offset: float) -> float:
    """Returns the time of a stamp in brackets. A positive offset makes every line come sooner."""
    numbers = re.findall(r"\d+", stamp)
    *hours, minutes, seconds, fraction = numbers if len(numbers) > 2 else [*numbers, "0"]
    whole = sum(map(int, hours)) * 3600 + int(minutes) * 60 + int(seconds)
    return max(0.0, round(float(f"{whole}.{fraction}") - offset, 6))


def _join(lines: Sequence[str]) -> str:
    """Makes one line of a cue's lines, since LRC has no line breaks."""
    text = lines[0] + "".join(space_between(a, b) + b for a, b in pairwise(lines))
    return JOINER * bool(re.match(_SINGER, text)) + _IDLE_JOINER.sub("", text)


def _cue(start: float, cells: list[Cell], offset: float) -> Cue:
    """Returns a line's cue, with the words that enhanced LRC times. A last time ends the cue."""
    starts, texts = [start], [""]
    for cell in cells:
        if cell.shown:
            texts[-1] += cell.shown
        else:
            starts.append(_seconds(cell.raw, offset))
            texts.append("")
    if len(starts) == 1:
        return Cue(start, None, cells, _join)
    words = [(time, None, text) for time, text in zip(starts, texts, strict=True)]
    if texts[-1].strip():
        return Cue(start, None, collapsed(cells), _join, words=words)
    last = next(cell.raw for cell in reversed(cells) if not cell.shown)
    return Cue(start, starts[-1], collapsed(cells), lambda new: _join(new) + last, words=words)


def _repeated(cue: Cue, start: float, head: str) -> Cue:
    """Returns a cue that shows the same line at another time."""
    shift = start - (cue.start or 0.0)
    words = [(round(time + shift, 6), None, text) for time, _, text in cue.words]
    end = cue.end and round(cue.end + shift, 6)
    return replace(cue, start=start, end=end, words=words, is_repeat=True, head=head)


def read(text: str) -> ParsedFile:
    """Parses an LRC file. A line with several times gives a segment for each."""
    tags = {name.lower(): value.strip() for name, value in _TAG.findall(text)}
    given = tags.pop("offset", "")
    pieces: list[Piece] = []
    problems: Problems = []
    offset = float(given) / 1000 if _OFFSET.fullmatch(given) else 0.0
    if given and not _OFFSET.fullmatch(given):
        number = text.count("\n", 0, text.index(given)) + 1
        problems.append((number, "This offset is ignored. Give it as a number of milliseconds."))
    singer, has_begun = None, False
    for number, line in enumerate(text.split("\n"), 1):
        pieces.append("\n" * (number > 1))
        if found := _LINE.match(line):
            sung = found[0][len(found[1]) :]
            stamps = re.findall(_STAMP, found[1])
            (first, head), *others = sorted((_seconds(s, offset), s + sung) for s in stamps)
            cue = _cue(first, list(scan(line[found.end() :], LRC)), offset)
            singer, has_begun = found[2] or singer, True
            cue.speaker, cue.line_break = singer, "\n" + found[0]
            cue.frame, cue.head = Frame(1, stays=True), head
            pieces += [found[0], cue, *(_repeated(cue, *other) for other in others)]
        elif _NO_LYRIC.fullmatch(line):
            pieces.append(line)
        elif (damaged := _DAMAGED_STAMP.match(line)) and (damaged[0].strip() or has_begun):
            problems.append((number, GUESSED))
            cells = list(scan(line[damaged.end() :], LRC))
            pieces += [damaged[0], Cue(None, None, cells, _join, speaker=singer, frame=Frame(2))]
        else:
            problems.append((number, OUTSIDE))
            pieces.append(line)
    return assemble(pieces, LRC, problems, read_language(next(iter(tags.values()), None)))


def _stamp(seconds: float) -> str:
    minutes, hundredths = divmod(max(0, round(seconds * 100)), 6000)
    return f"[{minutes:02}:{hundredths // 100:02}.{hundredths % 100:02}]"


def write(cues: Sequence[tuple[Segment, list[str]]]) -> str:
    """Returns an LRC file of cues. An empty line ends each one that a pause follows."""
    parts = []
    for (segment, lines), after in zip(cues, [*cues[1:], None], strict=False):
        start, end = segment.span
        parts.append(f"{_stamp(start)}{_join(lines)}\n")
        if after is None or round(end, 2) < round(after[0].span[0], 2):
            parts.append(f"{_stamp(end)}\n")
    return "".join(parts)


def _recognises(sample: Sample) -> bool:
    """Recognises lyrics by their name or tags, or else by times with a fraction on most lines.

    Notes and chat logs have times in brackets too, but those have no fraction after the seconds.
    """
    lyrics = [line for line in sample.lines if _LINE.match(line) or not _NO_LYRIC.fullmatch(line)]
    if sample.suffix == ".lrc" or any(map(_KNOWN_TAG.fullmatch, sample.lines[:3])):
        return any(map(_LINE.match, lyrics))
    timed = sum(bool(_SURE_LINE.match(line)) for line in lyrics)
    return timed >= 2 and 3 * timed >= 2 * len(lyrics)


FORMAT = SubtitleFormat(
    name="lrc",
    title="LRC lyrics",
    extensions=(".lrc",),
    recognises=_recognises,
    read=read,
    dialect=LRC,
    write_cues=write,
)
