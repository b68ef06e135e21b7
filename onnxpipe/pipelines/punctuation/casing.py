"""Gives a word the capitals that its label, the lexicon and its place in a sentence call for."""

from collections.abc import Mapping

from onnxpipe.families.base.labels import LATER_PART, Case, Label
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.identification import COMMON_ENGLISH
from onnxpipe.pipelines.punctuation.conventions import PLAIN

# Addresses and code, where a capital could change the meaning.
_VERBATIM = lazy_regex(r"[@/\\_=]|\p{L}\.\p{L}\p{L}")
_MAY_BE_PLAIN = lazy_regex(r"\p{Lu}+s?|\p{Lu}.*-.*")
_CONTRACTED_PRONOUN = lazy_regex(r"i['’](?:m|d|ll|ve)")
_ACRONYM = lazy_regex(r"[\p{Latin}\p{ASCII}]+")  # A unit such as `µm` is none.


def capitalized(word: str, count: int) -> str:
    """Capitalises a word's first `count` letters, except any like `ß` that wouldn't change back."""
    raised = (char.title() if char.title().lower() == char else char for char in word[:count])
    return "".join(raised) + word[count:]


class Caser:
    """Cases one text's words, which it must get in order.

    Attributes:
        lexicon: Fixed spellings, such as `iPhone`, by their lower case.
        english: Whether `i` is always the pronoun. If not, the words so far decide.
        conventions: The ways of the text's language.
    """

    def __init__(self) -> None:
        self.lexicon: Mapping[str, str] = {}
        self.english, self.conventions = True, PLAIN
        self._englishness = 0

    def with_capital(self, word: str) -> str:
        """Gives a word in lower case a first capital, unless it is an address or code."""
        if not word.islower() or _VERBATIM.search(word):
            return word
        digraph = self.conventions.digraph
        return capitalized(word, len(digraph) if digraph and word.startswith(digraph) else 1)

    def cased(self, word: str, label: Label, *, opens: bool) -> str:
        """Returns a word in its new case. It `opens` if it is the first of a sentence."""
        if not self.english:
            self._englishness += 6 if word.lower() in COMMON_ENGLISH else -1
        is_plain = word.isalpha() and word != "i" and word not in self.lexicon
        if is_plain and not (opens or label.case):
            return word
        if not word.islower() or _VERBATIM.search(word):
            return word
        later = list(LATER_PART.finditer(word)) if label.later_cases else []
        if len(later) != len(label.later_cases):  # The tokenizer doesn't know all its characters.
            later = []
        word = self._beginning(word, label.case, later[0].start() if later else None, opens)
        for part, case in zip(later, label.later_cases, strict=False):
            if word[part.start() : part.end()] == part[0]:
                word = word[: part.start()] + self._in_case(part[0], case) + word[part.end() :]
        return word

    def _in_case(self, part: str, case: Case) -> str:
        if case and part in self.lexicon:
            return self.lexicon[part]
        if case == Case.UPPER and _ACRONYM.fullmatch(part):
            return capitalized(part, len(part))
        return self.with_capital(part) if case else part

    def _beginning(self, word: str, case: Case | None, size: int | None, opens: bool) -> str:
        """Cases a word's first part, which is `size` long, or else ends at an apostrophe."""
        stem = word.replace("’", "'").partition("'")[0]
        if spelled := self._lexicon_form(word, stem, case, opens):
            return spelled
        if case == Case.UPPER and _ACRONYM.fullmatch(stem[:size]):
            return capitalized(word, len(stem[:size]))
        is_pronoun = self.conventions is PLAIN and (
            (word == "i" and self._englishness >= 0) or _CONTRACTED_PRONOUN.fullmatch(word)
        )
        return self.with_capital(word) if opens or case == Case.CAPITAL or is_pronoun else word

    def _lexicon_form(self, word: str, stem: str, case: Case | None, opens: bool) -> str | None:
        """Returns a word as the lexicon spells it, or None.

        A form such as `SPAs` may be a plain word too, so there the model must predict a capital.
        """
        for key in (stem, stem.partition("-")[0]):
            form = self.lexicon.get(key)
            if form and (case or not _MAY_BE_PLAIN.fullmatch(form)):
                return capitalized(form, int(opens and "-" in form)) + word[len(key) :]
        return None
