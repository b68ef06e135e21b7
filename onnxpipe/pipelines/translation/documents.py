"""A text or a transcript as the passages that a job takes, and the way to write their results."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, tee
from statistics import fmean
from typing import Any, NamedTuple, Protocol

from onnxpipe.errors import BrokenLineError, InputError
from onnxpipe.formats.documents.prose import Passage, Piece, Prose
from onnxpipe.formats.documents.readers import Reader
from onnxpipe.formats.transcripts.rewriting import Rewriting
from onnxpipe.formats.transcripts.transcript import Transcript


class Part(NamedTuple):
    """A passage, and the characters of its document that it accounts for."""

    prose: Prose
    size: int


class Version(NamedTuple):
    """A passage's translation, or None where it stays as it was."""

    prose: Prose | None
    score: float


# Takes the versions of as many passages as its document has, and gives that many results.
Write = Callable[[Iterator[Sequence[Version]], int], list[tuple[Any, float]]]


class Document(Protocol):
    @property
    def size(self) -> int: ...

    def open(self) -> tuple[Iterator[Part], Write]: ...


@dataclass(frozen=True)
class TextDocument:
    """It is read only as fast as it is translated."""

    text: str
    reader: Reader

    @property
    def size(self) -> int:
        return len(self.text)

    def _pieces(self) -> Iterator[Piece]:
        try:
            yield from self.reader(self.text)
        except BrokenLineError as error:
            raise InputError(f"The JSON is broken at {error}") from error

    def open(self) -> tuple[Iterator[Part], Write]:
        ahead, behind = tee(self._pieces())

        def parts() -> Iterator[Part]:
            size = 0
            for piece in ahead:
                size += len(piece if isinstance(piece, str) else piece.raw)
                if isinstance(piece, Passage):
                    yield Part(piece.prose, size)
                    size = 0

        def write(versions: Iterator[Sequence[Version]], count: int) -> list[tuple[Any, float]]:
            drafts = [(list[str](), list[float]()) for _ in range(count)]
            for piece in behind:
                own = next(versions) if isinstance(piece, Passage) else [Version(None, 0)] * count
                for (texts, scores), (prose, score) in zip(drafts, own, strict=True):
                    if isinstance(piece, str) or prose is None:
                        texts.append(piece if isinstance(piece, str) else piece.raw)
                    else:
                        texts.append(piece.write(prose))
                        scores.append(score)
            return [("".join(texts), fmean(scores or [0])) for texts, scores in drafts]

        return parts(), write


@dataclass(frozen=True)
class TimedDocument:
    transcript: Transcript
    line_length: int
    bilingual: bool

    @property
    def size(self) -> int:
        return sum(len(segment.text) for segment in self.transcript.segments)

    def open(self) -> tuple[Iterator[Part], Write]:
        rewriting = Rewriting(self.transcript, self.line_length, self.bilingual)

        def write(versions: Iterator[Sequence[Version]], _: int) -> list[tuple[Any, float]]:
            best = (own[0].prose for own in islice(versions, len(rewriting.runs)))
            return [(rewriting.rewritten(best), 0.0)]

        sizes = (sum(len(p) for p in run.prose if isinstance(p, str)) for run in rewriting.runs)
        return map(Part, (run.prose for run in rewriting.runs), sizes), write
