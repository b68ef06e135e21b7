"""What `onnxpipe embed` does with its inputs. Rows are read, embedded and written as they come."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, islice, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onnxpipe.arrays import Floats
from onnxpipe.cli import live, streams
from onnxpipe.errors import InputError
from onnxpipe.formats import images, records
from onnxpipe.formats.files import atomic_file, reading
from onnxpipe.formats.records import Record
from onnxpipe.formats.text import decode_stream, lines_of
from onnxpipe.formats.vectors import json_line, vector_format, write_matrix

if TYPE_CHECKING:
    from onnxpipe.pipelines.embedder import Embedder

_PICTURES_AT_ONCE = 64


@dataclass
class Run:
    files: Sequence[Path]
    text: str | None
    output: Path | None
    field: str | None
    format: str | None
    encoding: str | None

    def _records(self, path: Path) -> Iterator[Record]:
        standard = path == streams.STANDARD
        origin = live.NAME if standard else str(path)
        source: Any = nullcontext(sys.stdin.buffer) if standard else reading(path)
        with source as file:
            lines = lines_of(decode_stream(file, origin, self.encoding))
            head = list(islice(lines, 1))
            kind = self.format or records.EXTENSIONS.get(path.suffix.lower())
            if kind is None and self.field is not None:
                kind = "jsonl" if "".join(head).lstrip().startswith("{") else "csv"
            yield from records.READERS[kind or "lines"](chain(head, lines), origin, self.field)

    def _check(self) -> bool:
        """Whether the inputs are pictures."""
        if self.format not in (None, *records.READERS):
            raise InputError(f"Unknown format {self.format!r}. Use lines, jsonl or csv.")
        for path in self.files:
            if path != streams.STANDARD and not path.is_fifo():
                with reading(path):
                    pass
        pictures = {path.suffix.lower() in images.EXTENSIONS for path in self.files}
        if len(pictures) > 1:
            raise InputError("Pictures and texts were given together. Embed each kind by itself.")
        return True in pictures

    def embed(self, load: Callable[[], "Embedder"], overflow: Any, prompt: str | None) -> None:
        pictures = self._check()
        inputs = [streams.Input("", path) for path in self.files if path != streams.STANDARD]
        suffix = vector_format(target := streams.check_target(self.output, inputs))
        rows: Iterator[Record]
        if pictures:
            rows = (Record(str(path), {"path": str(path)}) for path in self.files)
        elif self.text is not None:
            rows = iter([Record(self.text, {"text": self.text})])
        else:
            rows = chain.from_iterable(map(self._records, self.files or [streams.STANDARD]))
        rows = chain(list(islice(rows, 1)), rows)  # A wrong field shouldn't wait for a download.
        with streams.progress_bar("Embedding") as progress:
            embedder = load()
            if suffix == ".jsonl":
                rows, written = tee(rows)
            texts = (row.text for row in rows)
            vectors: Iterator[Floats]
            if pictures:
                groups = iter(lambda: list(islice(texts, _PICTURES_AT_ONCE)), [])
                vectors = chain.from_iterable(map(embedder.images, groups))
            else:
                vectors = embedder.stream(
                    texts, overflow=overflow, prompt=prompt, progress=progress
                )
            with atomic_file(target) if target else nullcontext() as file:
                if file and suffix == ".npy":
                    write_matrix(file, vectors, embedder.dimensions)
                    return
                for vector, row in zip(vectors, written, strict=True):
                    line = json_line(row.fields, vector)
                    file.write(line) if file else streams.emit(line, None)
