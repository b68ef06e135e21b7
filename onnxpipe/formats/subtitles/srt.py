"""Reads and writes SubRip (SRT).

It has no specification and no escapes, so a line's place decides whether it is times or text.
"""

from collections.abc import Sequence
from itertools import pairwise

from onnxpipe.formats.base import SubtitleFormat
from onnxpipe.formats.sample import Sample
from onnxpipe.formats.subtitles import cues
from onnxpipe.formats.subtitles.cues import NUMBER, PAIR, PRECISE_TIME, SETTINGS, Cue
from onnxpipe.formats.subtitles.revising import CueFile
from onnxpipe.formats.transcripts.markup import JOINER, SRT
from onnxpipe.formats.transcripts.parsed import ParsedFile
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_re

_DAMAGED = lazy_re(r"\s*(?:\d+:\d+:\d|\S{1,30}\s*-{1,3}>\s*\d+:\d|\d+:\S{1,30}\s*-{1,3}>)")
_TOP_LINES, _TITLE_LINES = 4, 10


def _is_pair(line: str, *, precise: bool) -> bool:
    """Tells whether a line holds two times and no words. Precise times have a fraction."""
    pair = PAIR.match(line)
    return bool(pair and SETTINGS.fullmatch(pair[3]) and (not precise or PRECISE_TIME.search(line)))


def has_cues(sample: Sample) -> bool:
    """Tells whether a cue stands near the top. Less will do if the file's name says so."""
    lines, is_named = sample.lines, sample.suffix in (".srt", ".vtt")
    pairs = [place for place, line in enumerate(lines) if PAIR.match(line)]
    precise = [place for place in pairs if _is_pair(lines[place], precise=True)]
    numbered = [
        place
        for place, (above, line) in enumerate(pairwise(lines), 1)
        if NUMBER.fullmatch(above) and _DAMAGED.match(line)
    ]
    if is_named:
        return bool(numbered) or any(
            _is_pair(lines[place], precise=False) or PRECISE_TIME.search(lines[place])
            for place in pairs
        )
    sure = [place for place in numbered if _is_pair(lines[place], precise=False)]
    if precise and precise[0] < _TOP_LINES - 1:
        return True
    if sure and sure[0] == 1 and "-->" in lines[1] and lines[1].count(":") > 2:
        return True
    # A title or a damaged cue may come first, but a document that quotes cues is no subtitle.
    sure = [place for place in sure if place in precise]
    is_quoted = sample.suffix in (".md", ".html") or "```" in sample.head or sample.root_tag
    reach = _TITLE_LINES if len(sure) > 1 else _TOP_LINES
    return bool(sure) and sure[0] < reach and not is_quoted


def _marks(lines: list[str]) -> list[int]:
    """Returns the indices of the lines of times, damaged ones too."""
    marks: list[int] = []
    any_precise = any(_is_pair(line, precise=True) for line in lines)
    above = -1  # The last line that isn't empty.
    for place, line in enumerate(lines):
        if not line:
            continue
        last = marks[-1] if marks else -2
        opens = not place or not lines[place - 1]
        numbered = above > max(last, -1) and above != last + 1 and NUMBER.fullmatch(lines[above])
        under_number = numbered and (not above or not lines[above - 1])
        if _is_pair(line, precise=True):
            is_times = last != place - 1
        elif _is_pair(line, precise=False):
            is_times = bool(under_number or (not any_precise and (opens or numbered)))
        else:
            has_a_time = "->" in line and PRECISE_TIME.search(line) and (opens or numbered)
            is_times = bool(_DAMAGED.match(line) and (under_number or has_a_time))
        if is_times:
            marks.append(place)
        above = place
    return marks


def read(text: str) -> ParsedFile:
    """Parses an SRT file."""
    lines = [line if line.strip() else "" for line in text.split("\n")]
    marks = _marks(lines)
    bodies, parsed, found = cues.between(lines, marks), CueFile(dialect=SRT), list[Cue]()
    names = [cues.take_number(body, first=not i) for i, body in enumerate(bodies[:-1])]
    for name, place, body in zip(["", *names], [-1, *marks], bodies, strict=True):
        if place >= 0:
            found.append(Cue(place + 1, name, lines[place]))
        for number, block in cues.blocks(body, place + 2):
            if NUMBER.fullmatch(block[0]) and block[1:] and (not found or number > place + 2):
                found.append(Cue(number + 1, block[0].strip(), lines=block[1:]))
            elif not found:
                found.append(Cue(number, lines=block))
            elif place < 0:
                found[-1].lines += block
            else:
                cues.add_text(found[-1], number, block, parsed.problems)
    if not all(names):
        for number, cue in enumerate((cue for cue in found if cue.name or cue.timing), 1):
            cue.name = str(number)
    return cues.fill(parsed, found)


def write(entries: Sequence[tuple[Segment, list[str]]]) -> str:
    """Returns an SRT file of cues. Each is a segment and its lines, already in SRT's markup."""
    parts = []
    for number, (segment, lines) in enumerate(entries, 1):
        # A word joiner in its arrow keeps text that quotes a cue's times from opening a cue.
        safe = (
            line.replace(">", f"{JOINER}>", 1) if _is_pair(line, precise=True) else line
            for line in lines
        )
        parts.append("\n".join([str(number), cues.times_line(segment, SRT), *safe, "\n"]))
    return "".join(parts)


FORMAT = SubtitleFormat(
    name="srt",
    title="SubRip",
    extensions=(".srt",),
    recognises=has_cues,
    read=read,
    dialect=SRT,
    write_cues=write,
)
