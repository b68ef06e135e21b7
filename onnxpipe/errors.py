"""The errors and notices that a user can meet. Each is one line: the cause, then the fix."""

import difflib
import math
import warnings
from collections.abc import Iterable
from numbers import Integral


class OnnxpipeError(Exception):
    """Base class of every error that onnxpipe raises on purpose."""


class InputError(OnnxpipeError, ValueError):
    """A text, an input file or an option can't be used as it is."""


class BrokenLineError(InputError):
    """The reader that knows the file's name puts that in front."""

    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"line {number}: {problem}")


class ModelError(OnnxpipeError, ValueError):
    """A model is unknown, malformed, unsupported or meant for another task."""


class MissingFileError(OnnxpipeError, FileNotFoundError):
    """An input file or one of a model's files isn't there."""


class MissingLibraryError(OnnxpipeError, ImportError):
    """One of the optional extras isn't installed."""


class StorageError(OnnxpipeError, OSError):
    """A file or folder can't be read or written."""


class DownloadError(OnnxpipeError, ConnectionError):
    """The hub refused a model or couldn't be reached."""


class DeviceError(OnnxpipeError, RuntimeError):
    """The device that was asked for can't run the model."""


class Notice(UserWarning):
    """The work went on, but not quite as the caller may assume."""


def notify(message: str) -> None:
    """Issues a `Notice`."""
    warnings.warn(message, Notice, stacklevel=2)


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(". ") if lines else type(error).__name__


def suggestion(given: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    near = difflib.get_close_matches(given[:100].lower(), list(known), n=1)
    return f" Did you mean '{near[0]}'?" if near else ""


def check_count(name: str, value: object, least: int, most: float = math.inf) -> None:
    """Refuses an option that isn't a whole number in its range."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
