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


def after(prelude, *arguments):
    """The command line of a process that runs some Python first."""
    script = f"{prelude}\nfrom onnxpipe.cli import main\nmain()"
    return [sys.executable, "-c", script, *map(str, arguments)]


def run_after(prelude, *arguments):
    command = after(prelude, *arguments)
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def refusal(done):
    """The one line of a command that failed and gave no result."""
    assert done.returncode in (1, 2) and not done.stdout, (done.stdout, done.stderr)
    (line,) = done.stderr.splitlines()
    return line
