"""Reads and writes ASS and SSA. Of a file that was read, only `Dialogue` text is ever changed."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnxpipe.errors import InputError
from onnxpipe.formats.base import SubtitleFormat
from onnxpipe.formats.subtitles import signs
from onnxpipe.formats.subtitles.repair import Times, repaired_spans
from onnxpipe.formats.subtitles.revising import Break, CueFile, Extent
from onnxpipe.formats.transcripts.clock import read_time, write_time
from onnxpipe.formats.transcripts.markup import ASS, Line
from onnxpipe.formats.transcripts.parsed import LineSlot, ParsedFile, read_language
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_re

_FIELDS = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
_STYLE = {"Name": "Default", "Fontname": "Arial", "Fontsize": 56}
_COLOURS = ("PrimaryColour", "SecondaryColour", "OutlineColour", "BackColour")
_STYLE |= dict(zip(_COLOURS, ["&H00FFFFFF"] * 2 + ["&H00000000"] * 2, strict=True))
_STYLE |= {"Bold": 0, "Italic": 0, "Underline": 0, "StrikeOut": 0, "ScaleX": 100, "ScaleY": 100}
_STYLE |= {"Spacing": 0, "Angle": 0, "BorderStyle": 1, "Outline": 3, "Shadow": 0, "Alignment": 2}
_STYLE |= {"MarginL": 60, "MarginR": 60, "MarginV": 50, "Encoding": 1}
_HEADER = f"""[Script Info]
ScriptType: v4.00+
PlayResX: 1920
PlayResY: 1080
ScaledBorderAndShadow: yes

[V4+ Styles]
Format: {", ".join(_STYLE)}
Style: {",".join(map(str, _STYLE.values()))}

[Events]
Format: {_FIELDS}
"""
_SECTION = lazy_re(r"(?i)\s*\[(?:script info|events|v4\+? styles)\]\s*")
_BREAK = lazy_re(r"\\N(?![^{}]*\})")
# Finds the styles, actors and effects by which typesetters mark their signs.
_SIGN = lazy_re(r"(?i)(?<![a-z])(?:signs?|typeset\w*|ts|titles?|on.?screen)(?![a-z])")
_OTHER_LINE = lazy_re(r"[\[;!\x1a]|(?:format|comment|picture|sound|movie|command|style)\s*$")
_CODE = lazy_re(r"(?i)\s*(?:\d|marked=)")
_EFFECT = lazy_re(r"(?i)[;!]|^(?:karaoke|fx|template|code|sign)\b")
_CAMEL_CASE = lazy_re(r"(?<=[a-z])(?=[A-Z])")
_BAD_FORMAT = "The events' format needs Start and End, and Text last, so the usual one was taken."


@dataclass
class _Event:
    """Holds a `Dialogue` line that shows text."""

    times: Times
    fields: dict[str, str]
    lines: list[Line]

    @property
    def speaker(self) -> str | None:
        return self.fields.get("name", self.fields.get("actor", "")).strip() or None

    @property
    def is_marked_as_a_sign(self) -> bool:
        marks = [self.fields.get("style", ""), self.fields.get("effect", ""), self.speaker or ""]
        return bool(_SIGN.search(_CAMEL_CASE.sub(" ", marks[0]))) or any(
            _SIGN.fullmatch(mark.strip()) for mark in marks[1:]
        )


def _names(fields: str) -> list[str]:
    """Returns the names of an event's fields, from the value of a `Format` line."""
    return [name.strip().lower() for name in fields.split(",")]


def _time(value: str) -> float | None:
    try:
        return read_time(value)
    except InputError:
        return None


def _text_start(values: list[str], names: list[str]) -> int:
    """Returns the index of the value at which an event's text begins, though fields be missing.

    That is the first one too wordy for its field, or one before it that a comma of prose follows.
    """
    wordy = [
        any(map(str.isalpha, value)) and not (place < 3 and _CODE.match(value))
        for place, value in enumerate(values)
    ]
    misfits = (i for i, name in enumerate(names[: len(values)]) if "margin" in name and wordy[i])
    start = next(misfits, len(values) - (wordy[-1] or len(values) == len(names)))
    if any(value.startswith(" ") for value in values[1:3] if _time(value) is not None):
        return start  # Here a space follows every comma.
    while 0 < start < len(values) and values[start].startswith(" ") and wordy[start - 1]:
        if len(values) == len(names) and _EFFECT.search(values[start - 1]):
            break
        start -= 1
    return start


def _fields(content: str, names: list[str]) -> tuple[dict[str, str], str]:
    """Returns an event's fields, and what is wrong with them."""
    values = content.split(",", len(names) - 1)
    start = _text_start(values, names)
    fields = dict(zip(names, values[:start], strict=False)) | {"text": ",".join(values[start:])}
    count = min(start + 1, len(values))
    return fields, f"This event has {count} fields of {len(names)}" if count < len(names) else ""


def _dialogue(
    parsed: ParsedFile, events: list[_Event], number: int, line: str, names: list[str]
) -> None:
    """Adds a `Dialogue` line to `parsed`, and to `events` if it shows any text."""
    fields, problem = _fields(line.partition(":")[2], names)
    start, end = _time(fields.get("start", "")), _time(fields.get("end", ""))
    if not problem and None in (start, end):
        problem = "This event's times are damaged"
    parsed.pieces.append(line.removesuffix(fields["text"]))
    shown: list[Line] = []
    for place, raw in enumerate(_BREAK.split(fields["text"])):
        part = Line(raw, ASS)
        slot = LineSlot(part, len(events), len(shown)) if part.text else raw
        parsed.pieces += [Break(r"\N") if place else "", slot]
        shown += [part] if part.text else []
    if shown:
        events.append(_Event(Times(number, start, end, problem), fields, shown))
    elif problem:
        parsed.problems.append((number, f"{problem}, and it has no text. Correct it in the file."))


def _add_segments(parsed: ParsedFile, events: list[_Event]) -> None:
    spans = repaired_spans([event.times for event in events], parsed.problems)
    texts = [event.fields["text"] for event in events]
    marked = [event.is_marked_as_a_sign for event in events]
    placed = [bool(signs.POSITIONED.search(text)) for text in texts]
    # Captions from television place all of their speech, so there a position shows nothing.
    unmarked = [is_placed for is_placed, sign in zip(placed, marked, strict=True) if not sign]
    if 2 * sum(unmarked) <= len(unmarked):
        marked = list(map(max, marked, placed))
    for event, span, sign in zip(events, spans, signs.among(texts, spans, marked), strict=True):
        text = "\n".join(line.text for line in event.lines)
        parsed.segments.append(Segment(*span, text, speaker=event.speaker, sign=sign))
        parsed.lines.append(event.lines)


def read(text: str) -> ParsedFile:
    """Parses an ASS or SSA file."""
    parsed, events, names, section = CueFile(dialect=ASS), list[_Event](), _names(_FIELDS), ""
    for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
        key, _, value = line.strip().lower().partition(":")
        section = key if key.startswith("[") else section
        if key == "language" and section == "[script info]":
            parsed.language = read_language(value)
        if key == "format" and section == "[events]":
            names = _names(value)
            if names[-1] != "text" or not {"start", "end"} <= set(names):
                names = _names(_FIELDS)
                parsed.problems.append((number, _BAD_FORMAT))
        start = len(parsed.pieces)
        if is_event := key.strip() == "dialogue":
            _dialogue(parsed, events, number, line, names)
        elif section == "[events]" and not _OTHER_LINE.match(key) and Line(line, ASS).text:
            times, part = Times(number, None, None, "This text is in no event"), Line(line, ASS)
            parsed.pieces.append(LineSlot(part, len(events), 0))
            events.append(_Event(times, {"text": line}, [part]))
        else:
            parsed.pieces.append(line)
        stop = len(parsed.pieces)
        parsed.extents.append(Extent(range(start, stop + 1), range(start + is_event, stop)))
        parsed.pieces.append("\n")
    _add_segments(parsed, events)
    return parsed


def write(cues: Sequence[tuple[Segment, list[str]]]) -> str:
    """Returns an ASS file of cues. Each is a segment and its lines, already in ASS's markup."""
    parts = [_HEADER]
    for segment, lines in cues:
        start, end = (write_time(time, ".", 2).removeprefix("0") for time in segment.span)
        name = " ".join((segment.speaker or "").replace(",", " ").split())
        text = (r"{\an8}" if segment.sign else "") + r"\N".join(lines)
        parts.append(f"Dialogue: 0,{start},{end},Default,{name},0,0,0,,{text}\n")
    return "".join(parts)


FORMAT = SubtitleFormat(
    name="ass",
    title="ASS and SSA",
    extensions=(".ass", ".ssa"),
    aliases=("ssa",),
    recognises=lambda sample: any(map(_SECTION.fullmatch, sample.lines)),
    read=read,
    dialect=ASS,
    write_cues=write,
)
