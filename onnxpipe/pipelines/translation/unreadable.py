"""Tells when a text is clearly in a language that a model can't read.

A language identifier is sure of itself even on names, code and lists. So only running prose counts
here: several words in a row, most of them in lower case.
"""

from collections import Counter
from collections.abc import Collection

import regex

from onnxpipe.formats.scripts import UNSPACED
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.identification import ranked_languages
from onnxpipe.pipelines.translation.echoes import ENGLISH

_UNDELIMITED = rf"{UNSPACED}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}\p{{Tibetan}}"
_WORD = lazy_regex(rf"[{_UNDELIMITED}]{{1,2}}|\p{{L}}[\p{{L}}\p{{M}}]*+(?:['’-]\p{{L}}++)*+")
_SENTENCE_END = lazy_regex(r"\n|(?<=[.!?])\s|(?<=[。！？])")
_RUN_END = lazy_regex(r"[^\p{L}\p{M}\d '’\u200c\u200d\u0f0b-]|\s-")
_CODE = lazy_regex(r"[=_{}<>|\\*]|\w\(|\s-\w")
_SIGN_OF_PROSE = lazy_regex(r"\p{Sentence_Terminal}\W*$|[\p{L}--\p{ASCII}]", regex.V1)
_SHORTEST_RUN, _FEWEST_WORDS, _UNPUNCTUATED = 4, 7, 20
_MOSTLY = 0.85  # A text with less than this share in other languages is mixed.
_RULED_OUT = 1e-4  # The probability below which a text isn't in any of the model's languages.
# The identifier may give the first of each pair for a text in the second.
_LOOK_ALIKES = {"nn": "no", "yue": "zh", "bs": "hr", "sr": "hr", "ms": "id", "st": "tn", "ug": "sd"}


def _prose_words(sentence: str) -> int:
    """Counts a sentence's words if it has a run of ordinary ones, and else returns 0."""
    for run in () if _CODE.search(sentence) else _RUN_END.split(sentence):
        words = _WORD.findall(run.lower() if sentence.isupper() else run)
        small = sum(not word[0].isupper() for word in words)
        if len(words) >= _SHORTEST_RUN and 5 * small >= 2 * len(words):
            return min(len(_WORD.findall(sentence)), 3 * len(words))
    return 0


def _english_share(text: str) -> float:
    words = _WORD.findall(text.lower().replace("’", "'"))
    return sum(word in ENGLISH for word in words) / max(1, len(words))


def lacks_english(sentence: str) -> bool:
    """Tells quickly whether a sentence has hardly any frequent English words."""
    return _english_share(sentence) < 0.1


def _other_language(text: str, known: Collection[str]) -> str | None:
    """Returns the code of a text's language, if all the `known` ones can be ruled out."""
    ranked = [(language.code, p) for language, p in ranked_languages(text.lower())]
    readable = sum(p for code, p in ranked if code in known or _LOOK_ALIKES.get(code) in known)
    return ranked[0][0] if ranked and readable < _RULED_OUT and ranked[0][1] > 0.5 else None


def unreadable_language(text: str, known: Collection[str]) -> str | None:
    """Returns the code of a text's language if it is clearly none of the `known`, and else None.

    A text that is short, mixed or no prose gives None. Each of its lines is judged by itself.
    """
    if "en" in known and _english_share(text) > 0.2:  # This spares loading the identifier.
        return None
    sizes = {sentence: _prose_words(sentence) for sentence in _SENTENCE_END.split(text)}
    prose = {
        sentence: size
        for sentence, size in sizes.items()
        if size >= _UNPUNCTUATED or (size and _SIGN_OF_PROSE.search(sentence))
    }
    if sum(prose.values()) < _FEWEST_WORDS or not (
        found := _other_language(" ".join(prose), known)
    ):
        return None
    votes = Counter[bool]()
    for sentence in sizes:
        size = len(_WORD.findall(sentence))
        if "en" in known and _english_share(sentence) > 0.25:
            votes[False] += size
        elif sizes[sentence]:
            votes[ranked_languages(sentence.lower())[0][0].code not in known] += size
    return found if votes[True] >= _MOSTLY * votes.total() else None
