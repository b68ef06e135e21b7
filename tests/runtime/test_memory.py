"""What is left in memory after a vocabulary has been read."""

import platform
import subprocess
import sys

import pytest

SCRIPT = """
import gc
from pathlib import Path
from onnxpipe.runtime.memory import many_small_objects

def resident_pages():
    return int(Path("/proc/self/statm").read_text().split()[1])

with many_small_objects():
    assert not gc.isenabled()
    kept = [b"x" * 20_000 + bytes(number % 2) for number in range(2000)][99::100]
    before = resident_pages()
assert gc.isenabled() and resident_pages() < before / 2, (before, resident_pages())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is trimmed")
def test_the_gaps_between_kept_objects_go_back_to_the_system():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
