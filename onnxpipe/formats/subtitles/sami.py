"""Reads and writes SAMI, which is loose HTML. A caption lasts until the next one of its class."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from onnxpipe.formats.base import SubtitleFormat
from onnxpipe.formats.sample import Sample
from onnxpipe.formats.subtitles.assembly import (
    BACKWARDS,
    GUESSED,
    OUTSIDE,
    Cue,
    Frame,
    LanguageTag,
    Piece,
    Problems,
    assemble,
)
from onnxpipe.formats.subtitles.cells import (
    Cell,
    balanced,
    collapsed,
    flowed,
    scan,
    with_html_styles,
)
from onnxpipe.formats.transcripts.markup import Dialect
from onnxpipe.formats.transcripts.parsed import ParsedFile, read_language
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_re

_INLINE = "a|[ibus]|big|center|div|em|font|img|rb|small|span|strike|strong|su[bp]|table|t[dr]|tt"
# The search for a comment's end stops at the next comment, so that unclosed ones cost little.
_COMMENT = r"<!--(?:(?!<!--).)*?-->"
SAMI = Dialect(
    lazy_re(
        r"(?is)(?P<escaped>&#?\w{1,10};|&nbsp)|(?P<line_break></?br\s*/?>)"
        rf"|(?P<hidden>{_COMMENT}|</?ruby>|<r[pt]>[^<]*(?:</r[pt]>)?|</r[pt]>)"
        rf"|</?(?:{_INLINE})(?:\s+[\w-]+\s*=[^<>]*|\s*)>"
    ),
    lambda spelling: "\xa0" if "nbsp" in spelling.lower() else html.unescape(spelling),
    str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"}),
    ("<{}>", "</{}>"),
    "<br>",
)
# A tag that lacks its `>` ends with its last attribute.
_BLOCK = lazy_re(
    rf"(?is){_COMMENT}|<(/?(?:sync|p|body|sami))(?:(?:\s[^<>]*+)?>|(?:\s++\w++=[^\s<>]*+)++)"
)
_ATTRIBUTE = lazy_re(r"""\b(\w+)\s*=\s*["']?\s*([^\s"'>]*)""")
_MILLISECONDS = lazy_re(r"(?i)(-?\d{1,12}(?:\.\d+)?)(?:ms)?")
_LANGUAGE = lazy_re(r"(?i)\.([\w-]++)\s*+\{[^{}]*?\blang\s*:\s*([a-z-]+)")
_HEADER = """<SAMI>
<HEAD>
<STYLE TYPE="text/css">
<!--
P { font-family: Arial; color: white; background-color: black; text-align: center; }
.CC { Name: Captions; SAMIType: CC; }
-->
</STYLE>
</HEAD>
<BODY>
"""


def _blocks(text: str) -> Iterator[tuple[str, re.Match[str], str, int]]:
    """Yields each structural tag's name and match, the content after it, and its line's number."""
    tags = [found for found in _BLOCK.finditer(text) if found[1]]
    number, cursor = 1, 0
    for tag, after in zip(tags, [*tags[1:], None], strict=False):
        number, cursor = number + text.count("\n", cursor, tag.start()), tag.start()
        yield tag[1].lower(), tag, text[tag.end() : after.start() if after else None], number


def _seconds(value: str | None) -> float | None:
    found = _MILLISECONDS.fullmatch(value or "")
    return max(0.0, float(found[1]) / 1000) if found else None


def _cells(content: str) -> list[Cell]:
    return collapsed(flowed(with_html_styles(scan(content, SAMI))))


def _join(lines: Sequence[str]) -> str:
    return balanced("<br>".join(lines))


def _body(text: str, problems: Problems) -> Iterator[Piece]:
    """Yields the file from its first `SYNC`. Each cue's track is its class, in capitals."""
    start = end = track = None
    speakers: dict[str | None, str | None] = {}
    blocks = list(_blocks(text))
    for (name, tag, content, number), after in zip(blocks, [*blocks[1:], ("",)], strict=False):
        attributes = {key.lower(): value for key, value in _ATTRIBUTE.findall(tag[0])}
        if name == "sync":
            start, end = _seconds(attributes.get("start")), _seconds(attributes.get("end"))
            track = None
            problems += [(number, GUESSED)] if start is None else []
            problems += [(number, BACKWARDS)] if start and end and end < start else []
        track = attributes.get("class", "").upper() or track
        cue = Cue(start, end, _cells(content), _join, speaker=speakers.get(track), track=track)
        if attributes.get("id", "").lower() == "source":  # It names who speaks from here on.
            label = " ".join("".join(cell.shown for cell in cue.cells).split())
            speakers[track] = label.removesuffix(":").strip() or None
            yield tag[0] + content
        elif name == "/sami" and cue.has_text:
            problems.append((number, OUTSIDE))
            yield tag[0] + content
        elif cue.has_text or name == "p" or (name == "sync" and after[0] != "p"):
            blank = "&nbsp;" + content[len(content.rstrip()) :]
            yield from (tag[0], replace(cue, frame=Frame(stays=True, blank=blank)))
        else:
            yield tag[0] + content


def read(text: str) -> ParsedFile:
    """Parses a SAMI file. If it has several classes, which are its languages, each is a track."""
    first = next((tag for name, tag, _, _ in _blocks(text) if name == "sync"), None)
    head = text[: first.start()] if first else text
    problems: Problems = []
    body = list(_body(text[len(head) :], problems))
    problems = [(number + head.count("\n"), problem) for number, problem in problems]
    for name, _, content, number in _blocks(head):
        if name in ("body", "p") and Cue(None, None, _cells(content)).has_text:
            problems.append((number, OUTSIDE))
    cues = [piece for piece in body if isinstance(piece, Cue)]
    tracks = {cue.track for cue in cues if cue.track and cue.has_text}
    if len(tracks) > 1:
        return assemble([head, *body], SAMI, problems)
    for cue in cues:
        # The blank captions of a class that has no text mustn't end the others.
        cue.track = None if cue.track in tracks or not tracks else cue.track
    stated = [found for found in _LANGUAGE.finditer(head) if found[1].upper() in tracks]
    if not stated:
        return assemble([head, *body], SAMI, problems)
    start, stop = stated[0].span(2)
    pieces: list[Piece] = [head[:start], LanguageTag(head[start:stop]), head[stop:], *body]
    return assemble(pieces, SAMI, problems, read_language(head[start:stop]))


def write(cues: Sequence[tuple[Segment, list[str]]]) -> str:
    """Returns a SAMI file of cues. A speaker becomes a paragraph with the ID `Source`."""
    parts, speaker = [_HEADER], None
    spans = [[max(0, round(time * 1000)) for time in segment.span] for segment, _ in cues]
    for place, (segment, lines) in enumerate(cues):
        start, end = spans[place]
        following = spans[place + 1][0] if place + 1 < len(cues) else end + 1
        parts.append(f"<SYNC Start={start}{'' if start < end <= following else f' End={end}'}>")
        if segment.speaker != speaker:
            speaker = segment.speaker
            parts.append(f"<P Class=CC ID=Source>{SAMI.escape(speaker or '')}</P>")
        parts.append(f"<P Class=CC>{_join(lines)}</P></SYNC>\n")
        if end < following:
            parts.append(f"<SYNC Start={end}><P Class=CC>&nbsp;</P></SYNC>\n")
    return "".join(parts) + "</BODY>\n</SAMI>\n"


def _recognises(sample: Sample) -> bool:
    """Recognises the root element above SAMI's own tags, or captions that lack their header."""
    if sample.suffix in (".smi", ".sami"):
        return bool(re.search(r"(?i)<sami>|<sync\s+start", sample.head))
    if re.match(r"(?i)<sync\s+start\s*=\s*\W?\d", sample.head):
        return True
    is_rooted = (sample.root_tag or "").lower() == "sami"
    is_rooted = is_rooted or any(line.strip().lower() == "<sami>" for line in sample.lines[:3])
    return is_rooted and bool(re.search(r"(?i)<(?:head|body|sync)\b", sample.head))


FORMAT = SubtitleFormat(
    name="sami",
    title="SAMI",
    extensions=(".smi", ".sami"),
    aliases=("smi",),
    recognises=_recognises,
    read=read,
    dialect=SAMI,
    write_cues=write,
)
