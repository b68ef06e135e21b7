"""Plain text files, as people save them."""

import codecs
import re
from pathlib import Path

import charset_normalizer

from onnxpipe.errors import InputError, notify
from onnxpipe.formats.files import read_bytes

# Not `str.splitlines`, which also breaks at form feeds and U+2028 and so would shift the rows.
LINE_END = re.compile(r"\r\n|\r|\n")
_UNICODE = ("ascii", "utf_8", "utf_16", "utf_32")


def decode_text(data: bytes, origin: str, encoding: str | None = None) -> str:
    """Text without its byte order mark, and with its line ends as they are.

    A legacy encoding can only be guessed, so a notice names the guess.
    """
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"Could not read {origin} as {encoding}: {error}. Name its real encoding."
            ) from error
    if b"\0" not in data:
        try:
            return data.removeprefix(codecs.BOM_UTF8).decode()
        except UnicodeDecodeError:
            pass
    guesses = charset_normalizer.from_bytes(data)
    guess = guesses.best()
    if guess is None or "\0" in str(guess):
        raise InputError(f"{origin} doesn't look like text. If it is, name its --encoding.")
    # Short Western text fits many code pages equally well, and this one is by far the commonest.
    rivals = (g for g in guesses if g.chaos <= guess.chaos and "cp1252" in g.could_be_from_charset)
    western = next(rivals, None)
    name = "cp1252" if western else guess.encoding
    if not name.startswith(_UNICODE):
        notify(f"{origin} isn't UTF-8, and was read as {name}. If that is wrong, give --encoding.")
    return str(western or guess)


def read_text(path: Path, encoding: str | None = None) -> str:
    return decode_text(read_bytes(path), str(path), encoding)


def split_lines(text: str) -> list[str]:
    """Every line, blank ones too. A final line end doesn't begin another."""
    lines = LINE_END.split(text)
    return lines if lines[-1] else lines[:-1]
