"""Cuts a passage into sentences for the model, and puts their translations together again."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

import regex

from onnxpipe.formats.documents.prose import (
    ADDRESS,
    POSITIONAL,
    Markup,
    Prose,
    Role,
    has_role,
    merged,
    text_of,
    written,
)
from onnxpipe.formats.scripts import space_between
from onnxpipe.formats.sentences import SLOT, clause_spans, sentence_spans
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.translation import placement
from onnxpipe.pipelines.translation.alignment import WORD, TaggedPhrase, attended_words
from onnxpipe.pipelines.translation.flat import FlatProse
from onnxpipe.pipelines.translation.masks import PLACEHOLDER, placeholder, placeholder_number
from onnxpipe.pipelines.translation.protection import normalize_for_model, protect_unspellable
from onnxpipe.pipelines.translation.retries import (
    SentenceResult,
    SourceSentence,
    with_source_ending,
)
from onnxpipe.pipelines.translation.sentences import SentenceTranslator
from onnxpipe.pipelines.translation.terms import GlossaryMatcher

Results = Mapping[SourceSentence, SentenceResult]

_TOUCHES = lazy_regex(r"[\p{Latin}\d_]")
_LEAVES_AN_ADDRESS = lazy_regex(r"[\s\u3001-\u303f\uff01-\uff60]|[\p{P}--[/]]*+(?:\s|$)", regex.V1)
_CLOSERS = lazy_regex(r"[\p{Pe}\p{Pf}\p{Terminal_Punctuation}]*")


def _is_positional(protected: Prose) -> bool:
    """Tells whether a protected span has a field like `%s`, whose order matters."""
    return any(isinstance(part, Markup) and part.name == POSITIONAL for part in protected)


def _ends_in_a_word(part: str | Markup) -> bool:
    return bool(_TOUCHES.match(part[-1])) if isinstance(part, str) else part.role is Role.WORD


def _runs_into(span: Markup, text: str) -> bool:
    """Tells whether `text` would read as a part of the protected span just before it."""
    return (
        not _LEAVES_AN_ADDRESS.match(text) if span.name == ADDRESS else bool(_TOUCHES.match(text))
    )


@dataclass(slots=True)
class TranslationUnit:
    """A sentence, or some clauses of a long one, that the model translates in one piece.

    Attributes:
        sentence: The plain text for the model.
        source: The same with its markup, which is placed in the translation.
        protected: The protected spans, by their placeholders' numbers.
        partial: Whether more of the same sentence follows.
    """

    sentence: SourceSentence
    source: Prose
    protected: list[Prose]
    partial: bool

    @classmethod
    def from_flat(cls, flat: FlatProse, language: str, partial: bool) -> "TranslationUnit":
        """Builds a unit, with a numbered placeholder for each protected span."""
        placeholders = {at: placeholder(number) for number, at in enumerate(sorted(flat.protected))}
        source = flat.prose(lambda at: [placeholders[at]])
        ordered = "".join(
            char for at, char in placeholders.items() if _is_positional(flat.protected[at])
        )
        sentence = SourceSentence(
            normalize_for_model(text_of(source)), language, ordered * (len(ordered) > 1)
        )
        return cls(sentence, source, [flat.protected[at] for at in placeholders], partial)

    def tagged_phrases(self) -> Iterable[TaggedPhrase]:
        """Returns the phrases in tags that have to be found in the translation."""
        return placement.tagged_phrases(self.source) if len(self.source) > 1 else ()

    def quote(self, text: str) -> str:
        """Returns the sentence or a translation of it with its protected spans, to show a user."""
        return written(self.restore_spans([text]))

    def restore_spans(self, prose: Prose) -> Prose:
        """Replaces each placeholder with its span, and adds a space where a word would touch it."""
        result: Prose = []
        for part in prose:
            if isinstance(part, Markup):
                result.append(part)
                continue
            first, *bits = PLACEHOLDER.split(part)
            result += [first] if first else []
            for char, after in zip(bits[::2], bits[1::2], strict=True):
                protected = self.protected[placeholder_number(char)]
                left = result and isinstance(protected[0], Markup) and _ends_in_a_word(result[-1])
                right = isinstance(protected[-1], Markup) and _runs_into(protected[-1], after)
                result += filter(None, [" " * bool(left), *protected, " " * right, after])
        return result


def _spaced(gap: Prose, before: str, after: str, unspaced: bool) -> Prose:
    """Adds or removes the space in a gap between two sentences, as the target's script needs."""
    if any(has_role(part, Role.STOP, Role.WORD) for part in gap):
        return gap
    text, needs_space = text_of(gap), space_between(before, after) and not unspaced
    needs_space = needs_space or (before.isascii() and before.isalnum() and after.isalnum())
    if not needs_space and len(text.split(" ")) == 2:
        return [part.replace(" ", "") if isinstance(part, str) else part for part in gap]
    if not needs_space or any(map(str.isspace, text)):
        return gap
    for place, part in enumerate(gap):
        size = found.end() if isinstance(part, str) and (found := _CLOSERS.match(part)) else 0
        if isinstance(part, str) and size < len(part):
            return [*gap[:place], f"{part[:size]} {part[size:]}", *gap[place + 1 :]]
        if has_role(part, Role.OPEN):
            return [*gap[:place], " ", *gap[place:]]
    return [*gap, " "]


def _tidied(prose: Prose) -> Prose:
    """Removes the spaces beside line and cue breaks, whose markup has its own already."""
    prose = merged(prose)
    for place, (left, right) in enumerate(pairwise(prose)):
        if isinstance(left, str) and has_role(right, Role.BREAK, Role.CUE):
            prose[place] = str(prose[place]).rstrip(" ")
        elif isinstance(right, str) and has_role(left, Role.BREAK, Role.CUE):
            prose[place + 1] = right.lstrip(" ")
    return merged(prose)


class SegmentedPassage:
    """A passage cut into `units` for the model. The gaps around them stay as they are."""

    def __init__(
        self,
        prose: Prose,
        source: str,
        splitter: str,
        terms: GlossaryMatcher,
        model: SentenceTranslator,
    ) -> None:
        """Protects the glossary's terms in `prose`, and cuts it into units.

        `source` is the model's code for the language, and `splitter` is its plain code, which picks
        the rules for a sentence's end.
        """
        flat = FlatProse.from_prose(prose)
        found = list(terms.find(flat))
        self.has_terms, self._source = any(new for *_, new in found), source
        flat, self._attention = flat.protect(found), model.attention
        self.units: list[TranslationUnit] = []
        self._gaps: list[Prose] = [[]]
        stops = (at for at, tag in flat.tags if tag.role is Role.STOP)
        for place, part in enumerate(flat.split(sentence_spans(flat.text, splitter, stops))):
            if place % 2:
                self._add(protect_unspellable(part, model.family.can_spell), model)
            else:
                self._gaps[-1] += part.prose()

    def _add(self, sentence: FlatProse, model: SentenceTranslator) -> None:
        """Adds a sentence as one unit, or as several if it is too long for the model."""

        def count(text: str) -> int:
            return len(model.family.encode(text.replace(SLOT, " X1 ")))

        text, line_ends = sentence.text, {at for at, _ in sentence.tags}
        spans = clause_spans(text, (0, len(text)), model.longest_source, count, line_ends)
        spans = [span for span in spans if any(map(str.isalpha, text[slice(*span)]))]
        for place, part in enumerate(sentence.split(spans)):
            if place % 2:
                self.units.append(
                    TranslationUnit.from_flat(part, self._source, place // 2 < len(spans) - 1)
                )
                self._gaps.append([])
            else:
                self._gaps[-1] += part.prose()

    def _gloss_source(self, phrase: str) -> SourceSentence:
        """Returns a tagged phrase as a sentence, to be translated for a gloss."""
        return SourceSentence(normalize_for_model(phrase), self._source)

    def _glosses(
        self, unit: TranslationUnit, text: str, results: Results, target: str
    ) -> placement.Glosses:
        """Returns a unit's tagged phrases, with the words to look for in its translation."""
        phrases = [
            replace(phrase, gloss=results[self._gloss_source(phrase.text)].candidates[0].text)
            for phrase in unit.tagged_phrases()
        ]
        # The model has seen neither a source that stayed, nor capitals.
        is_seen = not (results[unit.sentence].failed or text.isupper()) and WORD.search(text)
        if phrases and is_seen and self._attention:
            source = text_of(unit.source)
            attention = self._attention((source, text), (self._source, target))
            phrases = [
                replace(phrase, attended=attended_words(phrase, source, text, attention))
                for phrase in phrases
            ]
        return {phrase.text: phrase for phrase in phrases}

    def sentences(self) -> Iterator[SourceSentence]:
        """Yields all that the model has to translate: the units, and their tagged phrases."""
        for unit in self.units:
            yield unit.sentence
            yield from (self._gloss_source(phrase.text) for phrase in unit.tagged_phrases())

    def with_markup_before(self) -> Iterator[tuple[TranslationUnit, Prose]]:
        """Yields each unit with the markup before it, in one list that grows."""
        before: Prose = []
        for gap, unit in zip(self._gaps, self.units, strict=False):
            before += [part for part in gap if isinstance(part, Markup)]
            yield unit, before
            parts = (*unit.source, *(part for span in unit.protected for part in span))
            before += [part for part in parts if isinstance(part, Markup)]

    def assemble(
        self, results: Results, rank: int, target: str, unspaced: bool
    ) -> tuple[Prose | None, float]:
        """Builds the translated passage.

        Args:
            results: The translations of all its `sentences`.
            rank: Which candidate of each unit to take, from 0. A unit with fewer gives its last.
            target: The model's code for the target language.
            unspaced: Whether the target language has no spaces between sentences.

        Returns:
            The prose, or None if there was nothing to translate, and the candidates' mean score.
        """
        if not self.units:
            return _tidied(self._gaps[0]) if self.has_terms else None, 0.0
        prose, scores, last = list(self._gaps[0]), [], ""
        for place, unit in enumerate(self.units):
            candidate = results[unit.sentence].candidates[: rank + 1][-1]
            text = (
                with_source_ending(candidate.text, unit.sentence.text)
                if unit.partial
                else candidate.text
            )
            glosses = self._glosses(unit, text, results, target)
            if place:
                prose += _spaced(self._gaps[place], last, text[:1], unspaced)
            prose += unit.restore_spans(placement.place_markup(unit.source, text, glosses))
            scores.append(candidate.score)
            last = text[-1:]
        return _tidied(prose + self._gaps[-1]), fmean(scores)
