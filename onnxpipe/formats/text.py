"""Decodes plain text files in the encodings and with the line ends that people save them in."""

import codecs
from collections.abc import Iterable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

from onnxpipe.errors import InputError, notify
from onnxpipe.formats.binary import binary_kind
from onnxpipe.formats.files import read_bytes
from onnxpipe.lazy import lazy_re

# Lines are split at this. `str.splitlines` also breaks at form feeds and U+2028, which shifts rows.
LINE_END = lazy_re(r"\r\n|\r|\n")
_READ_SIZE = 1 << 16


class BinaryFileError(InputError):
    """A file that should hold text doesn't."""


def _refuse_known_binary(data: bytes, origin: str) -> None:
    if kind := binary_kind(data, origin):
        fix = "Transcribe it first" if kind == "a recording" else "Save or export it as text"
        raise BinaryFileError(f"{origin} is {kind}, and doesn't look like text. {fix}.")


def _count_lines(text: str, after_return: bool = False) -> int:
    """Counts the line ends in a piece of text, which may begin in the middle of a CRLF."""
    ends = text.count("\n") + text.count("\r") - text.count("\r\n")
    return ends - (after_return and text.startswith("\n"))


class _Position(NamedTuple):
    """Says where in a stream some bytes begin."""

    line: int = 1
    after_return: bool = False

    def after(self, text: str) -> "_Position":
        return _Position(self.line + _count_lines(text, self.after_return), text.endswith("\r"))

    def bad_byte(self, error: UnicodeDecodeError) -> str:
        """Names the byte that a decoder stopped at, with its line."""
        line = self.after(error.object[: error.start].decode(error.encoding, "replace")).line
        return f"line {line} has the byte 0x{error.object[error.start]:02X}"


_START = _Position()


def _wrong_encoding(origin: str, encoding: str, error: Exception, start: _Position) -> InputError:
    problem, fix = str(error), "Name its real encoding"
    if isinstance(error, UnicodeDecodeError):
        problem = f"{start.bad_byte(error)}, which isn't valid there"
        fix = "Correct that line, or name its real encoding"
    return InputError(f"Could not read {origin} as {encoding}: {problem}. {fix}.")


def decode_text(data: bytes, origin: str, encoding: str | None = None) -> str:
    """Turns bytes into text, without a byte order mark and with line ends as they are.

    Without an `encoding`, valid UTF-8 is read as that, and anything else is detected. A legacy
    encoding can only be guessed, so a notice names the guess. `origin` names the data in messages.
    """
    _refuse_known_binary(data, origin)
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise _wrong_encoding(origin, encoding, error, _START) from error
    return _decode_unnamed(data, origin, _START)


def _decode_unnamed(data: bytes, origin: str, start: _Position) -> str:
    """Decodes bytes whose encoding the user hasn't named."""
    cause = "it has zero bytes"
    if b"\0" not in data:
        try:
            return data.removeprefix(codecs.BOM_UTF8).decode()
        except UnicodeDecodeError as error:
            cause = start.bad_byte(error)
    not_text = BinaryFileError(f"{origin} doesn't look like text. If it is, name its --encoding.")
    if (name := _detect_encoding(data)) is None:
        raise not_text
    try:
        text = data.decode(name)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{origin} looks like {name}, but is cut short or damaged: {start.bad_byte(error)}. "
            "Save it anew, or name its --encoding."
        ) from error
    if "\0" in text:
        raise not_text
    if not name.startswith("utf"):
        notify(
            f"{origin} isn't UTF-8, and was read as {name}, because {cause}. If that is a stray "
            "byte, correct it, or accents will be wrong. For another encoding, give --encoding."
        )
    return text.removeprefix("\ufeff")


def _detect_encoding(data: bytes) -> str | None:
    """Returns the name of the codec that fits `data` best, or None if it isn't text."""
    import chardet

    # With the code pages of DOS and old Macs among the choices, short Western files go wrong.
    eras = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
    return chardet.detect(
        data,
        encoding_era=eras,
        max_bytes=len(data),  # The first byte that isn't ASCII may come late.
        prefer_superset=True,
        compat_names=False,
        no_match_encoding=None,
    )["encoding"]


def decode_stream(source: BufferedReader, origin: str, encoding: str | None) -> Iterator[str]:
    """Yields a stream's text as it arrives.

    If no `encoding` is named and the bytes aren't UTF-8, it reads all the rest to detect it.
    """
    if encoding:
        decode_text(bytes(4), origin, encoding)  # Refuses an unknown encoding.
    decoder, first = codecs.getincrementaldecoder(encoding or "utf-8")(), True
    position = _START
    while True:
        data = source.read1(_READ_SIZE)
        if first:
            _refuse_known_binary(data, origin)
        held = decoder.getstate()[0]
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            if encoding:
                raise _wrong_encoding(origin, encoding, error, position) from error
            text = None
        if text is None or (first and not encoding and "\0" in text):
            yield _decode_unnamed(held + data + source.read(), origin, position)
            return
        if text:
            position = position.after(text)
            yield text.removeprefix("\ufeff") if first else text
            first = False
        if not data:
            return


def read_text(path: Path, encoding: str | None = None) -> str:
    """Reads a user's text file, and detects its encoding unless one is given."""
    return decode_text(read_bytes(path), str(path), encoding)


def lines_of(pieces: Iterable[str]) -> Iterator[str]:
    """Yields the lines of a text that arrives in pieces, without their ends.

    Blank lines count too, but a final line end doesn't begin another line.
    """
    held: list[str] = []
    after_return = False
    for piece in filter(None, pieces):
        *whole, rest = LINE_END.split(piece.removeprefix("\n") if after_return else piece)
        after_return = piece.endswith("\r")
        for line in whole:
            yield "".join([*held, line])
            held.clear()
        held.append(rest)
    if any(held):
        yield "".join(held)
