"""Keeps down the time and memory that reading a large vocabulary takes."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def many_small_objects() -> Iterator[None]:
    """Pauses the search for cycles, and afterwards hands the freed memory back to the system.

    A vocabulary's many lists would keep setting that search off. Parsing one also leaves tens of
    megabytes in glibc's heap, which the mapped weights can't use.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))
