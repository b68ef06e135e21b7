"""Takes a command through its inputs one by one."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TypeVar

from onnxpipe.cli import live, streams
from onnxpipe.cli.destinations import Source
from onnxpipe.errors import DeviceError, InputError, OnnxpipeError
from onnxpipe.formats.text import LINE_END

T = TypeVar("T")


class _NoModelError(Exception):
    """Carries an error that would meet every file alike past the handler for one."""


def once(load: Callable[[], T]) -> Callable[[], T]:
    """Loads a model when it is first needed, so that a bad input doesn't wait for a download."""

    @cache
    def loaded() -> T:
        try:
            return load()
        except OnnxpipeError as error:
            raise _NoModelError from error

    return loaded


def for_each(sources: Sequence[Source], verb: str, run: Callable[[Source, str], None]) -> None:
    """Goes on past a bad file, and ends with an error that lists those. `run` gets a label too."""
    failed = []
    for number, source in enumerate(sources, 1):
        try:
            run(source, f"{source.name} ({number} of {len(sources)})" if sources[1:] else verb)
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


def finished(text: str) -> str:
    return text if not text or LINE_END.match(text[-1]) else text + "\n"


def show(pieces: Iterable[str]) -> None:
    """Writes to standard output, and ends on a line end."""
    last = "\n"
    for piece in filter(None, pieces):
        streams.emit(piece, None)
        last = piece[-1]
    streams.emit(finished(last)[1:], None)
