"""Runs a command of ours in a process of its own, for its time and its memory."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import IO


def measured(
    *arguments: str | Path, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None
) -> tuple[float, float]:
    """Seconds with start-up, and peak megabytes. The peak is never below the caller's own."""
    command, began = [sys.executable, "-m", "onnxpipe", *arguments], time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdin=stdin, stdout=stdout).pid, 0)
    if status:
        raise SystemExit(f"onnxpipe {arguments[0]} failed.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - began, megabytes
