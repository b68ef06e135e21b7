"""A transcript as plain text."""

from collections.abc import Iterator, Sequence

import regex

from onnxpipe.formats.scripts import join_words
from onnxpipe.formats.transcripts.parsed import Parsed
from onnxpipe.formats.transcripts.segments import Segment, by_track

_PARAGRAPH_PAUSE = 1.5
_FINISHED = regex.compile(r"\p{Sentence_Terminal}\W{0,3}$")


def read(text: str) -> Parsed:
    return Parsed([Segment(None, None, text)], [lambda segments: segments[0].text])


def _runs(segments: Sequence[Segment], at_pauses: bool) -> Iterator[list[Segment]]:
    """Parted at each new track or speaker, and if `at_pauses` at a long one after a sentence."""
    for indices in by_track(segments).values():
        run: list[Segment] = []
        for segment in (segments[index] for index in indices):
            pause = (segment.start or 0) - (run[-1].end or 0) if run else 0
            rests = at_pauses and pause >= _PARAGRAPH_PAUSE and _FINISHED.search(run[-1].text)
            if run and (rests or segment.speaker != run[-1].speaker):
                yield run
                run = []
            run.append(segment)
        yield run


def _joined(run: Sequence[Segment]) -> str:
    """A cue's line breaks are only layout, and those of untimed text are not."""
    return join_words(
        line for s in run for line in ([s.text] if s.start is None else s.text.split("\n"))
    )


def running_text(segments: Sequence[Segment]) -> str:
    return "\n\n".join(map(_joined, _runs(segments, at_pauses=False)))


def write(segments: Sequence[Segment]) -> str:
    """In paragraphs, under the names of their tracks and speakers."""
    several, paragraphs, track = len(by_track(segments)) > 1, [], None
    for run in _runs(segments, at_pauses=True):
        heading = f"[{run[0].track}]\n" if several and run[0].track != track else ""
        name, track = f"{run[0].speaker}: " if run[0].speaker else "", run[0].track
        paragraphs.append(f"{heading}{name}{_joined(run).rstrip()}\n")
    return "\n".join(paragraphs)
