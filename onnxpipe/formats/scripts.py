"""What writing systems differ in: spaces between words, and the width of a character."""

import unicodedata
from collections.abc import Iterable

import regex

# For a character class: the scripts that put no spaces between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_UNSPACED = regex.compile(rf"[{UNSPACED}]")
_CLINGS = regex.compile(rf"[{UNSPACED}\u3001-\u303f\uff01-\uff60]")
_OPENERS = r"[\p{Ps}\p{Pi}]{0,8}"
# A pattern, in the `regex` module's second version. French sets a space before some marks.
CHUNK = (
    rf"{_OPENERS}[{UNSPACED}][[\p{{M}}\p{{P}}]--[\p{{Ps}}\p{{Pi}}]]*"
    rf"|(?:« )?(?:(?!{_OPENERS}[{UNSPACED}])[\S\xa0])+(?: [?!:;»]+[.,]?(?!\S))*"
)
_CHUNK = regex.compile(CHUNK, regex.V1)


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


def chunks(text: str) -> list[tuple[int, int]]:
    """The spans that a line may break between: words or ideographs, each with its marks."""
    return [found.span() for found in _CHUNK.finditer(text)]
