"""Tells from a text which model it needs."""

from functools import cache
from typing import Any

import regex

from onnxpipe.formats.scripts import UNSPACED

# Words that are common in English, and rare in its neighbours.
COMMON_ENGLISH = frozenset(
    """the and of that it you this with have are what where when how why who which be they she not
    from but there would could should about your our their just like know think thank thanks good
    one two three four five please yes yeah it's i'm don't that's""".split()  # noqa: SIM905
)
_SAMPLE = 2000
_HAN = regex.compile(r"\p{Han}")
_KANA_OR_HANGUL = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]")
_WORD = regex.compile(r"\p{Han}|\p{L}[[\p{L}\p{M}']--\p{Han}]*", regex.V1)
_LETTER_OR_DIGIT = regex.compile(rf"[\p{{L}}\p{{N}}{UNSPACED}]")
_LATIN = regex.compile(r"\p{Latin}")


def has_words(text: str) -> bool:
    return bool(_LETTER_OR_DIGIT.search(text))


def has_chinese(text: str) -> bool:
    """Japanese and Korean have Chinese characters too, but among many of their own."""
    han = len(_HAN.findall(text))
    return han > 0 and 2 * len(_KANA_OR_HANGUL.findall(text)) < han


def mostly_latin(text: str) -> bool:
    words = _WORD.findall(text[:_SAMPLE])
    return 2 * sum(bool(_LATIN.match(word)) for word in words) > len(words)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def foreign_language(text: str) -> str | None:
    """The likeliest language's code, if the text's beginning is clearly not English.

    The identifier takes a second to load, which a look at the commonest words usually spares.
    """
    words = _WORD.findall(text[:_SAMPLE].lower())
    common = sum(word in COMMON_ENGLISH for word in words)
    if 10 * common >= len(words) or (len(words) < 4 and mostly_latin(text)):
        return None
    ranked = _identifier().rank(" ".join(words))
    return str(ranked[0][0]) if dict(ranked)["en"] < ranked[0][1] / 1000 else None
