"""Reads what Whisper prints as it works: a line for each segment, with its times in brackets.

openai-whisper, whisper.cpp, WhisperX and faster-whisper's example each spell the times differently.
"""

from dataclasses import replace

from onnxpipe.formats.base import TranscriptFormat
from onnxpipe.formats.recognisers.turns import ParsedTurns
from onnxpipe.formats.sample import Sample
from onnxpipe.formats.text import LINE_END
from onnxpipe.formats.transcripts.clock import read_time
from onnxpipe.formats.transcripts.parsed import ParsedFile, read_language
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_re

_TIME = r"(?:\d{1,3}:)?\d\d?:\d\d[.,]\d{1,3}|\d{1,6}\.\d{1,3}s?"
_LEAD = r"\s*(?:\x1b\[[\d;]*m)*(?:Transcript: )?"  # A terminal's colours may come first.
_STAMP = lazy_re(
    rf"{_LEAD}\[ ?(?P<start>{_TIME})\s*--?>\s*(?P<end>{_TIME}) ?\]\s*"
    r"(?:(?:\(speaker (?P<channel>[\d?])\)|\[(?P<speaker>SPEAKER_\d+)\]:?)\s*)?"
)
_DAMAGED_STAMP = lazy_re(
    rf"{_LEAD}\[(?=[^\]]{{0,40}}\d)[^\]\s]{{0,16}} ?--?> ?[^\]\s]{{0,16}}\]\s*"
)
# No program writes this, but an agenda's hours and a range of numbers look so.
_RANGE = lazy_re(r"\s*\[ ?[\d.]+\s*->")
# The programs' own messages, which are neither speech nor faults.
_LOG = lazy_re(
    r"\s*(?:(?:[a-z]+_\w+|main):\s|Detect(?:ing|ed) language|###|>>Performing|\S+\.py:\d+: "
    r"|warnings\.warn|\d+%\|)"
)
_GUESSED_SECONDS = 2.0
_LANGUAGE = lazy_re(r"(?i)detected language:? '?([a-z]+)")


def _seconds(written: str) -> float:
    return read_time(written) if ":" in written else float(written.removesuffix("s"))


def _recognises(sample: Sample) -> bool:
    """Asks that most lines, but for the program's messages and a title, begin with times."""
    lines = [line for line in LINE_END.split(sample.head) if line.strip() and not _LOG.match(line)]
    stamped = [bool(_STAMP.match(line)) and not _RANGE.match(line) for line in lines]
    return any(stamped[:4]) and 3 * sum(stamped) > len(lines) - stamped.index(True)


def read(text: str) -> ParsedFile:
    """Parses the output. A line without times continues the segment above it, if that touches."""
    parsed, is_open, guessed = ParsedTurns(), False, []
    if stated := _LANGUAGE.search(text):
        parsed.language = read_language(stated[1])
    for number, line in enumerate(text.split("\n"), 1):
        stamp, line_end = _STAMP.match(line), "\n" if number > 1 else ""
        if stamp and (words := line[stamp.end() :].rstrip()):
            start, end = _seconds(stamp["start"]), _seconds(stamp["end"])
            if end < start:
                parsed.problems.append((number, "This ends before it starts. Correct its times."))
            speaker = stamp["channel"] or stamp["speaker"]
            parsed.add(line_end + stamp[0], Segment(start, max(start, end), words, speaker=speaker))
            is_open = True
        elif (damaged := _DAMAGED_STAMP.match(line)) and (words := line[damaged.end() :].rstrip()):
            start = (parsed.segments[-1].end or 0.0) if parsed.segments else 0.0
            guessed.append(len(parsed.segments))
            parsed.add(line_end + damaged[0], Segment(start, start + _GUESSED_SECONDS, words))
            parsed.problems.append((number, "These times are damaged, so they were guessed."))
            is_open = True
        elif stamp or not line.strip() or _LOG.match(line):
            parsed.pieces.append(line_end + line)
            is_open = False
        elif is_open:
            last = parsed.segments[-1]
            parsed.segments[-1] = replace(last, text=f"{last.text}\n{line.rstrip()}")
            if line.lstrip().startswith("[") and "->" in line:
                parsed.problems.append((number, "These times are damaged, and were read as text."))
        else:
            parsed.pieces.append(line_end + line)
            parsed.problems.append((number, "This line has no times, so it was left alone."))
    for at in guessed:
        segment, *following = parsed.segments[at : at + 2]
        if following and (following[0].start or 0.0) > (segment.start or 0.0):
            parsed.segments[at] = replace(segment, end=following[0].start)
    return parsed


FORMAT = TranscriptFormat(
    name="whisper-console",
    title="Whisper's console output",
    extensions=(".txt",),
    recognises=_recognises,
    read=read,
    fallback="txt",
)
