"""What `onnxpipe punctuate` does with its inputs."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from onnxpipe.cli import live, streams
from onnxpipe.cli.destinations import Destinations, Source
from onnxpipe.errors import DeviceError, InputError, OnnxpipeError
from onnxpipe.formats.text import LINE_END
from onnxpipe.formats.transcripts.layout import LINE_LENGTH
from onnxpipe.formats.transcripts.transcript import Transcript

if TYPE_CHECKING:
    from onnxpipe.pipelines.punctuator import Punctuator


class _NoModelError(Exception):
    """Carries an error that would meet every file alike past the handler for one."""


@dataclass
class Run:
    """`load` is called once, when the first input has been read."""

    load: Callable[[], "Punctuator"]
    destinations: Destinations
    text: str | None
    encoding: str | None
    case: bool
    replace_marks: bool
    resegment: bool
    line_length: int | None
    lookahead: int | None

    @cached_property
    def _punctuator(self) -> "Punctuator":
        try:
            return self.load()
        except OnnxpipeError as error:
            raise _NoModelError from error

    def all(self) -> None:
        """Goes on past a bad file, and ends with an error that lists those."""
        sources, failed = self.destinations.sources, []
        for number, source in enumerate(sources):
            try:
                self._one(source, number)
            except _NoModelError as error:
                raise error.__cause__ or error from None
            except OnnxpipeError as error:
                if len(sources) == 1 or isinstance(error, DeviceError):
                    raise
                failed.append(name := str(source.path or live.NAME))
                message = str(error) if name in str(error) else f"{name}: {error}"
                print(f"onnxpipe: error: {' '.join(message.splitlines())}", file=sys.stderr)
        if failed:
            raise InputError(f"{len(failed)} of {len(sources)} files failed: {', '.join(failed)}")

    def _read(self, source: Source) -> Transcript | Iterator[str]:
        if source.path:
            return Transcript.read(source.path, encoding=self.encoding)
        if self.text is not None:
            return _plain(self.text)
        content = live.read_stdin(self.encoding)
        unconverted = self.destinations.format in (None, "txt") and not self.resegment
        if not isinstance(content, str) and self.destinations.standard and unconverted:
            return content
        return Transcript.parse(
            content if isinstance(content, str) else "".join(content), name=live.NAME
        )

    def _one(self, source: Source, number: int) -> None:
        given = self._read(source)
        options = {"case": self.case, "replace_marks": self.replace_marks}
        if not isinstance(given, Transcript):
            _print(self._punctuator.stream(given, lookahead=self.lookahead, **options))
            return
        count = len(self.destinations.sources)
        label = f"{source.name} ({number + 1} of {count})" if count > 1 else "Punctuating"
        with streams.progress_bar(label) as progress:
            if given.format == "txt":
                text = self._punctuator(given.text, progress=progress, **options)
                unfinished = text and not source.path and not LINE_END.match(text[-1])
                result = _plain(text + "\n" if unfinished else text)
            else:
                result = self._punctuator(given, progress=progress, **options)
        if self.resegment:
            result = result.resegment(line_length=self.line_length or LINE_LENGTH)
        if self.destinations.standard:
            _print([result.render(self.destinations.format)])
        else:
            self.destinations.write(source, result, given.format)


def _plain(text: str) -> Transcript:
    return Transcript.parse(text, format="txt")


def _print(pieces: Iterable[str]) -> None:
    """Ends on a line end."""
    last = "\n"
    for piece in filter(None, pieces):
        streams.emit(piece, None)
        last = piece[-1]
    if not LINE_END.match(last):
        streams.emit("\n", None)
