"""Shows a sentence in capitals to a model in ordinary case, since few have learned from such."""

import unicodedata
from collections.abc import Callable

import regex

from onnxpipe.lazy import lazy_regex

_WORD = lazy_regex(r"[\p{L}\p{M}\p{N}]+(?:['’]\p{L}+)?")
# What has small letters even in a text in capitals: McDONALD, iPHONE, 1990s, and 5 kg.
_MIXED = lazy_regex(r"(?<!\w)(?:\p{Lu}?\p{Ll}{1,2}\p{Lu}\w*|\p{Lu}{2,}s|\d+ ?\p{Ll}{1,3})(?!\w)")
_SMALL_OR_CASELESS = lazy_regex(r"[[\p{Ll}\p{Lo}]--[ßªº]]", regex.V1)
_NO_WORD = lazy_regex(r"[^AEIOUY\P{ASCII}]{2,}|.*\d.*")
_LONGEST_ACRONYM = 5
_DOTTED_I = ("az", "tr")


def _spelling(word: str, language: str, count: Callable[[str], int]) -> str:
    """Returns a word in the case in which the model knows it best, which has the fewest tokens."""
    stem, *ending = regex.split(r"(['’].*)", word)
    if _NO_WORD.fullmatch(stem) or _SMALL_OR_CASELESS.search(word):
        return word
    lower = (stem.replace("I", "ı") if language in _DOTTED_I else stem).replace("İ", "i").lower()
    forms = [lower, stem[0] + lower[1:], stem]
    if len(stem) == 1:
        forms = [stem if stem == "I" and language in ("", "en") else lower]
    return min(forms, key=count) + "".join(ending).lower()


def is_in_capitals(sentence: str) -> bool:
    """Tells whether a sentence is in capitals, apart from units and names such as McDONALD."""
    rest = _MIXED.sub("", sentence)
    return not _SMALL_OR_CASELESS.search(rest) and rest != rest.lower()


def in_ordinary_case(sentence: str, language: str, count: Callable[[str], int]) -> str:
    """Returns a sentence that is in capitals in ordinary case, and any other as it is.

    Acronyms stay in capitals, and so does a sentence of nothing else. `count` gives a word's
    number of tokens, which tells a name or an acronym from a common word.
    """
    if not is_in_capitals(sentence):
        return sentence
    spellings = {word: _spelling(word, language, count) for word in _WORD.findall(sentence)}
    changed = [(old, new) for old, new in spellings.items() if old != new and len(old) > 1]
    if len(changed) < 3 and not any(
        len(old) > _LONGEST_ACRONYM or count(new) < count(old) or len(changed) == 2 * count(new)
        for old, new in changed
    ):
        return sentence
    text = _WORD.sub(lambda word: spellings[word[0]], sentence)
    return regex.sub(r"^[\p{P}\s]*\p{Ll}(?!\p{Lu})", lambda first: first[0].upper(), text)


def in_capitals(translation: str, source: str, language: str) -> str:
    """Returns a translation in capitals, but for the words that have small letters in `source`."""
    if language == "ka":  # Georgian has capitals in Unicode, but few fonts and no sentences do.
        return translation
    text = translation.replace("i", "İ") if language in _DOTTED_I else translation
    if language == "el":  # Greek drops its stress marks in capitals.
        text = regex.sub(r"(?<=\p{Greek}\u0308?)\u0301", "", unicodedata.normalize("NFD", text))
    text = unicodedata.normalize("NFC", text.upper())
    for word in _MIXED.findall(source):
        text = regex.sub(rf"(?<!\w){regex.escape(word.upper())}(?!\w)", word, text)
    return text
