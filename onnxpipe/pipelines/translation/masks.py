"""Shows protected spans to a model as masks, and finds them again in its translation.

Within a sentence, each protected span is a *placeholder*: one private-use character that carries
the span's number. No model can read those, so it gets a *mask* such as `X1` in each one's place.
"""

from dataclasses import dataclass

import regex

from onnxpipe.lazy import lazy_regex

# A private-use character in the input is protected itself, so it can't be taken for a placeholder.
_FIRST_PLACEHOLDER = 0xF0000
PLACEHOLDER_RANGE = r"\U000f0000-\U000ffffd"
PLACEHOLDER = lazy_regex(rf"([{PLACEHOLDER_RANGE}])")
# What could pass for markup or a field, and so may not appear from nowhere.
_SYNTAX = lazy_regex(r"[{}<>`\\\ufffc\p{Co}\p{Cs}]|[\p{Cc}--\s]", regex.V1)


def placeholder(number: int) -> str:
    """Returns the character for a sentence's protected span of this number, counted from 0."""
    return chr(_FIRST_PLACEHOLDER + number)


def placeholder_number(char: str) -> int:
    """Returns the number of the protected span that a placeholder stands for."""
    return ord(char) - _FIRST_PLACEHOLDER


@dataclass(frozen=True)
class MaskFormat:
    """One way to write placeholders for a model.

    Attributes:
        spelling: A format string for a mask, which takes a number counted from 1.
        pattern: Matches what models make of such a mask, and captures its number.
    """

    spelling: str
    pattern: regex.Pattern[str]

    def mask(self, sentence: str) -> str:
        """Replaces each placeholder with its mask, spaced apart from any word that it touches."""
        apart = regex.sub(
            rf"(?<=\w)(?=[{PLACEHOLDER_RANGE}])|(?<=[{PLACEHOLDER_RANGE}])(?=\w)", " ", sentence
        )
        return PLACEHOLDER.sub(
            lambda found: self.spelling.format(placeholder_number(found[0]) + 1), apart
        )

    def unmask(self, answer: str, sentence: str) -> str | None:
        """Turns the masks in a model's answer back into the placeholders of `sentence`.

        Returns None unless each occurs exactly once. Characters that could pass for markup are
        dropped, unless `sentence` has them too.
        """
        answer = " ".join(_SYNTAX.sub(lambda m: m[0] * (m[0] in sentence), answer).split())
        if not (wanted := PLACEHOLDER.findall(sentence)):
            return answer
        answer = self.pattern.sub(
            lambda found: placeholder(max(0, int(found[1]) - 1)), PLACEHOLDER.sub("", answer)
        )
        return answer if sorted(PLACEHOLDER.findall(answer)) == sorted(wanted) else None


# A name-like mask reads best in a sentence, and the second is dropped least. A model may write X
# in its own alphabet.
_MASK_FORMATS = (
    MaskFormat("X{}", lazy_regex(r"(?<![A-Za-z])[XxХхΧＸ] ?(\d{1,3})(?!\d)")),
    MaskFormat("_{}_", lazy_regex(r"_ ?(\d{1,3}) ?_")),
    MaskFormat("Q{}", lazy_regex(r"(?<![A-Za-z])[QqＱ] ?(\d{1,3})(?!\d)")),
)


def mask_format_for(sentence: str, attempt: int) -> MaskFormat | None:
    """Returns the format for this attempt, of those that the sentence's own text doesn't match.

    It is None if the text could be mistaken for a mask of every format.
    """
    masks = PLACEHOLDER.search(sentence)
    free = [each for each in _MASK_FORMATS if not (masks and each.pattern.search(sentence))]
    return free[attempt % len(free)] if free else None
