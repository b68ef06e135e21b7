"""How a protected span is shown to a model, and found again in its answer."""

from dataclasses import dataclass

import regex

# Within a sentence, each span is a private-use character. Those in the input are spans themselves.
_FIRST = 0xF0000
STAND_INS = r"\U000f0000-\U000ffffd"
STAND_IN = regex.compile(rf"([{STAND_INS}])")
# What could pass for markup or a field, and so may not appear from nowhere.
_SYNTAX = regex.compile(r"[{}<>`\\\ufffc\p{Co}\p{Cs}]|[\p{Cc}--\s]", regex.V1)


def stand_in(number: int) -> str:
    return chr(_FIRST + number)


def number_of(char: str) -> int:
    return ord(char) - _FIRST


@dataclass(frozen=True)
class Style:
    """A way to spell a span's number, and a pattern for what models make of that."""

    spelling: str
    pattern: regex.Pattern[str]

    def masked(self, sentence: str) -> str:
        apart = regex.sub(rf"(?<=\w)(?=[{STAND_INS}])|(?<=[{STAND_INS}])(?=\w)", " ", sentence)
        return STAND_IN.sub(lambda found: self.spelling.format(number_of(found[0]) + 1), apart)

    def unmasked(self, answer: str, sentence: str) -> str | None:
        """The answer with its stand-ins, or None unless it has each exactly once."""
        answer = " ".join(_SYNTAX.sub(lambda m: m[0] * (m[0] in sentence), answer).split())
        if not (wanted := STAND_IN.findall(sentence)):
            return answer
        answer = self.pattern.sub(
            lambda found: stand_in(max(0, int(found[1]) - 1)), STAND_IN.sub("", answer)
        )
        return answer if sorted(STAND_IN.findall(answer)) == sorted(wanted) else None


# A name-like mask reads best in a sentence, and the second is dropped least. A model may write X
# in its own alphabet.
_STYLES = (
    Style("X{}", regex.compile(r"(?<![A-Za-z])[XxХхΧＸ] ?(\d{1,3})(?!\d)")),
    Style("_{}_", regex.compile(r"_ ?(\d{1,3}) ?_")),
    Style("Q{}", regex.compile(r"(?<![A-Za-z])[QqＱ] ?(\d{1,3})(?!\d)")),
)


def style_for(sentence: str, attempt: int) -> Style | None:
    """A style that the sentence's own text can't be mistaken for, if there is one."""
    masks = STAND_IN.search(sentence)
    free = [style for style in _STYLES if not (masks and style.pattern.search(sentence))]
    return free[attempt % len(free)] if free else None
