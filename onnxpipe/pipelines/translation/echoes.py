"""Tells when a model has copied a sentence instead of translating it."""

from itertools import pairwise

import regex

from onnxpipe.formats.scripts import UNSPACED, word_set
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.identification import COMMON_ENGLISH, ranked_languages

# Frequent English words that other languages neither have nor borrow.
ENGLISH = COMMON_ENGLISH | word_set(
    """after again all already always an another any at because been before being between by can
    can't cannot changes choose closed did didn't does doesn't down each empty enter every failed
    first for found get go going had has he her here him his i'll if into is isn't it's its last
    later let's many may more morning much must my never new next night now only other please
    said see selected she shall some soon sorry still than them then these this those through to
    today tomorrow too try unable unknown until up very was we we're welcome went were while will
    without won't wrong yet you're"""
)
# The words that stay in lower case within a name or a title.
_LINKS = word_set(
    """a al an and at by da de del der di du el en et for from in la le of on the to und van von
    with y"""
)
_WORD = lazy_regex(rf"[{UNSPACED}]{{1,2}}|\p{{L}}[\p{{L}}\p{{M}}]*(?:'\p{{L}}+)?")
_ORDINARY = lazy_regex(r"(?:[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{M}\p{Lm}']+)")
_QUOTED = lazy_regex(r"(?<=\w.*)[\"“„«][^\"“”«»]*[\"”“»]")
_COPIED = 0.6  # The share of a sentence's words that an echo has, each beside the same neighbour.
_FEWEST_WORDS = 5  # With fewer ordinary words, a text may be the same in two languages.


def _is_in(language: str, words: list[str]) -> bool:
    """Tells whether some words may well be in this language."""
    return any(
        found.code == language and p > 0.01 for found, p in ranked_languages(" ".join(words))
    )


def _words(text: str) -> list[str]:
    return _WORD.findall(text.replace("’", "'"))


def copied_words(source: str, answer: str) -> list[str]:
    """Returns the source's words that `answer` has copied, if those are most of them."""
    words, pairs = _words(source), set(pairwise(_words(answer)))
    places = {at + n for at, pair in enumerate(pairwise(words)) if pair in pairs for n in (0, 1)}
    return [words[at] for at in sorted(places)] if len(places) >= _COPIED * len(words) else []


def is_echo(source: str, answer: str, target: str) -> bool:
    """Tells whether `answer` is mostly a copy of `source`, where that needed translating.

    Names, titles, quotations and code don't, nor does text that is in the `target` language.
    """
    unquoted = _QUOTED.sub(" ", source)
    if not (copied := copied_words(unquoted, answer)):
        return False
    whole, words = _words(source) == _words(answer), _words(unquoted)
    ordinary = [word for word in copied if _ORDINARY.fullmatch(word) and word not in _LINKS]
    if not ordinary:
        return False
    if not whole and len(ordinary) < _COPIED * sum(
        bool(_ORDINARY.fullmatch(word)) and word not in _LINKS for word in words
    ):
        return False
    english = sum(word.lower() in ENGLISH for word in copied if not word.isupper())
    if target != "en" and english >= (1 if whole else 2):
        # Some of those words are German or Dutch too, so a few among many prove nothing.
        return (
            3 * english > len(copied) or len(copied) < _FEWEST_WORDS or not _is_in(target, copied)
        )
    is_prose = whole and regex.search(r"\p{Sentence_Terminal}\W*$|\P{ASCII}", source)
    return bool(is_prose) and len(ordinary) >= _FEWEST_WORDS and not _is_in(target, copied)
