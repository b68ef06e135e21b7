"""Reads and writes a transcript as plain text."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from onnxpipe.formats.base import TranscriptFormat
from onnxpipe.formats.scripts import join_words
from onnxpipe.formats.transcripts.paragraphs import Paragraph
from onnxpipe.formats.transcripts.parsed import ParsedFile
from onnxpipe.formats.transcripts.segments import Segment, by_track
from onnxpipe.formats.transcripts.turns import spoken, turns
from onnxpipe.lazy import lazy_regex

_PARAGRAPH_PAUSE = 1.5
_FINISHED = lazy_regex(r"\p{Sentence_Terminal}\W{0,3}$")


def read(text: str) -> ParsedFile:
    """Returns the whole text as one segment without times."""
    return ParsedFile([Segment(None, None, text)], [lambda segments: segments[0].text])


def _rests(before: Segment, after: Segment) -> bool:
    """Tells whether a long pause follows a sentence."""
    pause = (after.start or 0) - (before.end or 0)
    return pause >= _PARAGRAPH_PAUSE and bool(_FINISHED.search(before.text))


def _joined(group: Sequence[Segment], text_of: Callable[[Segment], str]) -> str:
    """Joins segments' text. A cue's line breaks are only layout, but those of untimed text stay."""
    lines: list[list[str]] = [[]]
    for segment in group:
        if segment.break_before and any(lines[-1]):
            lines.append([])
        lines[-1] += [segment.text] if segment.start is None else text_of(segment).split("\n")
    return "\n".join(map(join_words, lines))


def running_text(segments: Sequence[Segment]) -> str:
    """Returns the segments' text, with a blank line between tracks and between speakers."""
    return "\n\n".join(_joined(turn, lambda segment: segment.text) for turn in turns(segments))


def _between_pauses(segments: Sequence[Segment]) -> Iterator[Paragraph]:
    several, track = len(by_track(segments)) > 1, None
    for group in turns(segments, _rests):
        heading = str(group[0].track) if several and group[0].track != track else None
        track = group[0].track
        yield Paragraph(_joined(group, spoken).rstrip(), group[0].speaker, heading=heading)


def write_paragraphs(paragraphs: Iterable[Paragraph]) -> str:
    """Returns paragraphs under the names of their tracks, each after its time and its speaker."""
    blocks = []
    for each in paragraphs:
        heading = "" if each.heading is None else f"[{each.heading}]\n"
        name = f"{each.speaker}: " if each.speaker else ""
        blocks.append(f"{heading}{each.stamp and f'{each.stamp} '}{name}{each.text}\n")
    return "\n".join(blocks)


def write(segments: Sequence[Segment]) -> str:
    """Returns the segments as text, with a blank line at each new speaker and each long pause."""
    return write_paragraphs(_between_pauses(segments))


FORMAT = TranscriptFormat(
    name="txt",
    title="plain text",
    extensions=(".txt",),
    aliases=("text", "lines"),
    recognises=lambda _: True,
    read=read,
    write=write,
)
