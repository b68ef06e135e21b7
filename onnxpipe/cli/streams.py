"""Where a command's text comes from and goes to. All of it is checked before a model loads."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from onnxpipe.errors import InputError, StorageError
from onnxpipe.formats.files import write_atomically
from onnxpipe.formats.text import decode_text, read_text

STANDARD = Path("-")


@dataclass(frozen=True)
class Input:
    """A text, and the file that it came from, if any."""

    text: str
    path: Path | None = None


def check_one_input(files: Sequence[Path] | None, text: str | None) -> None:
    if text is not None and files:
        raise InputError("Both --text and a file were given. Give just one.")
    if text is None and not files and sys.stdin.isatty():
        raise InputError("There is no input. Name a file, give --text, or pipe text in.")


def read_inputs(
    files: Sequence[Path] | None, text: str | None, encoding: str | None
) -> list[Input]:
    check_one_input(files, text)
    if text is not None:
        return [Input(text)]
    return [
        Input(decode_text(sys.stdin.buffer.read(), "Standard input", encoding))
        if path == STANDARD
        else Input(read_text(path, encoding), path)
        for path in files or [STANDARD]
    ]


def check_target(target: Path | None, inputs: Sequence[Input]) -> Path | None:
    """`target` as a file that can be written and is no input, or None for standard output."""
    if target is None or target == STANDARD:
        return None
    if os.path.isdir(target):  # noqa: PTH112  (this one never raises)
        raise InputError(f"{target} is a folder. Give -o a file's name.")
    if not os.path.isdir(target.parent):  # noqa: PTH112
        raise InputError(f"There is no folder {target.parent} to write to. Create it first.")
    if os.path.exists(target) and any(i.path and i.path.samefile(target) for i in inputs):  # noqa: PTH110
        raise InputError(f"{target} is an input, and would be lost. Give -o another name.")
    return target


def plan_targets(output: Path | None, inputs: Sequence[Input]) -> list[Path | None]:
    """Where each input's result goes. In a folder, a result takes its input's name."""
    if output is None or output == STANDARD or not os.path.isdir(output):  # noqa: PTH112
        if output not in (None, STANDARD) and len(inputs) > 1:
            raise InputError(f"Several inputs need a folder to go to. Create {output} first.")
        return [check_target(output, inputs)] * len(inputs)
    names = [item.path.name for item in inputs if item.path]
    if len(set(names)) < len(inputs):
        raise InputError(f"To go into {output}, each input must be a file with a name of its own.")
    return [check_target(output / name, inputs) for name in names]


def emit(content: str | bytes, target: Path | None) -> None:
    """Writes UTF-8 with no translation of line ends, whatever the platform and locale."""
    data = content.encode() if isinstance(content, str) else content
    if target:
        write_atomically(target, data)
        return
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # The reader has all it wants. Typer ends the program quietly.
        raise
    except OSError as error:
        # What is still buffered would fail again, noisily, as the program exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise StorageError(
            f"Could not write to standard output: {error.strerror}. Send it somewhere else."
        ) from error


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """A bar on stderr, if that is a terminal. It only pulses while the total is unknown."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)
