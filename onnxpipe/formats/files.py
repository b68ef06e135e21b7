"""Whole files in and out, with errors that say what to do."""

import json
import os
import secrets
import shutil
from pathlib import Path
from typing import Any

from onnxpipe.errors import MissingFileError, ModelError, StorageError, first_line


def read_bytes(path: Path) -> bytes:
    """A file's content."""
    try:
        return path.read_bytes()
    except FileNotFoundError as error:
        raise MissingFileError(f"There is no file {path}. Check the path.") from error
    except OSError as error:
        raise StorageError(
            f"Could not read {path}: {error.strerror}. Name a file that you can read."
        ) from error


def malformed(path: Path, problem: str | Exception) -> ModelError:
    """The error for a model's file that isn't what its name promises."""
    reason = problem if isinstance(problem, str) else first_line(problem)
    return ModelError(f"{path} is malformed: {reason}. Get a fresh copy of it.")


def read_model_text(path: Path) -> str:
    """One of a model's text files. They are UTF-8 by their formats' rules."""
    try:
        return read_bytes(path).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise malformed(path, "it isn't UTF-8 text") from error


def read_json(path: Path, kind: type = dict) -> Any:
    """One of a model's JSON files, whose top level must be a `kind`."""
    try:
        content = json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise malformed(path, error) from error
    if not isinstance(content, kind):
        raise malformed(path, f"it should hold a JSON {'object' if kind is dict else 'list'}")
    return content


def write_atomically(path: Path, content: bytes) -> None:
    """Writes all of `content`, or leaves `path` as it was."""
    try:
        if path.exists() and not path.is_file():  # A device or a pipe can't be replaced.
            path.write_bytes(content)
            return
        final = path.resolve()
        partial = final.with_name(f".{secrets.token_hex(8)}.partial")
        try:
            with partial.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if final.exists():
                shutil.copymode(final, partial)
            partial.replace(final)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(
            f"Could not write {path}: {error.strerror}. Name a file in a folder you can write to."
        ) from error
