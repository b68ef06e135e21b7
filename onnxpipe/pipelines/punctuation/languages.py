"""Tells from a text which model it needs."""

import regex

from onnxpipe.formats.scripts import UNSPACED

_HAN = regex.compile(r"\p{Han}")
_KANA_OR_HANGUL = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]")
_LETTER_OR_DIGIT = regex.compile(rf"[\p{{L}}\p{{N}}{UNSPACED}]")


def has_words(text: str) -> bool:
    return bool(_LETTER_OR_DIGIT.search(text))


def has_chinese(text: str) -> bool:
    """Japanese and Korean have Chinese characters too, but among many of their own."""
    han = len(_HAN.findall(text))
    return han > 0 and 2 * len(_KANA_OR_HANGUL.findall(text)) < han
