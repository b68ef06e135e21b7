"""Runs the command line as a user would."""

import subprocess
import sys

PUNCTUATE = ("punctuate", "--model", "punct-en-tiny")


def run(*arguments, stdin=b""):
    """The finished process, with its output decoded and its line ends untouched."""
    command = [sys.executable, "-m", "onnxpipe", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=120, check=False)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done
