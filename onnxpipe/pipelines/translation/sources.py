"""Settles a document's source language, and detects it only where that makes a difference."""

from collections.abc import Iterable, Iterator
from itertools import islice

from onnxpipe.errors import InputError, notify
from onnxpipe.formats.documents.prose import Prose
from onnxpipe.formats.languages import Language, parse_language
from onnxpipe.formats.messages.tags import is_tag
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.identification import SAMPLE, foreign_language, likeliest_language
from onnxpipe.pipelines.translation.sentences import SentenceTranslator
from onnxpipe.pipelines.translation.unreadable import lacks_english, unreadable_language

# Only such marks, with more to follow, end a sentence in one language and not in another.
_AMBIGUOUS = lazy_regex(r"[.;:։።၏][^\w\n]*\w")
_SURE = 0.9  # The probability below which a detected language gets a notice.
_TELLING = 200  # Fewer characters than this don't overrule the language that a file states.
_MOST_SAMPLES = 25  # A text is refused only if none of so many samples can be read.


def _samples(passages: Iterable[Prose]) -> Iterator[str]:
    """Yields the words of some passages in samples, each enough to identify its language."""
    sample = ""
    for prose in passages:
        words = " ".join(part for part in prose if isinstance(part, str))
        if any(map(str.isalpha, words)):
            sample += f"{words[: _MOST_SAMPLES * SAMPLE]}\n"
        while len(sample) >= SAMPLE:
            yield sample[:SAMPLE]
            sample = sample[SAMPLE:]
    yield sample


class SourceLanguages:
    """Settles the source language of each document in a call, with at most one notice.

    `given` is the model's code for the language that the user named, if any.
    """

    def __init__(self, model: SentenceTranslator, given: str | None) -> None:
        self._model, self._given, self._choices = model, given, model.family.languages.sources
        self._notified = False

    def resolve(self, passages: Iterable[Prose], name: str, stated: str = "") -> tuple[str, str]:
        """Returns a document's language as the model's code, and as a plain code such as `en`.

        The first is empty for a model that isn't told the source. A sentence that occurs in several
        documents is then translated once, whatever languages they seem to be in.

        A document that the model clearly can't read is refused, by its `name`. `stated` is the
        language that a file says it is in, which is all there is to go by for short labels.
        """
        if not (code := self._given):
            sample = next(samples := _samples(passages))
            language = parse_language(stated) if sample and is_tag(stated) else None
            if language and language.code not in self._choices.plain_codes:
                raise self._refusal(f"{name} says that it is in", language.code)
            self._check_readable(sample, samples, name)
            code = self._detected(sample, stated if language else "")
        return code * self._model.family.needs_source, self._choices.language(code).code

    def _check_readable(self, sample: str, later: Iterator[str], name: str) -> None:
        known = self._choices.plain_codes
        if not (found := unreadable_language(sample, known)):
            return
        # A short last sample says nothing either way.
        later = (each for each in islice(later, _MOST_SAMPLES) if len(each) > SAMPLE // 10)
        if all(unreadable_language(each, known) for each in later):
            raise self._refusal(f"{name} looks like", found)

    def _refusal(self, evidence: str, found: str) -> InputError:
        """Returns the error for a text in the language `found`, which the model can't read."""
        model, language = self._model.family.preset.name, Language(found).name
        if len(known := self._choices.plain_codes) == 1:
            only = Language(code := next(iter(known))).name
            cause = f"{language}, not {only}, and '{model}' translates only from {only}"
        else:
            code, cause = "CODE", f"{language}, which '{model}' can't translate from"
        return InputError(
            f"{evidence} {cause}. Use another model, or override this with "
            f"--source {code} (source='{code}' in a call)."
        )

    def is_stray(self, sentence: str) -> bool:
        """Tells whether a model for English alone would get a sentence in another language.

        It would make something up. For other languages, no test is cheap enough for each sentence.
        """
        known = self._choices.plain_codes
        if self._given or len(known) > 1 or "en" not in known or not lacks_english(sentence):
            return False
        return bool(unreadable_language(sentence, known))

    def _notify_once(self, message: str) -> None:
        if not self._notified:
            notify(message)
        self._notified = True

    def _detected(self, sample: str, stated: str) -> str:
        """Returns the model's code for a sample's language.

        If that is doubtful, the `stated` language decides, or else there is a notice.
        """
        choices, name = self._choices, self._model.family.preset.name
        if len(choices.codes) == 1:
            (only,) = choices.plain_codes
            if only == "en" and len(sample) > 100 and (found := foreign_language(sample)):
                self._notify_once(
                    f"The text looks like {Language(found).name}, and '{name}' translates only "
                    "from English. Use another model, such as small100."
                )
            return choices.codes[0]
        needed = self._model.family.needs_source
        if not sample or not (needed or len(sample) == SAMPLE or _AMBIGUOUS.search(sample)):
            return choices.find("en") if "en" in choices.plain_codes else choices.codes[0]
        found, probability = likeliest_language(sample, choices.plain_codes)
        if stated and (probability < _SURE or len(sample) < _TELLING):
            return choices.find(stated)
        if needed and probability < _SURE:
            self._notify_once(
                f"The language of {sample[:60].strip()!r} is unclear, and was taken for "
                f"{Language(found).name}. If that is wrong, give the source."
            )
        return choices.find(found)
