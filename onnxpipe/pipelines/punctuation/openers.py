"""Places Spanish's `¿` and `¡`, which can be done only when their sentence has ended."""

from collections.abc import Sequence
from typing import NamedTuple

from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.punctuation.edits import Edit
from onnxpipe.pipelines.punctuation.words import ScannedWord

_OPENERS = {"?": "¿", "!": "¡"}
_MOST_WORDS = 80  # Of a longer sentence, the first clauses are given out before its end.
_TAG = lazy_regex(
    r"(?:o )?(?:no|sí|eh|verdad|vale|cierto|ok|correcto|sabes?|saben|entiendes?|de acuerdo|qué)"
    r"|sí o no|no (?:es (?:así|cierto|verdad)|crees?n?|(?:te|les?) parece)"
)
_ASKS = lazy_regex(
    r"(?:(?:y|pero|a|de|en|con|por|para|desde|hasta|sobre) ){0,2}"
    r"(?:qué|cómo|cuándo|a?dónde|quién(?:es)?|cuál(?:es)?|cuánt[oa]s?|acaso)\b"
)
# A clause that only leads up to a question: a form of address, a link or a condition.
_LEADS_UP = lazy_regex(
    r"(?:(?:y|pero) )?(?:(?:señor\w*|si|cuando|ya que|hola|buen[oa]s|gracias)\b.*"
    r"|(?:.* )?pregunt\w+|y|pero|pues|bueno|entonces|oye|oiga|mira|mire|ahora(?: bien)?"
    r"|vale|sí|no|por (?:lo )?tanto|perdon[ae]|perdón|disculp[ae]|a ver|o sea|es decir"
    r"|además|por cierto|mamá|papá|doctora?|ministr[ao]|president[ae]|en \w+ lugar|ah|otra cosa)"
)


class _Held(NamedTuple):
    word: ScannedWord
    edits: list[Edit]


def opening_clause(clauses: Sequence[str]) -> int:
    """Returns which of a sentence's clauses, given in lower case, its question begins with."""
    if len(clauses) > 1 and _TAG.fullmatch(clauses[-1]):
        return len(clauses) - 1
    asking = (place for place, clause in enumerate(clauses) if _ASKS.match(clause))
    telling = (place for place, clause in enumerate(clauses) if not _LEADS_UP.fullmatch(clause))
    return next(asking, next(telling, len(clauses) - 1))


def _open(held: _Held, sign: str) -> None:
    """Makes a sign part of a word's first edit, so that it stays with the word in any cue."""
    word, edits = held
    if edits and edits[0].start == word.start:
        edits[0] = edits[0]._replace(text=sign + edits[0].text)
    else:
        edits.insert(0, Edit(word.start, word.start + 1, sign + word.written[0]))


class SentenceOpener:
    """Holds a sentence's edits until its end, and then opens its question or exclamation."""

    def __init__(self) -> None:
        self._clauses: list[list[_Held]] = [[]]
        self._own = ""  # The opening mark that the sentence has already, if any.

    @property
    def first_held(self) -> ScannedWord | None:
        return self._clauses[0][0].word if self._clauses[0] else None

    def closing(self, word: ScannedWord, *, ends: bool) -> str:
        """Returns the mark that must follow the next word to match the text's own opener, if any.

        That is at a sentence that `ends`, and before another opener.
        """
        own, is_due = self._own + word.lead, ends or "¿" in word.gap or "¡" in word.gap
        return next((mark for mark, sign in _OPENERS.items() if is_due and sign in own), "")

    def feed(self, word: ScannedWord, edits: list[Edit], marks: str, *, ends: bool) -> list[Edit]:
        """Takes a word with its edits and the marks after it, and returns the edits now final."""
        self._clauses[-1].append(_Held(word, edits))
        self._own = _OPENERS.get(self.closing(word, ends=True), "")
        sign = next((_OPENERS[mark] for mark in marks if mark in _OPENERS), "")
        if sign and not self._own:
            texts = [" ".join(held.word.folded for held in clause) for clause in self._clauses]
            _open(self._clauses[opening_clause(texts) if sign == "¿" else 0][0], sign)
        if sign or ends:
            self._own = ""
            return self.release()
        if marks:
            self._clauses.append([])
        return self.release(1) if sum(map(len, self._clauses)) > _MOST_WORDS else []

    def release(self, count: int | None = None) -> list[Edit]:
        """Gives up the first `count` clauses, or all, and returns their edits."""
        done = self._clauses[:count]
        self._clauses = self._clauses[len(done) :] or [[]]
        return [edit for clause in done for held in clause for edit in held.edits]
