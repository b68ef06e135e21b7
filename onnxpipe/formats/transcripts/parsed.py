"""A file that has been read, with what it takes to write it back with other text."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from onnxpipe.errors import InputError
from onnxpipe.formats.transcripts.markup import Line
from onnxpipe.formats.transcripts.segments import Segment

# A part of the file that depends on the segments' text.
Slot = Callable[[Sequence[Segment]], str]


class BrokenLineError(InputError):
    """The reader that knows the file's name puts that in front."""

    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"line {number}: {problem}")


@contextmanager
def at_line(number: int | Callable[[], int]) -> Iterator[None]:
    """Gives an `InputError` its line's number."""
    try:
        yield
    except BrokenLineError:
        raise
    except InputError as error:
        raise BrokenLineError(number() if callable(number) else number, str(error)) from error


@dataclass
class Parsed:
    """`pieces` add up to the file. `lines` has each cue's lines with their styling."""

    segments: list[Segment] = field(default_factory=list)
    pieces: list[str | Slot] = field(default_factory=list)
    lines: list[list[Line]] = field(default_factory=list)

    def render(self, segments: Sequence[Segment]) -> str:
        return "".join(p if isinstance(p, str) else p(segments) for p in self.pieces)

    def fits(self, segments: Sequence[Segment]) -> bool:
        """Whether `segments` differ from those that were read in nothing but their text."""

        def shape(segment: Segment) -> object:
            times = segment.start, segment.end, [(word.start, word.end) for word in segment.words]
            return times, segment.speaker, segment.track, segment.text.count("\n")

        return list(map(shape, segments)) == list(map(shape, self.segments))


def line_slot(line: Line, segment: int, row: int) -> Slot:
    return lambda segments: line.rewritten(segments[segment].text.split("\n")[row])
