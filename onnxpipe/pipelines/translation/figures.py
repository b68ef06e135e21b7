"""Compares the figures of a sentence and its translation, however each language spells them."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import regex

from onnxpipe.formats.scripts import word_set
from onnxpipe.lazy import lazy_regex

_DIGIT = lazy_regex(r"\d")
# Digits after a small letter are part of a name, such as x86, except in a time such as 19h30.
_FIGURE = lazy_regex(
    r"(?<![a-gi-z\d])(?:\d{1,3}(?:(?:[\p{Zs}'’]|, )\d{3}(?!\d))+|\d+)(?:[.,٫٬．，万萬億亿千]\d+)*"
)
_SEPARATOR = lazy_regex(r"\D+")
_THOUSANDS = lazy_regex(r"(?!0)\d{1,3}(?:\D{1,2}\d{2,3})*\D{1,2}\d{3}|.*\p{Han}.*")
# What may be several numbers: a time, a date, a version or a list.
_SEVERAL = lazy_regex(r"\d\d?\.\d\d|.*\s.*|\d+(?:\D\d+){2,}|\d+，\d+")
_SCALE = lazy_regex(
    r"(?i)[\s-]?(?:[mb]i[lo]|tril|thous|hundred|taus|duizend|mii|mrd|mld|mln|md|lakh|crore"
    r"|(?:k|m|mm|b|bn|tn)\b)"
)
_CLOCK = lazy_regex(
    r"(?i)\d\s?(?:[ap]\.?\s?m\b|h(?![a-z])|uhr|uur|heure|hora|o.clock|[時时点시]|[:.]\d\d(?!\d))"
    r"|\b(?:ore|ora|alle|las|às|at|um|om|klo|kl)\.? \d|noon|evening|night"
)
# English units, each with what one of it is in metric ones. Translators often convert them.
_UNITS = {
    "inch": (2.54, 25.4),
    "foot|feet|ft": (0.3048, 30.48),
    "yard": (0.9144,),
    "mile|mph": (1.609, 2.59),
    "pound|lb": (0.4536, 453.6),
    "ounce|oz": (28.35,),
    "gallon": (3.785, 4.546),
    "acre": (0.4047,),
}
_METRIC = lazy_regex(r"(?i)m[eè]t[er]|kilo|gram|lit[er]|he[ck]t|(?<![a-z])(?:[kcm]?[mgl]|ha)\b")
_DEGREES = lazy_regex(r"(?i)degr|grad|°|celsius")
_OUTLINE = lazy_regex(r"\W*\d+(?:\.\d+)*\.?\s+\p{Lu}|\W*\d+(?:\.\d+)+")
_CJK_NUMERAL = lazy_regex(r"[〇一二三四五六七八九十百千万]{2}")
# The languages whose words for thousands and millions `_SCALE` has.
_KNOWN_SCALES = word_set("de en es fr it nl pt ro")
_COUNTING = (
    "one|first|january two|second|both|twice|february three|third|march four|quarter|april "
    "five|fifth|may six|june seven|july eight|august nine|ninth|september ten|decade|october "
    "eleven|november twelve|twelfth|dozen|noon|december thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twent thirty forty fifty|half sixty seventy eighty ninety hundred|centur"
_NUMBER_WORDS = [
    (lazy_regex(rf"(?i)\b(?:{words})"), Decimal(value))
    for value, words in [
        *enumerate(_COUNTING.split(), 1),
        *zip(range(20, 101, 10), _TENS.split(), strict=True),
        (1000, "thousand"),
    ]
]


class _Figure(NamedTuple):
    """A number in a text.

    Attributes:
        values: What it may mean as a whole. `1.500` is 1500 in German, and 1.5 in English.
        parts: Its numbers, if it may be several, as `19.30` may.
        scaled: Whether a word such as "million" follows it.
    """

    values: set[Decimal]
    parts: set[Decimal]
    scaled: bool


def _figures(text: str) -> Iterator[_Figure]:
    for found in _FIGURE.finditer(text):
        figure, values = found[0], set[Decimal]()
        *groups, last = _SEPARATOR.split(figure)
        whole = figure[: -len(last) - 1]
        is_grouped = bool(_THOUSANDS.fullmatch(figure))
        if is_grouped or not groups:
            values.add(Decimal("".join(groups) + last))
        mark = figure[len(whole)] if groups else " "
        if not (mark.isspace() or mark in whole or (is_grouped and int(last[-1]) == 0)):
            values.add(Decimal(f"{''.join(groups)}.{last}"))
        is_one = is_grouped and (int(last[0]) == 0 or len(figure.split()) == 1)
        several = not values or (_SEVERAL.fullmatch(figure) and not is_one)
        parts = {Decimal(part) for part in (*groups, last) if several}
        if any(values | parts):
            yield _Figure(values, parts - {Decimal(0)}, bool(_SCALE.match(text, found.end())))


def _digits(value: Decimal) -> str:
    """Returns a value's significant digits."""
    return "".join(map(str, value.as_tuple().digits)).strip("0")


class FigureComparison:
    """Finds the figures that only one of a `source` and its `answer` has.

    Other separators and digits make no difference, nor do 7 pm and 19:00, 1990s and 90s,
    1.5 million and 1,500,000, or 5 miles and 8 km. `languages` has the two texts' plain codes.
    """

    def __init__(self, source: str, answer: str, languages: set[str]) -> None:
        self._source, self._answer = source, answer
        self._any_scale = not languages <= _KNOWN_SCALES
        ours, theirs = (list(_figures(t)) if _DIGIT.search(t) else [] for t in (source, answer))
        self._has_figures = bool(ours)
        self._missing = [figure for figure in ours if not self._is_among(figure, theirs)]
        self._new = [figure for figure in theirs if not self._is_among(figure, ours)]

    def _same(self, one: Decimal, other: Decimal, scaled: bool) -> bool:
        low, high = sorted((one, other))
        if low == high or (1000 < high < 2100 and low and high % 100 == low):
            return True
        if _digits(low) == _digits(high):
            return (scaled and high >= 100 * low) or (self._any_scale and (scaled or high >= 1000))
        is_hour = high <= 24 and high - low == 12
        if is_hour and _CLOCK.search(f"{self._source} {self._answer}"):
            return True
        pairs = (float(one), float(other)), (float(other), float(one))
        return any(
            abs(old * factor + shift - new) <= min(0.5, new / 10) + new / 50
            for old, new in pairs
            for factor, shift in self._conversions
        )

    @cached_property
    def _conversions(self) -> list[tuple[float, float]]:
        """The factor and the shift of each change of unit that the two texts may have."""
        found = []
        for one, other in ((self._source, self._answer), (self._answer, self._source)):
            if _METRIC.search(other):
                units = (unit for unit in _UNITS if regex.search(rf"(?<![a-z])(?:{unit})", one))
                found += [(factor, 0.0) for unit in units for factor in _UNITS[unit]]
            if _DEGREES.search(one) and _DEGREES.search(other):
                found.append((5 / 9, -160 / 9))
        return found

    def _is_among(self, figure: _Figure, others: list[_Figure]) -> bool:
        def has(value: Decimal) -> bool:
            return any(
                self._same(value, theirs, figure.scaled or other.scaled)
                for other in others
                for theirs in other.values | other.parts
            )

        return any(map(has, figure.values)) or (bool(figure.parts) and all(map(has, figure.parts)))

    @property
    def has_all(self) -> bool:
        """Whether each of the source's figures is a figure in the answer too."""
        return not self._missing

    @property
    def changed(self) -> bool:
        """Whether the answer replaces, drops or invents a figure.

        A figure that is short enough to be written as a word may come or go. But one may not come
        as another goes, unless the source has it as an English word.
        """
        if not (self._missing or self._new):
            return False
        spelled = {value for words, value in _NUMBER_WORDS if words.search(self._source)}
        new = [figure for figure in self._new if not figure.values & spelled]
        if new and (self._missing or self._is_numbered()):
            return True
        return any(map(self._is_long, self._missing)) and not _CJK_NUMERAL.search(self._answer)

    def _is_long(self, figure: _Figure) -> bool:
        """Tells whether a figure has too many digits to be written in words. A decade hasn't."""
        return all(
            len(_digits(value)) + (value != int(value)) > 2 and f"{value}s" not in self._source
            for value in figure.values
        )

    def _is_numbered(self) -> bool:
        """Tells whether the answer begins with a section's number that the source lacks."""
        found = _OUTLINE.match(self._answer)
        return found is not None and "." in found[0] and not self._has_figures
