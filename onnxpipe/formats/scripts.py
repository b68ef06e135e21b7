"""What writing systems differ in: spaces between words, and the width of a character."""

import unicodedata
from collections.abc import Iterable

import regex

# For a character class: the scripts that put no spaces between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_UNSPACED = regex.compile(rf"[{UNSPACED}]")
_CLINGS = regex.compile(rf"[{UNSPACED}\u3001-\u303f\uff01-\uff60]")


def is_unspaced(char: str) -> bool:
    return not char.isascii() and bool(_UNSPACED.match(char))


def space_between(before: str, after: str) -> str:
    """A space, or nothing beside Chinese or Japanese."""
    return "" if not before or _CLINGS.match(before[-1]) or _CLINGS.match(after) else " "


def join_words(words: Iterable[str]) -> str:
    parts = [""]
    for word in filter(None, words):
        parts += [space_between(parts[-1], word), word]
    return "".join(parts)


def width(text: str) -> float:
    """In Latin characters. A line of 42 of them holds 16 Chinese, Japanese or Korean ones."""
    if text.isascii():
        return len(text)
    shown = (char for char in text if not unicodedata.combining(char))
    return sum(42 / 16 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)
