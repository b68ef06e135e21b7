"""Plain text files, as people save them."""

import codecs
import re
from collections.abc import Iterable, Iterator
from io import BufferedReader
from pathlib import Path

from onnxpipe.errors import InputError, notify
from onnxpipe.formats.files import read_bytes

# Not `str.splitlines`, which also breaks at form feeds and U+2028 and so would shift the rows.
LINE_END = re.compile(r"\r\n|\r|\n")
_READ_SIZE = 1 << 16
_UNICODE = ("ascii", "utf_8", "utf_16", "utf_32")
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NOT_ASCII, _FEW_BYTES = re.compile(rb"[\x80-\xff]+"), 200
_SIGNS = "[€£©®°«»¿¡‘’“”„…–—•™\xa0]{0,2}"
_WESTERN = re.compile(f"{_SIGNS}[À-ÏÑ-ÖØ-Üßà-ïñ-öø-üœ]{{0,2}}{_SIGNS}")
_COMMON_CHINESE = re.compile(rb"(?:[\xa1\xa3\xb0-\xd7][\xa1-\xfe])+")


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
    name = _plainly_fitting(data) or _best_guess(data)
    if name is None or "\0" in (text := data.decode(name, "replace")):
        raise InputError(f"{origin} doesn't look like text. If it is, name its --encoding.")
    if not name.startswith(_UNICODE):
        notify(f"{origin} isn't UTF-8, and was read as {name}. If that is wrong, give --encoding.")
    return text.removeprefix("\ufeff")


def _plainly_fitting(data: bytes) -> str | None:
    """One of the two commonest legacy encodings, where there is too little to go by statistics."""
    runs = _NOT_ASCII.findall(data)
    if b"\0" in data or data.startswith(_BOMS) or sum(map(len, runs)) > _FEW_BYTES:
        return None
    if all(_WESTERN.fullmatch(run.decode("cp1252", "replace")) for run in runs):
        return "cp1252"
    # Korean fits Chinese's lower lead bytes, and has spaces between its words.
    korean = all(max(run[::2]) < 0xC9 for run in runs) and re.search(
        rb"[\xa1-\xfe] [\xb0-\xc8]", data
    )
    return "gb18030" if all(map(_COMMON_CHINESE.fullmatch, runs)) and not korean else None


def _best_guess(data: bytes) -> str | None:
    import charset_normalizer

    guesses = charset_normalizer.from_bytes(data)
    if (guess := guesses.best()) is None:
        return None
    # Western text fits many code pages equally well, and this one is by far the commonest.
    rivals = (g for g in guesses if g.chaos <= guess.chaos)
    return "cp1252" if any("cp1252" in g.could_be_from_charset for g in rivals) else guess.encoding


def decode_stream(source: BufferedReader, origin: str, encoding: str | None) -> Iterator[str]:
    """Text as it arrives.

    Bytes that aren't what was expected are read to the end, for `decode_text` to judge.
    """
    if encoding:
        decode_text(bytes(4), origin, encoding)  # Refuses an unknown encoding.
    decoder, first = codecs.getincrementaldecoder(encoding or "utf-8")(), True
    while True:
        data = source.read1(_READ_SIZE)
        held = decoder.getstate()[0]
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError:
            text = None
        if text is None or (first and "\0" in text):
            yield decode_text(held + data + source.read(), origin, encoding)
            return
        if text:
            yield text.removeprefix("\ufeff") if first else text
            first = False
        if not data:
            return


def read_text(path: Path, encoding: str | None = None) -> str:
    return decode_text(read_bytes(path), str(path), encoding)


def lines_of(pieces: Iterable[str]) -> Iterator[str]:
    """Every line without its end, blank ones too. A final line end doesn't begin another."""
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
