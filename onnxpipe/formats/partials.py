"""Makes the hidden `.partial` files in which results are put together, and clears abandoned ones.

A writer holds a lock on its partial file, and the system lets go of that if the writer is killed.
"""

import os
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from onnxpipe.lazy import lazy_re

if sys.platform != "win32":
    import fcntl

# Version 0.1 wrote these names without the prefix, and took no lock.
_NAME = lazy_re(r"\.(?P<locked>onnxpipe-)?[0-9a-f]{16}\.partial")
_IDLE_SECONDS = 3600
# A folder of more entries is cleared once in a process, or filling it would take quadratic time.
_MANY_ENTRIES = 500
_cleared_once: set[Path] = set()


def _is_open_anywhere(status: os.stat_result) -> bool:
    for descriptors in Path("/proc").glob("[0-9]*/fd"):
        with suppress(OSError):
            for link in descriptors.iterdir():
                with suppress(OSError):
                    if os.path.samestat(link.stat(), status):
                        return True
    return False


def _is_unused(path: Path, status: os.stat_result) -> bool:
    """Judges a partial file that has no lock: by the open files if they show, or else by age."""
    sees_its_owner = Path("/proc/self/fd").is_dir() and os.geteuid() in (0, status.st_uid)
    if sees_its_owner and stat.S_ISREG(status.st_mode):
        return not _is_open_anywhere(status)
    changed = max(each.lstat().st_mtime for each in (path, *path.rglob("*")))
    return time.time() - changed > _IDLE_SECONDS


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _remove_if_abandoned(path: Path, *, was_locked: bool) -> None:
    status = path.lstat()
    if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
        return
    if was_locked and sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)  # Raises if a writer has it.
            _remove(path)
        finally:
            os.close(descriptor)
    elif _is_unused(path, status):
        _remove(path)


def clear_abandoned(folder: Path) -> None:
    """Deletes the partial files and folders in `folder` whose writers are gone. It never fails."""
    if folder in _cleared_once:
        return
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208  (names alone are much faster)
        if len(names) > _MANY_ENTRIES:
            _cleared_once.add(folder)
        for found in filter(None, map(_NAME.fullmatch, names)):
            with suppress(OSError):
                _remove_if_abandoned(folder / found[0], was_locked=bool(found["locked"]))


def _lock(path: Path, stack: ExitStack) -> bool:
    """Locks `path` until `stack` closes. Returns False if another run has cleared it first."""
    if sys.platform != "win32":
        with suppress(OSError):  # Where there are no locks, nobody else gets one to clear it with.
            descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_WRONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
    return path.exists()


@contextmanager
def partial_in(folder: Path, *, is_folder: bool = False, private: bool = False) -> Iterator[Path]:
    """Yields a new hidden file or folder in `folder`, which is deleted unless it gets renamed.

    Only its owner can read a `private` file.
    """
    clear_abandoned(folder)
    with ExitStack() as stack:
        while True:
            path = folder / f".onnxpipe-{secrets.token_hex(8)}.partial"
            if is_folder:
                path.mkdir(parents=True)
            else:
                path.touch(0o600 if private else 0o666, exist_ok=False)
            stack.callback(_remove, path)
            if _lock(path, stack):
                break
        yield path
