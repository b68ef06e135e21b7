"""Reads Otter's text, in which each turn stands under a line with its speaker and its start."""

import re

from onnxpipe.formats.base import TranscriptFormat
from onnxpipe.formats.recognisers.turns import ParsedTurns
from onnxpipe.formats.sample import Sample
from onnxpipe.formats.scripts import width
from onnxpipe.formats.text import LINE_END
from onnxpipe.formats.transcripts.clock import read_time
from onnxpipe.formats.transcripts.parsed import ParsedFile
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_re

# Otter puts two spaces before the time, which a trip through an editor or a page may make one.
_HEADING = lazy_re(
    r"(?m)^[^\S\n]{0,8}(?:(?P<name>[\w+(\"'][^\n]{0,79}?)(?P<gap>[^\S\n]{1,8}))?"
    r"(?P<time>\d{1,3}:[0-5]\d(?::[0-5]\d)?)[^\S\n]*$"
)
_FOOTER = lazy_re(r"(?i)\s{0,8}Transcribed by (?:https?://)?otter\.ai\s*\Z")
# The summary that may stand above the first turn.
_SUMMARY = lazy_re(r"(?im)^(?:summary keywords|speakers)\s*\n.*")
_SLOWEST_SPEECH, _USUAL_SPEECH = 10.0, 15.0  # In characters a second.
_MOST_TITLE_WORDS = 15


def _headings(text: str) -> list[re.Match[str]]:
    """Finds the turns' headings. A line of speech that ends with a time of day isn't one."""

    def is_heading(found: re.Match[str]) -> bool:
        above = text[max(0, found.start() - 80) : found.start()]
        words = (found["name"] or "").split()
        follows_blank = not above or bool(re.search(r"(?:\A|\n)[^\S\n]*\n\Z", above))
        is_name = len(words) < 6 and not any(word[0].islower() for word in words[:1] + words[-1:])
        if words and found["gap"] != " ":
            return follows_blank or is_name or len(words) < 3
        return is_name and follows_blank

    return list(filter(is_heading, _HEADING.finditer(text)))


def _recognises(sample: Sample) -> bool:
    """Asks for headings that each have text under them, and times that count from a start.

    An agenda has such lines too, but its times are late, and fall on five minutes.
    """
    text = LINE_END.sub("\n", sample.head)
    if not (headings := _headings(text)):
        return False
    if _FOOTER.search(sample.text[-100:]):
        return True
    times, names = [read_time(h["time"]) for h in headings], [h["name"] for h in headings]
    stops = [*(heading.start() for heading in headings[1:]), len(text)]
    spoken = sum(
        bool(text[h.end() : stop].strip()) for h, stop in zip(headings, stops, strict=True)
    )
    title = _SUMMARY.sub("", text[: headings[0].start()])
    if times != sorted(times) or 2 * spoken <= len(headings) or len(title.split()) > 40:
        return False
    if len(headings) == 1:
        return times[0] < 60 and headings[0]["gap"] not in (None, " ")
    if times[0] < 60:
        return True
    starts_soon = times[0] < 300 and all(h["gap"] not in (None, " ") for h in headings)
    takes_turns = all(names) and len(set(names)) < len(names)
    return (starts_soon or takes_turns) and any(time % 5 for time in times)


def _end(start: float, text: str, following: float | None) -> float:
    """Estimates when a turn ends. It lasts until the next, unless it has too few words for that."""
    if following is None or following <= start:
        return round(start + max(1.0, width(text) / _USUAL_SPEECH), 3)
    return round(min(following, start + 1 + width(text) / _SLOWEST_SPEECH), 3)


def _has_speech(title: str) -> bool:
    """Tells whether the text above the first turn is more than a title and a date."""
    lines = [line.strip() for line in title.split("\n")]
    return any(len(line.split()) > _MOST_TITLE_WORDS or line.endswith((".", "?")) for line in lines)


def read(text: str) -> ParsedFile:
    """Parses Otter's text. Its title, summary and last line of credit stay as they are."""
    parsed, headings = ParsedTurns(), _headings(text)
    footer = _FOOTER.search(text, max(0, len(text) - 100))
    stops = [*(heading.start() for heading in headings), footer.start() if footer else len(text)]
    starts = [read_time(heading["time"]) for heading in headings]
    title = _SUMMARY.sub("", text[: stops[0]])
    if _has_speech(title) or (title.strip() and not headings):
        parsed.problems.append((1, "This text is under no speaker and time, so it was left alone."))
    cursor, speaker = 0, None
    for heading, stop, start, following in zip(
        headings, stops[1:], starts, [*starts[1:], None], strict=False
    ):
        speaker, turn = heading["name"] or speaker, text[heading.end() : stop]
        if words := turn.strip():
            at = heading.end() + len(turn) - len(turn.lstrip())
            above = text[cursor : heading.start()].rstrip()
            name = heading["name"] + heading["gap"] if heading["name"] else ""
            segment = Segment(start, _end(start, words, following), words, speaker=speaker)
            parsed.pieces.append(above)
            parsed.add(text[cursor + len(above) : at], segment, name)
            cursor = at + len(words)
    parsed.pieces.append(text[cursor:])
    return parsed


FORMAT = TranscriptFormat(
    name="otter",
    title="Otter's text",
    extensions=(".txt",),
    recognises=_recognises,
    read=read,
    fallback="txt",
)
