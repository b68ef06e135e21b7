"""Finds who speaks in SRT and WebVTT cues, from voice tags and from labels such as `Ann Lee: `."""

import html
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from onnxpipe.formats.breaks import ends_sentence
from onnxpipe.formats.transcripts.markup import VTT, Line
from onnxpipe.formats.transcripts.segments import Segment
from onnxpipe.lazy import lazy_re, lazy_regex

_VOICE = lazy_re(r"<v(?:\.[^\s<>]*)?\s([^<>]+)>")
_LABEL = lazy_re(r"(?![-–—>♪])((?:\([^()]{0,40}\)|[^:：(]){1,100}?) ?(?::(?:\s+|$)|：\s*)")
_ASIDE = lazy_re(r"\([^()]*\)|\[[^\[\]]*\]|（[^（）]*）")
_PHONE = lazy_re(r"\+?[\d*#() .-]{7,}")
_SENTENCE = lazy_regex(r"[!?。！？、，]|\p{Ll}{5}\. |^[\"“«]|\p{Hiragana}{2}\p{Han}.*\p{Hiragana}")
_LOWER_CASE = lazy_regex(r"(?<!\S)\p{Ll}+(?!\S)")
# These often stand before a colon, and name nobody.
_HEADING = lazy_re(
    r"(?i)(?:note|nb|ps|warning|caution|important|tip|hint|example|step|part|chapter|lesson|rule|"
    r"day|fact|remember|update|source|title|first|second|third|next|hinweis|achtung|nota|remarque|"
    r"注意?|例)\W*\d*"
)
_FUNCTION_WORDS = lazy_re(
    r"(?i)(?<![\w'’])(?:the|is|are|was|it|this|that|here|we|you|i|he|she|they|and|to|said|says)\b"
)
_MOST_WORDS, _MOST_LOWER_CASE_WORDS = 8, 3
_LONGEST_PAUSE = 2.0


class Part(NamedTuple):
    """Holds one speaker's share of a line, any name that opens it, and the space before it."""

    line: Line
    speaker: str | None = None
    gap: str = ""


def _could_be_a_name(name: str, count: int) -> bool:
    """Tells whether words that open so many cues could name someone."""
    bare = _ASIDE.sub("", name).strip() or name
    if _PHONE.fullmatch(name):
        return True
    if _HEADING.fullmatch(bare) or not any(map(str.isalpha, bare)):
        return False
    if count > 1:
        return True
    words = len(bare.split())
    if _SENTENCE.search(bare) or words > _MOST_WORDS:
        return False
    if not (lower := len(_LOWER_CASE.findall(bare))):
        return True
    is_short = words <= _MOST_LOWER_CASE_WORDS or 2 * lower <= words
    return is_short and not _FUNCTION_WORDS.search(bare)


def _prefix(line: Line) -> str:
    """Returns what stands before a colon at the start of a line, or "" if nothing does."""
    found = None if _VOICE.search(line.raw) else _LABEL.match(line.text)
    return found[1].strip() if found else ""


def _labels(cues: Sequence[list[Line]]) -> set[str]:
    """Returns the names in a file's labels, or none if its colons are those of ordinary prose.

    Either most cues have a label, or the first has, and two speakers or more take turns.
    """
    counts = Counter(filter(None, (_prefix(line) for cue in cues for line in cue)))
    names = {name for name, count in counts.items() if _could_be_a_name(name, count)}
    opening = [_prefix(cue[0]) in names for cue in cues]
    labelled, regulars = sum(opening), sum(counts[name] > 1 for name in names)
    if sum(counts[name] for name in names) < 2:
        # One label shows nothing, unless it is a full name on the file's only cue.
        return {name for name in names if len(cues) == 1 and " " in name and name.istitle()}
    most = 2 * labelled + bool(regulars) > len(cues)
    return names if most or (opening[0] and regulars > 1) else set()


def _name_lines(cues: Sequence[list[Line]]) -> set[str]:
    """Returns the names, if most cues have one as a line of its own above their text."""
    counts = Counter(cue[0].text for cue in cues if cue[1:] and not _VOICE.search(cue[0].raw))
    names = {name for name, count in counts.items() if _could_be_a_name(name, count)}
    return names if 2 * sum(counts[name] for name in names) > len(cues) else set()


def _without_label(line: Line, size: int) -> Line:
    """Returns a line with the first `size` characters of its text set apart as its label."""
    shown = [place for place, (_, char) in enumerate(line.cells) if char]
    first = next(count for count, place in enumerate(shown) if line.cells[place][1].strip())
    label = "".join(raw for raw, _ in line.cells[: shown[first + size - 1] + 1])
    return Line(line.raw[len(label) :], line.dialect, label)


def _voices(line: Line) -> list[Part]:
    """Splits a line of WebVTT where a second voice begins."""
    voices = list(_VOICE.finditer(line.raw))
    has_lead = bool(Line(line.raw[: voices[0].start()], VTT).text)
    names = [None] * has_lead + [html.unescape(" ".join(voice[1].split())) for voice in voices]
    cuts = [0, *(voice.start() for voice in voices[not has_lead :]), len(line.raw)]
    parts, gap = [], ""
    for name, (start, stop) in zip(names, pairwise(cuts), strict=True):
        raw = line.raw[start:stop].rstrip() if stop < len(line.raw) else line.raw[start:]
        parts.append(Part(Line(raw, VTT), name or None, gap))
        gap = line.raw[start + len(raw) : stop]
    return parts


class Speakers:
    """Decides from a whole file how it names its speakers, and splits its cues by them.

    Args:
        cues: Each cue's lines that show text.
        names_stand_alone: Whether a name may be a cue's first line, as in Teams' older files.
    """

    def __init__(self, cues: Sequence[list[Line]], *, names_stand_alone: bool = False) -> None:
        cues = [cue for cue in cues if cue]
        self._labels = _labels(cues)
        self.name_lines = _name_lines(cues) if names_stand_alone and not self._labels else set()

    def split(self, lines: list[Line]) -> list[list[Part]]:
        """Returns the parts of each of a cue's lines."""
        rows = []
        for place, line in enumerate(lines):
            has_more = place + 1 < len(lines) and bool(lines[place + 1].text)
            label = _LABEL.match(line.text) if self._labels else None
            if line.dialect is VTT and _VOICE.search(line.raw):
                rows.append(_voices(line))
            elif label and _prefix(line) in self._labels and (has_more or label[0] != line.text):
                rows.append([Part(_without_label(line, label.end()), _prefix(line))])
            elif not place and has_more and line.text in self.name_lines:
                rows.append([Part(_without_label(line, len(line.text)), line.text)])
            else:
                rows.append([Part(line)])
        return rows

    def carried_on(self, segments: list[Segment]) -> list[Segment]:
        """Gives a speaker the cues that finish their sentence, if only turns have labels.

        Zoom labels every cue, so there a cue without a name is by someone unknown.
        """
        names = [segment.speaker for segment in segments]
        repeats = any(a and a == b for a, b in pairwise(names))
        if not self._labels or repeats or 3 * sum(map(bool, names)) >= 2 * len(names):
            return segments
        result: list[Segment] = []
        before: Segment | None = None
        for segment in segments:
            result.append(segment)
            if segment.sign:
                continue
            if before and not segment.speaker and not ends_sentence(before.text):
                follows = segment.span[0] - before.span[1] < _LONGEST_PAUSE
                result[-1] = replace(segment, speaker=before.speaker if follows else None)
            before = result[-1]
        return result
