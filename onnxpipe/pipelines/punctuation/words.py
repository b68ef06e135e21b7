"""Finds the words of a text that may arrive in pieces. Where the pieces end makes no difference."""

from dataclasses import dataclass

import regex

from onnxpipe.formats.scripts import UNSPACED

# What isn't speech is overwritten with these before words are sought, which keeps every offset.
MASK, _TURN = "\ufffc", "\ufdd0"
SHOUT_WORDS = 32

_SPEAKER = r"(?:\p{Lu}[\p{Lu}\d_.'-]{1,19}(?: [\p{Lu}\d]{1,20})?|Speaker \d{1,3}):(?=\s)"
_NOT_SPEECH = regex.compile(
    rf"(?<turn>(?<=[\r\n])[ \t]{{0,8}}(?:(?:[-–—] ?)?{_SPEAKER}|[-–—](?=[ \p{{L}}]))|(?<=\s)>>)"
    r"|\[[^\[\]\r\n]{0,80}\]|</?[A-Za-z][^<>\r\n]{0,78}>|&#?\w{1,10};"
)
# An ending that more text could turn into one of those.
_UNFINISHED = regex.compile(
    r"(?:(?<=[\r\n])[-–— \t\p{Lu}][^\r\n]{0,60}|\[[^\]\r\n]{0,80}|<[^>\r\n]{0,80}|&#?\w{0,10}|>)\Z"
)
_EDGE = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
_INNER = rf"[^\s{UNSPACED}，。？！、；：]"
# A word runs from a letter or digit to the last one before a space, so `3,450.75` is one word.
_WORD = regex.compile(
    rf"[{UNSPACED}]\p{{M}}*|[$#@/\\]?{_EDGE}(?:{_INNER}*{_EDGE})?\p{{M}}*[%+#]*", regex.V1
)
_BREAK = regex.compile(rf"(?>\r\n|\r|\n)[^\S\r\n]*[\r\n]|{_TURN}")
# The dot that opens `.5` or `.NET` is no mark.
_MARKS = regex.compile(
    r"(?!(?<=\s)\.\Z)[\p{Terminal_Punctuation}…—–]|(?<=\s)-(?=\s)|--|(?<!\s)-(?=\s|\Z)"
)
_LINK = regex.compile(r" ?[&/*^\p{Sm}] ?")
_REPLACEABLE = ",.?!;:…，。？！、；："
# What clings to a word's end, such as a closing quote, up to whatever opens the next word.
_TAIL = regex.compile(r"[^\s\p{Ps}\p{Pi}]*")
_ABBREVIATION = regex.compile(r"(?i)mr|mrs|ms|dr|prof|st|vs|(?:\p{L}\.)+\p{L}")
_NOT_CAPITAL = regex.compile(r"[\p{Ll}\p{Lo}]")


@dataclass(slots=True)
class Word:
    """A word without the marks around it, at offsets in the whole text."""

    written: str
    text: str  # In lower case, if the recogniser wrote everything in capitals.
    start: int
    mark_at: int  # Where a new mark would go in.
    until: int  # Where the next word starts, or the paragraph ends.
    following: str  # The next word's first character. Empty at a paragraph's end.
    existing: str = ""  # The marks that already stand after it.
    replaced: tuple[tuple[int, str], ...] = ()  # The marks to take out, with their offsets.
    linked: bool = False  # Whether a sign such as `&` or `=` ties it to the next word.

    @property
    def abbreviated(self) -> bool:
        return self.existing == "." and bool(_ABBREVIATION.fullmatch(self.text))


def _lowered(word: str) -> str:
    """Letter for letter, which `İ` has no lower case for."""
    return "İ".join(part.lower() for part in word.split("İ"))


class Scanner:
    """In Chinese and Japanese, each character counts as a word.

    A blank line or a new speaker ends a paragraph, and no sentence crosses that. A text counts as
    uncased if its first `SHOUT_WORDS` words are all in capitals, and until a word isn't.
    """

    def __init__(self, *, replace_marks: bool = False) -> None:
        self._replace_marks = replace_marks
        self._raw = "\n"  # Not masked yet, after one character of context.
        self._masked, self._offset = "", 0
        self._held: list[Word] = []
        self._shouting: bool | None = None

    @property
    def position(self) -> int:
        """The offset before which all words have been given out."""
        return self._held[0].start if self._held else self._offset

    def feed(self, chunk: str, *, last: bool = False) -> list[Word]:
        """The words that no further text can change."""
        self._mask(chunk, last)
        words, self._held = self._held + self._split(last), []
        if self._shouting is None:
            head = [word.text for word in words[:SHOUT_WORDS]]
            if any(map(_NOT_CAPITAL.search, head)):
                self._shouting = False
            elif last or len(head) == SHOUT_WORDS:
                self._shouting = sum(map(str.isupper, head)) > 1  # One alone may be an acronym.
            else:
                words, self._held = [], words
        for word in words if self._shouting else ():
            if _NOT_CAPITAL.search(word.text):
                self._shouting = False
                break
            word.text = _lowered(word.text)
        return words

    def _mask(self, chunk: str, last: bool) -> None:
        raw = self._raw + chunk
        unfinished = None if last else _UNFINISHED.search(raw, max(1, len(raw) - 100))
        safe = unfinished.start() if unfinished else len(raw)
        parts, cursor = [self._masked], 1
        for found in _NOT_SPEECH.finditer(raw, 1):
            if found.start() >= safe:
                break
            parts += [
                raw[cursor : found.start()],
                (_TURN if found["turn"] else MASK) * len(found[0]),
            ]
            cursor = found.end()
        safe = max(safe, cursor)
        self._masked, self._raw = "".join([*parts, raw[cursor:safe]]), raw[safe - 1 :]

    def _split(self, last: bool) -> list[Word]:
        text, words = self._masked, []
        found = list(_WORD.finditer(text))
        rest = max(0, len(text) - 1)  # A last `$` may open the next word.
        for match, after in zip(found, [*found[1:], None], strict=False):
            written, start, end = match[0], self._offset + match.start(), match.end()
            gap = text[end : after.start() if after else None]
            if gap == " " and after:
                at = self._offset + end
                words.append(Word(written, written, start, at, at + 1, after[0][0]))
            elif broken := _BREAK.search(gap):
                words.append(self._word(written, start, gap[: broken.start()], ""))
            elif after or last:
                words.append(self._word(written, start, gap, after[0][0] if after else ""))
            else:
                rest = match.start()
        if last or (rest == len(text) - 1 and not text[-1].strip()):
            rest = len(text)
        self._masked, self._offset = text[rest:], self._offset + rest
        return words

    def _word(self, written: str, start: int, gap: str, following: str) -> Word:
        end = start + len(written)
        tail = found[0] if (found := _TAIL.match(gap)) else ""
        word = Word(written, written, start, end + len(tail), end + len(gap), following)
        if self._replace_marks:
            kept = int(tail[:1] == "." and bool(_ABBREVIATION.fullmatch(written)))
            marks = enumerate(tail[kept:], end + kept)
            if replaced := tuple((at, char) for at, char in marks if char in _REPLACEABLE):
                word.replaced, word.mark_at = replaced, replaced[0][0]
                rest = (char for char in tail[kept:] if char not in _REPLACEABLE)
                gap = "".join([tail[:kept], *rest, gap[len(tail) :]])
        word.linked = bool(_LINK.fullmatch(gap))
        word.existing = "".join(_MARKS.findall(gap if following else gap + " "))
        return word
