"""Reads and writes WebVTT.

The reader follows the W3C's parser, except that it keeps the text which that parser throws away.
"""

from collections.abc import Sequence

from onnxpipe.formats.base import SubtitleFormat
from onnxpipe.formats.sample import Sample
from onnxpipe.formats.subtitles import cues, srt
from onnxpipe.formats.subtitles.cues import PAIR, PRECISE_TIME, Cue
from onnxpipe.formats.subtitles.revising import CueFile
from onnxpipe.formats.transcripts.markup import VTT
from onnxpipe.formats.transcripts.parsed import ParsedFile, read_language
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_re

_SRT_ONLY = lazy_re(r"\d,\d+\s*-+>|\d X1:")
_NOT_A_CUE = lazy_re(r"(?:NOTE|STYLE|REGION)(?:\s|$)|WEBVTT")
# Before the first cue, these are a header's fields or the rest of a style sheet.
_METADATA = lazy_re(r"[\w-]+[:=]|.*(?:::cue|[{};]\s*$)|\s*(?:/\*|##)")
_IDENTIFIER = lazy_re(r"\s*(?:\d+|[\da-fA-F]{8}-[\da-fA-F-]{27}\S*)\s*")
_DAMAGED = lazy_re(r"\s*\d+:\d\d[\d:]*[.,]\d+(?:\W*$|\W+\d+:\d)")
_SOME_TIME = lazy_re(r"\d:\d")
_LANGUAGE = lazy_re(r"(?im)^(?:NOTE )?Language:(.*)")  # As YouTube and Teams write it.
_AFTER_A_NOTE = "This text has no times, so it was kept as a part of the comment above it."


def _recognises(sample: Sample) -> bool:
    """Recognises the signature, or cues without it in a file that is named .vtt."""
    if sample.head.startswith("WEBVTT"):
        return True
    return sample.suffix == ".vtt" and srt.has_cues(sample) and not _SRT_ONLY.search(sample.head)


def _marks(lines: list[str]) -> list[int]:
    """Returns the indices of the lines of times.

    Whole times open a cue wherever they stand. Damaged ones do so only as a block's first or
    second line, since elsewhere they are the text of a cue or a comment.
    """
    marks: list[int] = []
    row, is_taken = 0, False  # The line's place in its block, and whether that is known to be one.
    for place, line in enumerate(lines):
        if not line.strip():
            is_text = bool(line and marks and marks[-1] == place - 1)
            row, is_taken = 0, is_text
            continue
        is_taken = is_taken or (not row and bool(_NOT_A_CUE.match(line)))
        pair = PAIR.match(line)
        is_whole = pair and "-->" in line and all(map(PRECISE_TIME.search, pair.groups()[:2]))
        looks_timed = pair or ("-->" in line and _SOME_TIME.search(line)) or _DAMAGED.match(line)
        is_identifier = not pair and not row and PAIR.match("".join(lines[place + 1 : place + 2]))
        if is_whole or (looks_timed and row < 2 and not is_taken and not is_identifier):
            marks.append(place)
            is_taken = True
        row += 1
    return marks


def _take_identifier(lines: list[str], first: bool, numbered: bool) -> str:
    """Removes a cue's identifier from the lines before its times, and returns it.

    An empty line comes before an identifier, though a file of numbered cues may do without.
    """
    if not lines:
        return ""
    if not lines[-1].strip():  # A double-spaced file has an empty line under its numbers too.
        alone = not "".join(lines[-3:-2]).strip()
        return cues.take_number(lines, first) if alone and numbered else ""
    alone = not lines[-2].strip() if lines[1:] else first
    if (alone and not lines[-1].startswith("WEBVTT")) or (lines[1:] and "-->" in lines[-1]):
        return lines.pop()
    return cues.take_number(lines, first) if numbered else ""


def read(text: str) -> ParsedFile:
    """Parses a WebVTT file."""
    lines = text.replace("\0", "\ufffd").split("\n")
    marks = _marks(lines)
    bodies, parsed = cues.between(lines, marks), CueFile(dialect=VTT)
    names = [""]
    for index, body in enumerate(bodies[:-1]):
        names.append(_take_identifier(body, not index, not index or names[-1].strip().isdigit()))
    header = Cue(0)
    found = [header]
    for name, place, body in zip(names, [-1, *marks], bodies, strict=True):
        if place >= 0:
            found.append(Cue(place + 1, name, lines[place]))
        for number, block in cues.blocks(body, place + 2):
            cue, is_text = found[-1], place >= 0 and number == place + 2
            if is_text:
                cue.lines = block
            elif _NOT_A_CUE.match(block[0].lstrip()) or (place < 0 and _METADATA.match(block[0])):
                cue.notes.append("\n".join(block))
            elif _IDENTIFIER.fullmatch(block[0]) and block[1:]:
                found.append(Cue(number + 1, block[0], lines=block[1:]))
            elif cue.notes and not cue.notes[-1].lstrip().startswith("WEBVTT"):
                cue.notes.append("\n".join(block))
                parsed.problems += [] if _METADATA.match(block[0]) else [(number, _AFTER_A_NOTE)]
            elif cue is header or cue.notes:
                found.append(Cue(number, lines=block))
            else:
                cues.add_text(cue, number, block, parsed.problems)
    head = "\n\n".join(header.notes).strip()
    parsed.pieces.append(f"{head}\n\n" if head.startswith("WEBVTT") else f"WEBVTT\n\n{head}")
    if head and not head.startswith("WEBVTT"):
        parsed.pieces.append("\n\n")
    fields = [block for i, block in enumerate(header.notes) if not i or "\n" not in block]
    if stated := _LANGUAGE.search("\n".join(fields)):
        parsed.language = read_language(stated[1])
    return cues.fill(parsed, found[1:])


def write(entries: Sequence[tuple[Segment, list[str]]]) -> str:
    """Returns a WebVTT file of cues. A speaker who has no label becomes a voice tag."""
    parts = ["WEBVTT\n\n"]
    for segment, lines in entries:
        name = "" if segment.labelled else " ".join((segment.speaker or "").split())
        voice = f"<v {VTT.escape(name)}>" if name else ""
        parts.append(f"{cues.times_line(segment, VTT)}\n{voice}" + "\n".join([*lines, "\n"]))
    return "".join(parts)


FORMAT = SubtitleFormat(
    name="vtt",
    title="WebVTT",
    extensions=(".vtt",),
    aliases=("webvtt",),
    recognises=_recognises,
    read=read,
    dialect=VTT,
    write_cues=write,
)
