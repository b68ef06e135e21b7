"""Protects the words that a model can't spell, and the short bits that touch a protected span."""

import unicodedata
from collections.abc import Callable, Iterator

import regex

from onnxpipe.formats.scripts import UNSPACED
from onnxpipe.formats.sentences import SLOT
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.translation.flat import FlatProse

# Scripts in which no space marks off a word, or a word from its particles.
UNDELIMITED = rf"{UNSPACED}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}\p{{Tibetan}}\p{{Hangul}}"
LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNDELIMITED}]]"
_UNIT = lazy_regex(rf"(?:{LETTER}|\p{{Cf}}|[™℠])+|(?!\s)\X", regex.V1)
# A tokenizer folds these into look-alikes, so that 10² would become 102.
_FOLDED = lazy_regex(r"[\p{No}\p{So}\p{Sm}\p{Lm}\p{Nl}ºª--[\uff00-\uffef]]", regex.V1)
_INVISIBLE = lazy_regex(r"[\xad\u200b\u2060\ufeff]")
_SHORT = rf"(?<!{LETTER}){LETTER}{{1,3}}+(?!{LETTER})"
# A unit or a prefix that touches a span, as in `{size}MB`, and spans that touch, as in `%d:%d`.
_CLUSTER = lazy_regex(
    rf"(?:{_SHORT})?{SLOT}(?:(?:{_SHORT}|[-+/\\:_.=]{{1,3}})?{SLOT})*+(?:{_SHORT})?", regex.V1
)


def normalize_for_model(text: str) -> str:
    """Removes invisible characters, composes accents, and collapses white space."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def _unspellable(text: str, can_spell: Callable[[str, bool], bool]) -> Iterator[tuple[int, int]]:
    """Yields the span of each word or symbol that wouldn't survive the model's tokenizer."""
    for unit in _UNIT.finditer(text):
        word, folded = unit[0], []
        if not (word.isascii() and word.isalnum()):
            word = normalize_for_model(word.replace(SLOT, ""))
            folded = _FOLDED.findall(word)
        if not can_spell(word, False) or not all(can_spell(char, True) for char in folded):
            yield unit.span()


def protect_unspellable(sentence: FlatProse, can_spell: Callable[[str, bool], bool]) -> FlatProse:
    """Protects each word that the model would misspell, and joins spans that belong together."""
    sentence = sentence.protect((a, b, None) for a, b in _unspellable(sentence.text, can_spell))
    clusters = (found.span() for found in _CLUSTER.finditer(sentence.text) if len(found[0]) > 1)
    return sentence.protect((a, b, None) for a, b in clusters) if sentence.protected else sentence
