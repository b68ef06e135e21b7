"""What `onnxpipe punctuate` does with its inputs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from onnxpipe.cli import live, runs, streams
from onnxpipe.cli.destinations import Destinations, Source
from onnxpipe.formats.transcripts.layout import LINE_LENGTH
from onnxpipe.formats.transcripts.transcript import Transcript

if TYPE_CHECKING:
    from onnxpipe.pipelines.punctuator import Punctuator


@dataclass
class Run:
    punctuator: Callable[[], "Punctuator"]
    destinations: Destinations
    format: str | None
    text: str | None
    encoding: str | None
    case: bool
    replace_marks: bool
    resegment: bool
    line_length: int | None
    lookahead: int | None

    def all(self) -> None:
        runs.for_each(self.destinations.sources, "Punctuating", self._one)

    def _read(self, source: Source) -> Transcript | Iterator[str]:
        if source.path:
            return Transcript.read(source.path, encoding=self.encoding)
        if self.text is not None:
            return _plain(self.text)
        content = live.read_stdin(self.encoding)
        unconverted = self.format in (None, "txt") and not self.resegment
        if not isinstance(content, str) and self.destinations.standard and unconverted:
            return content
        return Transcript.parse(
            content if isinstance(content, str) else "".join(content), name=live.NAME
        )

    def _one(self, source: Source, label: str) -> None:
        given = self._read(source)
        options = {"case": self.case, "replace_marks": self.replace_marks}
        if not isinstance(given, Transcript):
            runs.show(self.punctuator().stream(given, lookahead=self.lookahead, **options))
            return
        with streams.progress_bar(label) as progress:
            if given.format == "txt":
                text = self.punctuator()(given.text, progress=progress, **options)
                result = _plain(text if source.path else runs.finished(text))
            else:
                result = self.punctuator()(given, progress=progress, **options)
        if self.resegment:
            result = result.resegment(line_length=self.line_length or LINE_LENGTH)
        if self.destinations.standard:
            runs.show([result.render(self.format)])
        else:
            self.destinations.write(source, result, given.format, self.format)


def _plain(text: str) -> Transcript:
    return Transcript.parse(text, format="txt")
