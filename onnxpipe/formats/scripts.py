"""Handles two differences between writing systems: spaces between words, and character width."""

import unicodedata
from collections.abc import Iterable

import regex

from onnxpipe.lazy import lazy_regex

# The scripts that put no spaces between words, spelled for use in a character class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
# The narrow one is the printer's choice before a French `?`, but many fonts and encodings lack it.
NO_BREAK_SPACE = "\xa0"
_UNSPACED = lazy_regex(rf"[{UNSPACED}]")
_TAKES_NO_SPACE = lazy_regex(rf"[{UNSPACED}\u3001-\u303f\uff01-\uff60]")
_OPENERS = r"[\p{Ps}\p{Pi}]{0,8}"
# Matches a word or an ideograph with its marks, before some of which French sets a space.
# Compile it with `regex.V1`.
CHUNK = (
    rf"{_OPENERS}[{UNSPACED}][[\p{{M}}\p{{P}}]--[\p{{Ps}}\p{{Pi}}]]*"
    rf"|(?:« )?(?:(?!{_OPENERS}[{UNSPACED}])[\S\xa0])+(?: [?!:;»]+[.,]?(?!\S))*"
)
_CHUNK = lazy_regex(CHUNK, regex.V1)


def is_unspaced(char: str) -> bool:
    """Tells whether a character is of a script that puts no spaces between words."""
    return not char.isascii() and bool(_UNSPACED.match(char))


def space_between(before: str, after: str) -> str:
    """Returns what joins two words: a space, or nothing beside Chinese or Japanese."""
    return (
        ""
        if not before or _TAKES_NO_SPACE.match(before[-1]) or _TAKES_NO_SPACE.match(after)
        else " "
    )


def join_words(words: Iterable[str]) -> str:
    """Joins words with a space wherever their scripts use one."""
    parts = [""]
    for word in filter(None, words):
        parts += [space_between(parts[-1], word), word]
    return "".join(parts)


def width(text: str) -> float:
    """Returns the width of `text` in Latin characters.

    A line of 42 of them holds 16 Chinese, Japanese or Korean characters.
    """
    if text.isascii():
        return len(text)
    others = [char for char in text if char >= "\u0300"]  # None before this is wide or combines.
    shown = (char for char in others if not unicodedata.combining(char))
    widths = (42 / 16 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)
    return len(text) - len(others) + sum(widths)


def chunks(text: str) -> list[tuple[int, int]]:
    """Returns the spans that a line may break between: words or ideographs, with their marks."""
    return [found.span() for found in _CHUNK.finditer(text)]


def word_set(words: str) -> frozenset[str]:
    """Returns the words of a list that is written with spaces, as the tables of rules are."""
    return frozenset(words.split())
