"""Standard input as it arrives."""

import codecs
import sys
from collections.abc import Iterator
from itertools import chain

from onnxpipe.formats.text import decode_text
from onnxpipe.formats.transcripts.sniffing import is_surely_prose

NAME = "Standard input"
_READ_SIZE = 1 << 16
_ENOUGH_TO_TELL = 4096


def _pieces(encoding: str | None) -> Iterator[str]:
    """Bytes that aren't what was expected are read to the end, for `decode_text` to judge."""
    source = sys.stdin.buffer
    if encoding:
        decode_text(bytes(4), NAME, encoding)  # Refuses an unknown encoding.
    decoder, first = codecs.getincrementaldecoder(encoding or "utf-8")(), True
    while True:
        data = source.read1(_READ_SIZE)  # type: ignore[union-attr]
        held = decoder.getstate()[0]
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError:
            text = None
        if text is None or (first and "\0" in text):
            yield decode_text(held + data + source.read(), NAME, encoding)
            return
        if text:
            yield text.removeprefix("\ufeff") if first else text
            first = False
        if not data:
            return


def read_stdin(encoding: str | None) -> Iterator[str] | str:
    """Plain text in pieces, or whole what may be a file of another format."""
    pieces, head = _pieces(encoding), ""
    for piece in pieces:
        head += piece
        if is_surely_prose(head):
            return chain([head], pieces)
        if len(head) > _ENOUGH_TO_TELL:
            break
    return head + "".join(pieces)
