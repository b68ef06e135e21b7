"""Checks a model's answer against its source, for the faults that show without knowing either."""

from enum import Enum
from typing import NamedTuple

from onnxpipe.formats.scripts import width
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.translation.echoes import is_echo
from onnxpipe.pipelines.translation.figures import FigureComparison

# A run of figures or of marks, which the search for loops among the tokens lets pass.
_RUN = lazy_regex(
    r"((?=[\d\W]{0,3}[1-9])\d{1,3}\W(?:\d{1,3}\W){0,3}?)\1{2,}|(\d\.\d\.)\2|([^\w\s] )\3{3,}"
)
# An answer's width may be so many times its source's and so much more, or that much less.
_LONGER, _LONGER_BY, _SHORTER, _SHORTER_BY = 2.2, 26, 2.5, 12


class TranslationProblem(Enum):
    """A way in which a translation fell short. The value says what the model did."""

    LOST_SPAN = "lost a protected span"
    SECOND_CHOICE = "echoed the source at first"
    IN_HALVES = "could only translate it in parts"
    DEGENERATE = "looped, ran to its length limit or left a gap"
    EMPTY = "gave nothing"
    ECHO = "echoed the source"
    TOO_LONG = "gave far too much"
    TOO_SHORT = "gave far too little"
    FIGURE = "changed a figure"
    UNREADABLE = "lacks the language"


# After these problems there is still a translation. After any other, the source stays.
SURVIVABLE = (
    TranslationProblem.LOST_SPAN,
    TranslationProblem.SECOND_CHOICE,
    TranslationProblem.IN_HALVES,
)


class Verdict(NamedTuple):
    """What rules an answer out, if anything, and whether it has all its source's figures."""

    problem: TranslationProblem | None = None
    has_figures: bool = True


def check_answer(source: str, answer: str, source_language: str, target: str) -> Verdict:
    """Checks the translation of one sentence. The languages are plain codes, or "" if unknown."""
    if _RUN.search(answer) and not _RUN.search(f"{source}.".replace(",", ".")):
        return Verdict(TranslationProblem.DEGENERATE)
    ours, theirs = width(source), width(answer)
    if theirs > _LONGER * ours + _LONGER_BY:
        return Verdict(TranslationProblem.TOO_LONG)
    if ours > _SHORTER * theirs + _SHORTER_BY:
        return Verdict(TranslationProblem.TOO_SHORT)
    if source_language != target and is_echo(source, answer, target):
        return Verdict(TranslationProblem.ECHO)
    figures = FigureComparison(source, answer, {source_language, target})
    return Verdict(TranslationProblem.FIGURE if figures.changed else None, figures.has_all)
