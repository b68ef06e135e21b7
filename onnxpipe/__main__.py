"""Lets `python -m onnxpipe` run the command line."""

from onnxpipe.cli import main

main()
