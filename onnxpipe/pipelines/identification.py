"""Identifies a text's language from its beginning, with py3langid."""

from collections.abc import Collection
from functools import cache
from typing import Any

import regex

from onnxpipe.formats.languages import Language, parse_language
from onnxpipe.lazy import lazy_regex

# Words that are common in English, and rare in its neighbours.
COMMON_ENGLISH = frozenset(
    """the and of that it you this with have are what where when how why who which be they she not
    from but there would could should about your our their just like know think thank thanks good
    one two three four five please yes yeah it's i'm don't that's""".split()  # noqa: SIM905
)
SAMPLE = 2000  # How many characters at a text's beginning are looked at.
_WORD = lazy_regex(r"\p{Han}|\p{L}[[\p{L}\p{M}']--\p{Han}]*", regex.V1)
_LATIN = lazy_regex(r"\p{Latin}")


def mostly_latin(text: str) -> bool:
    """Tells whether most words at a text's beginning are in Latin letters."""
    words = _WORD.findall(text[:SAMPLE])
    return 2 * sum(bool(_LATIN.match(word)) for word in words) > len(words)


@cache
def _identifier() -> Any:
    """Loads py3langid's model, once and only when it is needed."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _plainly_english(words: list[str]) -> bool:
    """Tells whether at least a tenth of the words are common English ones.

    The identifier takes a second to load, which this check usually spares.
    """
    return 10 * sum(word in COMMON_ENGLISH for word in words) >= len(words)


def foreign_language(text: str) -> str | None:
    """Returns the likeliest language's code if a text is clearly not English, and else None."""
    words = _WORD.findall(text[:SAMPLE].lower())
    if _plainly_english(words) or (len(words) < 4 and mostly_latin(text)):
        return None
    ranked = _identifier().rank(" ".join(words))
    return str(ranked[0][0]) if dict(ranked)["en"] < ranked[0][1] / 1000 else None


def likeliest_language(text: str, among: Collection[str]) -> tuple[str, float]:
    """Returns the code out of `among` that fits a text best, and its probability."""
    if "en" in among and _plainly_english(_WORD.findall(text[:SAMPLE].lower())):
        return "en", 1.0
    for label, probability in _identifier().rank(text[:SAMPLE]):
        if (language := parse_language(label)) and language.code in among:
            return language.code, float(probability)
    return next(iter(among)), 0.0


def ranked_languages(text: str, most: int | None = 20) -> list[tuple[Language, float]]:
    """Returns the `most` languages that a text may be in, with probabilities, likeliest first.

    The list is empty for a text with no letters.
    """
    if not _WORD.search(sample := text[:SAMPLE]):
        return []
    ranked = ((parse_language(label), float(p)) for label, p in _identifier().rank(sample)[:most])
    return [(language, p) for language, p in ranked if language and language.is_listed]
