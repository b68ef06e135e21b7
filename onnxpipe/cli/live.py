"""Standard input as it arrives."""

import sys
from collections.abc import Iterator
from io import BufferedReader
from itertools import chain
from typing import cast

from onnxpipe.formats.text import decode_stream
from onnxpipe.formats.transcripts.sniffing import is_surely_prose

NAME = "Standard input"
_ENOUGH_TO_TELL = 4096


def read_stdin(encoding: str | None) -> Iterator[str] | str:
    """Plain text in pieces, or whole what may be a file of another format."""
    pieces, head = decode_stream(cast(BufferedReader, sys.stdin.buffer), NAME, encoding), ""
    for piece in pieces:
        head += piece
        if is_surely_prose(head):
            return chain([head], pieces)
        if len(head) > _ENOUGH_TO_TELL:
            break
    return head + "".join(pieces)
