"""Which files a command takes, and where each one's result goes."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from onnxpipe.cli.streams import STANDARD, check_target
from onnxpipe.errors import InputError, StorageError
from onnxpipe.formats.files import files_under, write_atomically
from onnxpipe.formats.transcripts.transcript import Transcript, plan_files


@dataclass(frozen=True)
class Source:
    """A file and its name in an output folder. Standard input and `--text` have neither."""

    path: Path | None = None
    name: Path | None = None


def _is_folder(path: Path | None) -> bool:
    return path not in (None, STANDARD) and os.path.isdir(str(path))  # noqa: PTH112  (never raises)


def _identity(path: Path) -> object:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return path.absolute()


def _inside(folder: Path, output: Path | None, extensions: Collection[str]) -> Iterator[Source]:
    """The results of an earlier run are left out."""
    skipped = output and _identity(output)
    for path in files_under(folder, extensions, lambda inner: _identity(inner) == skipped):
        yield Source(path, path.relative_to(folder))


def find_sources(
    files: Sequence[Path], output: Path | None, extensions: Collection[str]
) -> list[Source]:
    sources = []
    for path in files:
        if not _is_folder(path):
            sources.append(Source() if path == STANDARD else Source(path, Path(path.name)))
        elif found := list(_inside(path, output, extensions)):
            sources += found
        else:
            raise InputError(
                f"{path} has nothing to read. Name files that end in {' '.join(extensions)}."
            )
    return sources or [Source()]


class Destinations:
    """Checks what it can before any work is done. No input is written over, unless `in_place`.

    `extensions` are those of the files to take from a folder. `in_place` is None for a command
    with no such flag. A `tag` goes before each result's extension, as in `talk.de.srt`.
    """

    def __init__(
        self,
        files: Sequence[Path],
        output: Path | None,
        extensions: Collection[str],
        *,
        format: str | None = None,
        in_place: bool | None = None,
        tag: str = "",
    ) -> None:
        self.sources = find_sources(files, output, extensions)
        self._in_place, self._tag = in_place, re.sub(r"\W+", "-", tag)
        self._output = None if output == STANDARD else output
        self._taken = {_identity(source.path) for source in self.sources if source.path}
        self._written: set[object] = set()
        several = len(self.sources) > 1 or any(map(_is_folder, files))
        self._folder = bool(self._output) and (several or _is_folder(output))
        named = all(source.path for source in self.sources)
        if in_place and (output or not named):
            raise InputError("--in-place takes files, and no -o. Give just one of the two.")
        if self._output and not self._folder:
            check_target(self._output, [])
        elif self._output:
            if not _is_folder(output) and (
                self._output.suffix.lower() in extensions or os.path.lexists(self._output)
            ):
                raise InputError(f"Several inputs need a folder to go to, and {output} is none.")
            if not named or len({source.name for source in self.sources}) < len(self.sources):
                raise InputError(
                    f"To go into {output}, each input must be a file with a name of its own."
                )
        for source in self.sources if self._output else ():
            self._check(self._target(source, format))

    @property
    def standard(self) -> bool:
        """Whether results go to standard output."""
        return not self._output and not self._in_place

    def _target(self, source: Source, new_format: str | None) -> Path:
        if self._folder and self._output and source.name:
            name = source.name.with_suffix(f".{new_format}") if new_format else source.name
            target = self._output / name
        else:
            target = self._output or source.path or STANDARD
        return target.with_stem(f"{target.stem}.{self._tag}") if self._tag else target

    def _check(self, target: Path) -> None:
        if not self._in_place and _identity(target) in self._taken:
            other = "" if self._in_place is None else ", or use --in-place"
            raise InputError(
                f"{target} is an input, and would be lost. Give -o another name{other}."
            )
        if not self._in_place and _identity(target) in self._written:
            raise InputError(f"{target} is another input's result. Give the two different names.")

    def write(
        self, source: Source, transcript: Transcript, read_as: str | None, format: str | None
    ) -> None:
        """In a folder or in place, a file keeps its true format, whatever its extension says."""
        kind = format or transcript.format
        if self._in_place and kind != read_as:
            raise InputError(f"--in-place can't turn {source.path} into {kind}. Use -o instead.")
        target = self._target(source, format or (kind if kind != read_as else None))
        named = kind if self._folder or self._in_place else format
        self._save(target, plan_files(transcript, target, named))

    def write_text(self, source: Source, text: str) -> None:
        target = self._target(source, None)
        self._save(target, {target: text.encode()})

    def _save(self, target: Path, files: Mapping[Path, bytes]) -> None:
        for path in files:
            self._check(path)
        if self._folder:
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise StorageError(
                    f"Could not create {target.parent}: {error.strerror}. Give -o another folder."
                ) from error
        for path, content in files.items():
            write_atomically(path, content)
            self._written.add(_identity(path))
