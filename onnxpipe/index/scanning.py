"""Which files a run takes, which have been deleted, and what the index calls them."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from onnxpipe.errors import InputError, MissingFileError
from onnxpipe.formats.files import files_under
from onnxpipe.index.sources import EXTENSIONS, kind_of
from onnxpipe.index.store import Known
from onnxpipe.pipelines.base import as_list

_CLOCK_TICK = 2e9  # The coarsest that a file system stamps, in nanoseconds.


def as_paths(given: Any) -> list[Path]:
    """Absolute ones. A link to a file keeps its own name."""
    paths = []
    for each in [given] if isinstance(given, str | os.PathLike) else as_list(given):
        if not isinstance(each, str | os.PathLike) or not os.fspath(each) or "\0" in str(each):
            raise InputError(f"{each!r:.60} isn't a path. Give a text as {{name: text}}.")
        path = Path(os.path.expanduser(each))  # noqa: PTH111  (these never raise)
        paths.append(path.resolve() if os.path.isdir(path) else path.parent.resolve() / path.name)  # noqa: PTH112
    return paths


def name_of(path: Path, index: Path) -> str:
    """A file under the index's folder is named from there, so that the two can move together."""
    return (
        path.relative_to(index.parent) if path.is_relative_to(index.parent) else path
    ).as_posix()


def stamp_of(path: Path) -> tuple[str, int]:
    """What changes whenever the file does, or nothing if it is too fresh to tell, and its size."""
    with suppress(OSError):
        status = path.stat()
        settled = abs(time.time_ns() - status.st_mtime_ns) > _CLOCK_TICK
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return stamp if settled else "", status.st_size
    return "", 0


def known_under(roots: Iterable[Path], known: Mapping[str, Known], index: Path) -> Iterator[str]:
    wanted = set(roots)
    for name, (stamp, _) in known.items():
        path = index.parent / name
        if stamp is not None and (path in wanted or not wanted.isdisjoint(path.parents)):
            yield name


def deleted(roots: list[Path], known: Mapping[str, Known], index: Path) -> list[str]:
    """Outside `roots`, a file whose folder is gone too may be on a disk that isn't mounted."""
    paths = {name: index.parent / name for name, own in known.items() if own.stamp is not None}
    covered = set(known_under(roots, known, index))
    gone = (name for name, path in paths.items() if not os.path.exists(path))  # noqa: PTH110
    return [name for name in gone if name in covered or os.path.isdir(paths[name].parent)]  # noqa: PTH112


def find_files(
    roots: list[Path], known: Mapping[str, Known], index: Path, images: bool
) -> dict[Path, bool]:
    """Each file, and whether it was named itself. Pictures come last."""
    files: dict[Path, bool] = {}
    for root in roots:
        if os.path.isdir(root):  # noqa: PTH112
            found = (p for p in files_under(root, EXTENSIONS) if images or kind_of(p) == "text")
            files = {path: False for path in found if os.path.isfile(path)} | files  # noqa: PTH113
        elif os.path.isfile(root):  # noqa: PTH113
            files[root] = True
        elif not any(known_under([root], known, index)):
            raise MissingFileError(f"There is no file or folder {root!s:.300}. Check the path.")
    files.pop(index, None)
    if not files and not known:
        raise InputError(
            f"There is nothing to index. Name files that end in {' '.join(sorted(EXTENSIONS))}."
        )
    return dict(sorted(files.items(), key=lambda pair: (kind_of(pair[0]) == "image", pair[0])))
