"""Reads and writes TTML, with its older name DFXP and profiles such as IMSC, EBU-TT and iTT."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from onnxpipe.errors import BrokenLineError
from onnxpipe.formats.base import SubtitleFormat
from onnxpipe.formats.sample import Sample
from onnxpipe.formats.subtitles.assembly import (
    BACKWARDS,
    OUTSIDE,
    Cue,
    Frame,
    LanguageTag,
    Piece,
    Problems,
    assemble,
)
from onnxpipe.formats.subtitles.cells import Cell, balanced, characters, collapsed, flowed
from onnxpipe.formats.subtitles.ttml_head import Head, emphasis
from onnxpipe.formats.subtitles.ttml_times import Clock
from onnxpipe.formats.subtitles.xml_events import Event, read_events
from onnxpipe.formats.transcripts.clock import write_time
from onnxpipe.formats.transcripts.markup import Dialect
from onnxpipe.formats.transcripts.parsed import ParsedFile, read_language
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_re

_NOT_IN_XML = [*range(9), 11, 12, *range(14, 32), 0xFFFE, 0xFFFF]
# New cues are given with HTML's tags, which `write` turns into spans.
TTML = Dialect(
    lazy_re(r"""(?P<escaped>&#?\w{1,10};)|<(?:[^<>"']|"[^"<]*"|'[^'<]*')*+>"""),
    html.unescape,
    dict.fromkeys(_NOT_IN_XML, "\ufffd") | str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"}),
    ("<{}>", "</{}>"),
    "<br/>",
)
_SPANS = {"i": 'fontStyle="italic"', "b": 'fontWeight="bold"', "u": 'textDecoration="underline"'}
_TIMING = ("begin", "end", "dur")
_TIMING_ATTRIBUTE = lazy_re(r"""(?<=\s)(?:begin|end|dur|xml:id)\s*=\s*(?:"[^"]*"|'[^']*')""")
_LANGUAGE = lazy_re(r"""(?<=\s)xml:lang\s*=\s*["']([^"']*)""")
_READINGS = ("text", "textContainer", "delimiter")
_UNSPOKEN = ("head", "metadata", "set", "animate", "image", "audio", "region", "desc", "title")
_NAMESPACE = "http://www.w3.org/ns/ttml"


@dataclass
class _Element:
    """Holds what is in force inside an open element, most of which it inherits."""

    name: str = ""
    begin: float = 0.0
    end: float | None = None
    reached: float | None = None  # The latest end among its children so far.
    is_sequence: bool = False
    is_timed: bool = False
    region: str = ""
    properties: dict[str, str] = field(default_factory=dict)
    speaker: str | None = None
    keeps_spaces: bool = False
    is_note: bool = False  # Whether it is metadata, or anything else that isn't spoken.
    is_reading: bool = False
    moves: bool = False  # Whether its tags are kept in a translation.
    word: int = 0  # Counts the timed spans, and tells which one this is in.


class _Reader:
    """Walks through a document's events, and gathers its cues and the text between them."""

    def __init__(self, events: Sequence[Event], root: Event) -> None:
        self._head, self._clock = Head(events), Clock(root.attributes)
        self._open = [_Element()]
        self._paragraph: _Element | None = None
        self._content: list[tuple[Cell, _Element]] = []
        self._line_break, self._line, self._timed_spans = "", 0, 0
        self._opened, self._is_after_space = 0, False
        self.language = read_language(root.attributes.get("lang"))
        self.pieces: list[Piece] = []
        self.problems: Problems = []

    def _times(self, event: Event, parent: _Element) -> tuple[float, float | None]:
        """Returns when an element begins and ends. Its own times count from its parent's."""
        given = {key: event.attributes[key] for key in _TIMING if key in event.attributes}
        times = {key: self._clock.seconds(value) for key, value in given.items()}
        for key in (key for key, time in times.items() if time is None):
            problem = f"{given[key][:40]!r} isn't a time, so the {key} is guessed. Correct it."
            self.problems.append((event.line, problem))
        following = parent.begin if parent.reached is None else parent.reached
        base = following if parent.is_sequence else parent.begin
        offset = times.get("begin", 0.0)
        begin = following if offset is None else base + offset
        pairs = (base, times.get("end")), (begin, times.get("dur"))
        ends = [origin + time for origin, time in pairs if time is not None]
        if ends and min(ends) < begin:
            self.problems.append((event.line, BACKWARDS))
            ends = []
        ends += [parent.end] if parent.end is not None and parent.end >= begin else []
        return round(begin, 6), round(min(ends), 6) if ends else None

    def _entered(self, event: Event) -> _Element:
        parent, own = self._open[-1], event.attributes
        element = replace(parent, name=event.value, reached=None, moves=False)
        if parent.is_note or event.value in _UNSPOKEN:
            return replace(element, is_note=True)
        properties = self._head.properties(own)
        ruby = properties.pop("ruby", "none")
        element.begin, element.end = self._times(event, parent)
        element.is_sequence = own.get("timeContainer") == "seq"
        element.region = own.get("region", parent.region)
        element.properties = parent.properties | properties
        element.speaker = self._head.speaker(own.get("agent", "")) or parent.speaker
        element.keeps_spaces = own["space"] == "preserve" if "space" in own else parent.keeps_spaces
        element.is_reading = parent.is_reading or ruby in _READINGS
        element.moves = ruby == "none" and not element.is_reading and event.value != "br"
        element.moves = element.moves and not event.raw.endswith("/>")
        if any(key in own for key in _TIMING):
            element.is_timed = True
            self._timed_spans += 1
            element.word = self._timed_spans
        return element

    def _tag(self, event: Event, element: _Element) -> str:
        """Returns a span's tag for a translation, where the times of single words mean nothing."""
        is_timed = self._paragraph is not None and self._paragraph.end is not None
        if event.kind == "start" and is_timed and element.word != self._open[-2].word:
            element.moves = element.moves and not event.attributes.keys() <= {*_TIMING, "id"}
            return " ".join(_TIMING_ATTRIBUTE.sub("", event.raw).split()) * element.moves
        return event.raw * element.moves

    def _cells(self, event: Event, element: _Element) -> list[Cell]:
        """Returns the cells of an event inside a paragraph."""
        if element.is_note or element.is_reading or event.kind == "other":
            return [Cell(event.raw, stays=element.is_note or event.kind == "other")]
        if event.kind != "text" and element.name == "br":
            return [Cell(event.raw, "\n")] if event.kind == "start" else self._ended(event.raw)
        if event.kind != "text":
            return [Cell(event.raw, tag=self._tag(event, element))]
        style = emphasis(self._head.named(element.region) | element.properties)
        if event.raw != event.value:  # An entity.
            is_space = event.value in "\r\t" or (event.value == "\n" and not element.keeps_spaces)
            return [Cell(event.raw, " " if is_space else event.value, style)]
        cells = characters(event.raw, style)
        return cells if element.keeps_spaces else flowed(cells)

    def _ended(self, raw: str) -> list[Cell]:
        """Makes the `</br>` of `<br></br>` a part of its line break, and returns no new cell."""
        cell, element = self._content[-1]
        if cell.shown != "\n":
            return [Cell(raw)]
        self._content[-1] = cell._replace(raw=cell.raw + raw), element
        return []

    def _cue(self, content: list[tuple[Cell, _Element]], paragraph: _Element) -> Cue:
        """Returns the cue of one speaker's part of a paragraph."""
        line_break, cells = self._line_break, [cell for cell, _ in content]
        cells = cells if paragraph.keeps_spaces else collapsed(cells)
        cue = Cue(paragraph.begin, paragraph.end, cells, line_break=line_break)
        cue.join = lambda lines: balanced(line_break.join(lines))
        if not cue.has_text:
            return Cue(None, None, cells, track="")
        cue.speaker = next((e.speaker for c, e in content if c.shown.isalnum()), paragraph.speaker)
        spans: list[tuple[_Element, list[str]]] = []
        for cell, element in content:
            if cell.shown.strip() and (not spans or spans[-1][0].word != element.word):
                spans.append((element, []))
            if spans:
                spans[-1][1].append(cell.shown)
        timed = [span for span, _ in spans if span.word != paragraph.word]
        if len(spans) > 1 and timed:
            cue.words = [
                (span.begin, None if span.end == paragraph.end else span.end, "".join(text))
                for span, text in spans
            ]
        if timed and (len(timed) == len(spans) or not paragraph.is_timed):
            cue.start = min(span.begin for span in timed)
            ends = [span.end for span in timed if span.end is not None]
            cue.end = max(ends) if len(ends) == len(timed) else None
        elif not paragraph.is_timed:
            self.problems.append((self._line, "This cue has no times, so they are guessed."))
            cue.start = None
        return cue

    def _close_paragraph(self, paragraph: _Element) -> None:
        """Adds a paragraph as cues, with a new one for each of its spans that has a new speaker."""
        parts: list[list[tuple[Cell, _Element]]] = [[]]
        speaker, cut, is_at_break = None, 0, False
        for cell, element in self._content:
            if cell.shown.isalnum():
                if speaker and speaker != (element.speaker,) and cut:
                    parts[-1:] = parts[-1][:cut], parts[-1][cut:]
                speaker, cut, is_at_break = (element.speaker,), 0, False
            parts[-1].append((cell, element))
            # A part must hold whole spans, and ends at a line break if it can.
            if element is paragraph and not is_at_break:
                cut, is_at_break = len(parts[-1]), cell.shown == "\n"
        cues = [self._cue(part, paragraph) for part in parts]
        before = len(self.pieces) - self._opened
        cues[0].frame = Frame(before, 1, len(cues), stays=self._open[-1].is_sequence)
        self.pieces += cues
        self._paragraph, self._content = None, []

    def _literal(self, event: Event) -> None:
        """Adds an event that is outside any paragraph's content."""
        found = _LANGUAGE.search(event.raw) if event.kind == "start" else None
        if found and not self._open[-1].is_note:
            self.language = self.language or read_language(found[1])
            if read_language(found[1]) == self.language:
                before, after = event.raw[: found.start(1)], event.raw[found.end(1) :]
                self.pieces += [before, LanguageTag(found[1]), after]
                return
        if event.kind == "text" and event.value.strip() and not self._open[-1].is_note:
            self.problems.append((event.line, OUTSIDE))
        self.pieces.append(event.raw)

    def add(self, event: Event) -> None:
        """Takes the document's next event."""
        if event.kind == "start":
            self._open.append(self._entered(event))
        element = self._open[-1]
        if event.kind == "end":
            self._open.pop()
            end = element.reached if element.end is None else element.end
            if end is not None and not element.is_note and element.name != "br":
                self._open[-1].reached = max(end, self._open[-1].reached or 0.0)
            if element is self._paragraph:
                self._close_paragraph(element)
        if self._paragraph:
            # An end tag or a line break counts as a part of the element around it.
            is_break = event.kind == "start" and element.name == "br"
            owner = self._open[-2 if is_break else -1]
            self._content += [(cell, owner) for cell in self._cells(event, element)]
            return
        if not self._is_after_space:  # A paragraph's frame begins with its indentation.
            self._opened = len(self.pieces)
        self._is_after_space = event.raw.isspace()
        self._literal(event)
        if event.kind == "start" and element.name == "p" and not element.is_note:
            prefix = found[1] if (found := re.match(r"<([^\s:>]+:)", event.raw)) else ""
            self._paragraph, self._line, self._line_break = element, event.line, f"<{prefix}br/>"


def read(text: str) -> ParsedFile:
    """Parses a TTML document. Each paragraph is a cue."""
    if not text.strip():
        return ParsedFile()
    events = read_events(text)
    root = next(event for event in events if event.kind == "start")
    if root.value != "tt":
        raise BrokenLineError(root.line, "This XML isn't TTML, whose root element is tt.")
    reader = _Reader(events, root)
    for event in events:
        reader.add(event)
    return assemble(reader.pieces, TTML, sorted(set(reader.problems)), reader.language)


def write(cues: Sequence[tuple[Segment, list[str]]]) -> str:
    """Returns a TTML document of cues. Speakers become agents."""
    names = dict.fromkeys(segment.speaker for segment, _ in cues if segment.speaker)
    agents = {name: f"speaker{number}" for number, name in enumerate(names, 1)}
    parts = ['<?xml version="1.0" encoding="UTF-8"?>']
    parts.append(
        f'<tt xmlns="{_NAMESPACE}" xmlns:ttm="{_NAMESPACE}#metadata"'
        f' xmlns:tts="{_NAMESPACE}#styling" xml:lang="">\n  <head>\n    <metadata>'
    )
    for name, agent in agents.items():
        label = f'<ttm:name type="full">{TTML.escape(name)}</ttm:name>'
        parts.append(f'      <ttm:agent xml:id="{agent}" type="person">{label}</ttm:agent>')
    parts.append("    </metadata>\n  </head>\n  <body>\n    <div>")
    for segment, lines in cues:
        begin, end = (write_time(time, ".") for time in segment.span)
        agent = f' ttm:agent="{agents[segment.speaker]}"' if segment.speaker else ""
        content = re.sub("</[ibu]>", "</span>", balanced("<br/>".join(lines)))
        content = re.sub("<([ibu])>", lambda tag: f"<span tts:{_SPANS[tag[1]]}>", content)
        parts.append(f'      <p begin="{begin}" end="{end}"{agent}>{content}</p>')
    return "\n".join([*parts, "    </div>\n  </body>\n</tt>\n"])


def _recognises(sample: Sample) -> bool:
    """Recognises the root element. HTML has a `tt` too, but never with a namespace or a body."""
    if (sample.root_tag or "").rpartition(":")[2] != "tt":
        return sample.suffix in (".ttml", ".dfxp", ".itt") and "xmlns" in sample.head
    return bool(re.search(r"/ttml|/ttaf1|<(?:[\w.-]+:)?(?:head|body)[\s>]", sample.head))


FORMAT = SubtitleFormat(
    name="ttml",
    title="TTML and DFXP",
    extensions=(".ttml", ".dfxp", ".xml", ".itt"),
    aliases=("dfxp",),
    recognises=_recognises,
    read=read,
    dialect=TTML,
    write_cues=write,
)
