"""The speed of `punct-en` beside that of an earlier commit, such as a release.

python -m benchmarks.release TED_FILE COMMIT [--rounds N]
"""

import argparse
import io
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from benchmarks.kernels import THREADS, WORDS
from training.evaluate import read_ted

ROOT = Path(__file__).parents[1]
# Runs in a folder that has the package, and so imports that one. The first call is a warm-up.
_TIMED = f"""
import sys, time, onnxpipe
punctuate, text = onnxpipe.Punctuator("punct-en", device="cpu", threads={THREADS}), sys.stdin.read()
punctuate(text)
began = time.perf_counter()
punctuate(text)
print(time.perf_counter() - began)
"""


def seconds(folder: Path | str, text: str) -> float:
    """Times the package in `folder` on a text, in a process of its own."""
    command = [sys.executable, "-c", _TIMED]
    return float(subprocess.check_output(command, input=text, cwd=folder, encoding="utf-8"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ted", type=Path)
    parser.add_argument("commit")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    text = " ".join(read_ted(args.ted).words[:WORDS])

    archive = subprocess.check_output(["git", "archive", args.commit, "onnxpipe"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as earlier, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(earlier, filter="data")
        rounds = [(seconds(earlier, text), seconds(ROOT, text)) for _ in range(args.rounds)]
    then, now = map(statistics.median, zip(*rounds, strict=True))
    ratios = sorted(a / b for a, b in rounds)
    print(
        f"{args.commit} takes {then:.2f} s, and this tree {now:.2f} s. The ratio is "
        f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})."
    )


if __name__ == "__main__":
    main()
