"""Gets a usable translation of each sentence from a model that may loop, echo or lose a span."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf
from statistics import fmean
from typing import NamedTuple

import regex

from onnxpipe.formats.scripts import space_between
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.translation.capitals import in_capitals, in_ordinary_case, is_in_capitals
from onnxpipe.pipelines.translation.checks import SURVIVABLE, TranslationProblem, Verdict
from onnxpipe.pipelines.translation.echoes import copied_words
from onnxpipe.pipelines.translation.masks import (
    PLACEHOLDER,
    PLACEHOLDER_RANGE,
    MaskFormat,
    mask_format_for,
)
from onnxpipe.pipelines.translation.sentences import Candidate, SentenceTranslator
from onnxpipe.runtime.batches import Progress

_WORDS = lazy_regex(r"(?s)([^\p{L}\p{N}]*)(.*\p{L}.*?)([\s\p{Ps}\p{Pi}\"]*)")
_FINAL_MARK = lazy_regex(r"\s?[\p{Terminal_Punctuation}]*$")
_BARE_PHRASE = lazy_regex(rf"[^{PLACEHOLDER_RANGE}]*[\p{{Cased}}\d]")
_CLAUSE_END = lazy_regex(r"(?<=(?:\S+ ){3}\S*[^\d\s](?:[,;:]| [-–—])[\"”]?) (?=(?:\S+ ){2}\S)")
_RETRY_BEAMS = 4  # A second attempt has at least so many beams, and twice as many after an echo.
# These may come from the masks, and so may be cured by translating without them.
_FOR_PIECES = (
    TranslationProblem.LOST_SPAN,
    TranslationProblem.DEGENERATE,
    TranslationProblem.EMPTY,
)


class SourceSentence(NamedTuple):
    """A sentence to translate. Equal ones are translated only once.

    Attributes:
        text: The sentence, with a placeholder for each protected span.
        source: The model's code for its language, or "" if the model isn't told the source.
        ordered: The placeholders that must keep their order, such as those for two `%s`.
    """

    text: str
    source: str
    ordered: str = ""


class _Prompt(NamedTuple):
    """A sentence as the model gets it: its `text` in ordinary case, and any full `stop` added."""

    sentence: SourceSentence
    language: str
    text: str
    stop: str
    mask_format: MaskFormat


@dataclass(frozen=True, slots=True)
class SentenceResult:
    """A sentence's translations, best first, and the problems to tell the user about.

    There is at least one candidate, and each has every placeholder exactly once.
    """

    candidates: tuple[Candidate, ...]
    problems: tuple[TranslationProblem, ...] = ()

    @property
    def failed(self) -> bool:
        """Whether the source stands in for the translation."""
        return any(problem not in SURVIVABLE for problem in self.problems)


def with_source_ending(translation: str, source: str) -> str:
    """Gives the translation of part of a sentence the same final mark as its source.

    A model would end it with a full stop, as if it were a whole sentence.
    """
    ending = found[0].strip() if (found := _FINAL_MARK.search(source)) else ""
    if regex.search(r"\p{Sentence_Terminal}", ending):
        return translation
    bare = _FINAL_MARK.sub("", translation, count=1)
    unspaced = not space_between(bare, " ")
    old, new = (",;:", "，；：") if unspaced else ("，；：、", ",;:,")
    return bare + ending.translate(str.maketrans(old, new))


class RetryingTranslator:
    """Translates sentences, and tries again where the model's output can't be used.

    Attributes:
        results: The `count` best candidates of each sentence so far. None is translated twice.
    """

    def __init__(
        self, model: SentenceTranslator, target: str, beams: int, count: int, *, scored: bool = True
    ) -> None:
        self._scored = scored
        self._model, self._target, self._beams, self._count = model, target, beams, count
        self._languages = model.family.languages
        self._target_code = self._languages.targets.language(target).code
        self._count_tokens = lru_cache(2**14)(lambda word: len(model.family.encode(word)))
        self._echoed: set[SourceSentence] = set()
        self.results: dict[SourceSentence, SentenceResult] = {}

    def give_up(self, sentence: SourceSentence, problem: TranslationProblem) -> None:
        """Lets a sentence stand for its own translation."""
        self.results[sentence] = SentenceResult((Candidate(sentence.text, -inf),), (problem,))

    def translate(
        self, sentences: Iterable[SourceSentence], progress: Progress | None = None
    ) -> None:
        """Adds the sentences' translations to `results`, in up to three attempts.

        The first looks through every beam for an acceptable candidate. The second has more beams,
        another mask format and a full stop after a bare phrase, and bars loops and unknown tokens.
        The last translates a sentence in pieces: between its placeholders if one is still lost, and
        else in two halves of whole clauses, since a model leaves out less of a shorter input.
        """
        fresh = [sentence for sentence in dict.fromkeys(sentences) if sentence not in self.results]
        first = self._attempt(fresh, 0, self._beams, progress)
        beams = max(self._beams, _RETRY_BEAMS)
        second = self._attempt([s for s in first if s not in self._echoed], 1, beams)
        wider = max(beams, 2 * _RETRY_BEAMS)
        second |= self._attempt([s for s in first if s in self._echoed], 1, wider)
        pieces = {}
        for sentence, problem in second.items():
            if PLACEHOLDER.search(sentence.text) and problem in _FOR_PIECES:
                pieces[sentence] = self._pieces(sentence)
            elif halves := self._halves(sentence):
                pieces[sentence] = halves
            else:
                self.give_up(sentence, problem)
        if pieces:
            self.translate(
                p for parts in pieces.values() for p in parts if isinstance(p, SourceSentence)
            )
        for sentence, parts in pieces.items():
            self._join(sentence, parts, second[sentence])

    def _source_code(self, sentence: SourceSentence) -> str:
        """Returns the plain code of a sentence's language, or "" if that isn't known."""
        known = self._languages.known_source(sentence.source or None)
        return known.code if known else ""

    def _attempt(
        self,
        sentences: list[SourceSentence],
        attempt: int,
        beams: int,
        progress: Progress | None = None,
    ) -> dict[SourceSentence, TranslationProblem]:
        """Makes one attempt at each sentence. It stores the successes, and returns the failures."""
        failed, prompts = {}, []
        for sentence in sentences:
            if mask_format := mask_format_for(sentence.text, attempt):
                language = self._source_code(sentence)
                text = in_ordinary_case(sentence.text, language, self._count_tokens)
                # A model that has learned from sentences takes a bare phrase for a heading.
                stop = "." * bool(attempt and _BARE_PHRASE.fullmatch(text))
                prompts.append(_Prompt(sentence, language, text, stop, mask_format))
            else:
                failed[sentence] = TranslationProblem.LOST_SPAN
        inputs = [(p.mask_format.mask(p.text) + p.stop, p.sentence.source) for p in prompts]
        answers = self._model.translate(
            inputs, self._target, beams, strict=attempt > 0, scored=self._scored, progress=progress
        )
        for prompt, candidates in zip(prompts, answers, strict=True):
            if problem := self._choose(prompt, candidates):
                failed[prompt.sentence] = problem
        return failed

    def _checked(self, prompt: _Prompt, candidate: Candidate) -> tuple[str, Verdict]:
        """Returns a candidate's text with its placeholders, and what is wrong with it."""
        sentence = prompt.sentence
        text = prompt.mask_format.unmask(candidate.text, sentence.text)
        if text is None or "".join(c for c in text if c in sentence.ordered) != sentence.ordered:
            return "", Verdict(TranslationProblem.LOST_SPAN)
        text = with_source_ending(text, prompt.text) if prompt.stop else text
        if candidate.degenerate or candidate.has_unknown:
            return text, Verdict(TranslationProblem.DEGENERATE)
        if not any(map(str.isalnum, text)):
            return text, Verdict(TranslationProblem.EMPTY)
        return text, self._model.check(prompt.text, text, prompt.language, self._target_code)

    def _choose(self, prompt: _Prompt, candidates: list[Candidate]) -> TranslationProblem | None:
        """Stores a sentence's acceptable candidates, or else returns the best one's problem.

        Those that have all the source's figures go before any that may have one in words.
        """
        sentence, problems = prompt.sentence, []
        found: dict[bool, dict[str, Candidate]] = {True: {}, False: {}}
        for candidate in candidates:
            text, (problem, has_figures) = self._checked(prompt, candidate)
            if not problem and sentence in self._echoed and copied_words(prompt.text, text):
                problem = TranslationProblem.ECHO
            if problem is TranslationProblem.ECHO and not any(found.values()):
                self._echoed.add(sentence)
            if problem:
                problems.append(problem)
                continue
            # An acronym that the model has spelled out stays in ordinary case.
            is_plain = prompt.text != sentence.text or text.count(" ") <= sentence.text.count(" ")
            if is_plain and is_in_capitals(sentence.text):
                text = in_capitals(text, sentence.text, self._target_code)
            found[has_figures].setdefault(text, replace(candidate, text=text))
            if len(found[True]) == self._count:
                break
        if not (acceptable := tuple((found[True] or found[False]).values())):
            return problems[0] if problems else TranslationProblem.EMPTY
        # A model that would rather copy a sentence may not have understood it.
        doubts = (TranslationProblem.SECOND_CHOICE,) * (sentence in self._echoed)
        self.results[sentence] = SentenceResult(acceptable[: self._count], doubts)
        return None

    @staticmethod
    def _pieces(sentence: SourceSentence) -> list[str | SourceSentence]:
        """Cuts a sentence at its placeholders, into words to translate and strings to keep."""
        pieces: list[str | SourceSentence] = []
        for bit in PLACEHOLDER.split(sentence.text):
            if words := _WORDS.fullmatch(bit):
                pieces += [words[1], SourceSentence(words[2], sentence.source), words[3]]
            else:
                pieces.append(bit)
        return pieces

    @staticmethod
    def _halves(sentence: SourceSentence) -> list[str | SourceSentence]:
        """Cuts a sentence at the end of the clause nearest to its middle, if it has one."""
        text = sentence.text
        if not (cuts := [found.start() for found in _CLAUSE_END.finditer(text)]):
            return []
        cut = min(cuts, key=lambda at: abs(2 * at - len(text)))
        first, second = (
            SourceSentence(half, sentence.source, "".join(c for c in sentence.ordered if c in half))
            for half in (text[:cut], text[cut + 1 :])
        )
        return [first, " ", second]

    def _join(
        self, sentence: SourceSentence, pieces: list[str | SourceSentence], why: TranslationProblem
    ) -> None:
        """Stores the translations of a sentence's pieces as one candidate, unless one failed."""
        results = [self.results[piece] for piece in pieces if isinstance(piece, SourceSentence)]
        if failure := next((result for result in results if result.failed), None):
            return self.give_up(sentence, failure.problems[0])
        text = "".join(
            piece
            if isinstance(piece, str)
            else with_source_ending(self.results[piece].candidates[0].text, piece.text)
            for piece in pieces
        )
        score = fmean(result.candidates[0].score for result in results)
        is_lost = why in _FOR_PIECES and PLACEHOLDER.search(sentence.text)
        problems = (TranslationProblem.LOST_SPAN if is_lost else TranslationProblem.IN_HALVES,)
        self.results[sentence] = SentenceResult((Candidate(text, score),), problems)
        return None
