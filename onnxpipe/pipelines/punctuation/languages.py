"""Looks at a text's scripts, to tell whether it needs a model and which one."""

from onnxpipe.formats.scripts import UNSPACED
from onnxpipe.lazy import lazy_regex

_HAN = lazy_regex(r"\p{Han}")
_KANA_OR_HANGUL = lazy_regex(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]")
_LETTER_OR_DIGIT = lazy_regex(rf"[\p{{L}}\p{{N}}{UNSPACED}]")


def has_words(text: str) -> bool:
    """Tells whether a text has any letter or digit, and so anything to punctuate."""
    return bool(_LETTER_OR_DIGIT.search(text))


def has_chinese(text: str) -> bool:
    """Tells whether a text has Chinese in it.

    Japanese and Korean use Chinese characters too, so those must far outnumber kana and hangul.
    """
    han = len(_HAN.findall(text))
    return han > 0 and 2 * len(_KANA_OR_HANGUL.findall(text)) < han
