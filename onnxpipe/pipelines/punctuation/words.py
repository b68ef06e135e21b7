"""Finds the words of a text that may arrive in chunks. Where the chunks end makes no difference."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import regex

from onnxpipe.formats.scripts import UNSPACED
from onnxpipe.lazy import lazy_regex

# What isn't speech is overwritten with these before words are sought, which keeps every offset.
MASK, _SPEAKER_TURN = "\ufffc", "\ufdd0"
_ALL_CAPS_WORDS = 32
_LONG_WORD = 4096

SPEAKER = r"(?:\p{Lu}[\p{Lu}\d_.'-]{1,19}(?: [\p{Lu}\d]{1,20})?|Speaker \d{1,3}):(?=\s)"
_NOT_SPEECH = lazy_regex(
    rf"(?<turn>(?<=[\r\n])[ \t]{{0,8}}(?:(?:[-–—] ?)?{SPEAKER}|[-–—](?=[ \p{{L}}]))|(?<=\s)>>)"
    r"|\[[^\[\]\r\n]{0,80}\]|</?[A-Za-z][^<>\r\n]{0,78}>|&#?\w{1,10};"
)
# A label in mixed case, as in `Ann Lee:` or `[00:01:02] Dr. van Dam:`.
_STAMP = r"[\[(][\d:.]{4,12}[\])]"
_NAME = r"\p{Lu}[\p{L}.'’-]{0,14}"
_NAMED_TURN = (
    rf"(?<turn>(?<=[\r\n])(?:{_STAMP} )?{_NAME}"
    rf"(?: (?:{_NAME}|\d{{1,2}}|van|von|de|der|den)){{0,3}}(?: {_STAMP})?:(?=\s))"
)
_NOT_SPEECH_OR_NAME = lazy_regex(f"{_NAMED_TURN}|{_NOT_SPEECH.pattern}")
# The end of a chunk, where more text could complete a match of `_NOT_SPEECH`.
_UNFINISHED = lazy_regex(
    r"(?:(?<=[\r\n])[-–— \t\p{Lu}][^\r\n]{0,60}|\[[^\]\r\n]{0,80}|<[^>\r\n]{0,80}|&#?\w{0,10}|>"
    r"|\(|\(?%[A-Za-z]{0,10})\Z"
)
_UNFINISHED_OR_NAME = lazy_regex(
    rf"(?<=[\r\n])(?:[\[(][\d:.]{{0,12}}[\])]? ?)?(?:{_NAME}"
    rf"(?: (?:{_NAME}|[\[(]?[\d:.]{{1,12}}[\])]?|[\[(]|[dv]\w{{0,2}})){{0,4}}[ :]?)?\Z"
    rf"|{_UNFINISHED.pattern}"
)
_EDGE = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
_INNER = rf"[^\s{UNSPACED}，。？！、；：]"
# A word runs from a letter or digit to the last one before a space, so `3,450.75` is one word.
_WORD = lazy_regex(
    rf"[{UNSPACED}]\p{{M}}*|[$#@/\\]?{_EDGE}(?:{_INNER}*{_EDGE})?\p{{M}}*[%+#]*", regex.V1
)
_BREAK = lazy_regex(rf"(?>\r\n|\r|\n)[^\S\r\n]*[\r\n]|{_SPEAKER_TURN}")
# The dot that opens `.5` or `.NET` is no mark.
_MARKS = lazy_regex(
    r"(?!(?<=\s)\.\Z)[\p{Terminal_Punctuation}…—–]|(?<=\s)-(?=\s)|--|(?<!\s)-(?=\s|\Z)"
)
_LINK = lazy_regex(r" ?(?:[&/*^\p{Sm}]|[-=]{1,2}>) ?")
_LEAD = lazy_regex(r"(?r)(?:[¿¡][¿¡\p{Pi}\"( ]{0,3}|(?<!\w)['’])\Z")
_LONGEST_LEAD = 5
_REPLACEABLE = ",.?!;:…，。？！、；：\xa0\u202f"
# What clings to a word's end, such as a closing quote, up to whatever opens the next word. French
# sets a no-break space before some marks.
_TAIL = lazy_regex(r"(?:[\xa0\u202f](?=[?!:;]+(?:\s|\Z)))?[^\s\p{Ps}\p{Pi}¿¡]*")
_ABBREVIATION = lazy_regex(r"(?i)mr|mrs|ms|dr|prof|st|vs|(?:\p{L}\.)+\p{L}")
_NOT_CAPITAL = lazy_regex(r"[\p{Ll}\p{Lo}]")


@dataclass(slots=True)
class ScannedWord:
    """A word that the scanner found, and what surrounds it. Offsets count in the whole text.

    Attributes:
        written: The word as it stands in the text, without the marks around it.
        text: The same, but in lower case if the recogniser wrote everything in capitals.
        folded: The same in lower case, and with straight apostrophes.
        start: The offset of its first character.
        end: The offset after its last.
        mark_at: The offset where a new mark would go in.
        until: The offset where the next word starts, or the paragraph ends.
        following: The next word's first character. It is empty at a paragraph's end.
        lead: The signs just before it that a language's conventions depend on, such as `¿`.
        existing: The marks that already stand after it.
        replaced: The marks to take out, with their offsets.
        linked: Whether a sign such as `&` or `=` ties it to the next word.
        gap: The masked text between it and `until`.
        gap_offsets: The offset of each character of the gap, if words have been dropped from it.
        before_turn: Whether a new speaker follows it.
        hesitates: Whether a filler after it has been dropped.
        dictated: The marks that a finishing step has put after it.
        is_rewritten: Whether `text` is what a finishing step writes for one or more words.
        takes_capital: Whether such a text gets a capital if it opens a sentence.
        inherits_capital: Whether it takes the place of a dropped word that had a capital.
    """

    written: str
    text: str
    folded: str
    start: int
    end: int
    mark_at: int
    until: int
    following: str
    lead: str = ""
    existing: str = ""
    replaced: tuple[tuple[int, str], ...] = ()
    linked: bool = False
    gap: str = " "
    gap_offsets: Sequence[int] = ()
    before_turn: bool = False
    hesitates: bool = False
    dictated: str = ""
    is_rewritten: bool = False
    takes_capital: bool = False
    inherits_capital: bool = False

    @property
    def ends_sentence(self) -> bool:
        """Whether the text itself shows that a sentence ends after it."""
        has_end = self.existing.endswith((".", "?", "!", "\n")) and ".." not in self.existing
        return not self.following or (has_end and not self.abbreviated)

    @property
    def abbreviated(self) -> bool:
        """Whether the full stop after it belongs to an abbreviation, such as `Dr.`."""
        return self.existing == "." and bool(_ABBREVIATION.fullmatch(self.text))


@cache
def _patterns(tokens: str | None) -> tuple[regex.Pattern[str] | None, regex.Pattern[str]]:
    """Returns the patterns of a token, and of a word that may be one."""
    if tokens is None:
        return None, _WORD
    return regex.compile(tokens), regex.compile(f"{_WORD.pattern}|{tokens}", regex.V1)


def _has_lower_case(word: str) -> bool:
    """Tells whether a word shows that its text isn't in capitals. A token never does."""
    return word[0] not in "<[%(" and bool(_NOT_CAPITAL.search(word))


def _folded(word: str) -> str:
    return word.lower().replace("’", "'")


def _lowered(word: str) -> str:
    """Lower-cases a word without changing its length. `İ` stays, as it would become two."""
    return "İ".join(part.lower() for part in word.split("İ"))


class WordScanner:
    """Splits a text into words incrementally. In Chinese and Japanese, each character is a word.

    A blank line or a new speaker ends a paragraph, and no sentence crosses that. A text counts as
    uncased if its first `_ALL_CAPS_WORDS` words are all in capitals, and until a word isn't.

    Args:
        replace_marks: Whether the marks after words are to be taken out.
        tokens: A pattern of the tags, such as `<unk>`, to take as words. Other tags are masked.
        names: Whether a speaker's label may be in mixed case.
    """

    def __init__(
        self, *, replace_marks: bool = False, tokens: str | None = None, names: bool = False
    ) -> None:
        self._replace_marks = replace_marks
        self._not_speech = _NOT_SPEECH_OR_NAME if names else _NOT_SPEECH
        self._unfinished = _UNFINISHED_OR_NAME if names else _UNFINISHED
        self._token, self._word_pattern = _patterns(tokens)
        self._raw = "\n"  # Not masked yet, after one character of context.
        self._masked, self._offset = "", 0
        self._unsplit = 0  # The length of the masked text that the last split left.
        self._before = ""  # The last characters before the masked text.
        self._held: list[ScannedWord] = []
        self._all_caps: bool | None = None

    @property
    def position(self) -> int:
        """The offset before which all words have been returned."""
        return self._held[0].start if self._held else self._offset

    def feed(self, chunk: str, *, last: bool = False) -> list[ScannedWord]:
        """Takes the next chunk, and returns the words that no further text can change."""
        self._mask(chunk, last)
        # An unfinished word is scanned anew each time. A huge one waits until the text has doubled,
        # which keeps the time linear.
        if not last and self._unsplit > _LONG_WORD and len(self._masked) < 2 * self._unsplit:
            return []
        words, self._held = self._held + self._split(last), []
        if self._all_caps is None:
            head = [word.text for word in words[:_ALL_CAPS_WORDS]]
            if any(map(_has_lower_case, head)):
                self._all_caps = False
            elif last or len(head) == _ALL_CAPS_WORDS:
                self._all_caps = sum(map(str.isupper, head)) > 1  # One alone may be an acronym.
            else:
                words, self._held = [], words
        for word in words if self._all_caps else ():
            if _has_lower_case(word.text):
                self._all_caps = False
                break
            word.text = _lowered(word.text)
        return words

    def _mask(self, chunk: str, last: bool) -> None:
        """Masks speakers' names, labels and tags, and holds back an ending that may become one."""
        raw = self._raw + chunk
        unfinished = None if last else self._unfinished.search(raw, max(1, len(raw) - 100))
        safe = unfinished.start() if unfinished else len(raw)
        parts, cursor = [self._masked], 1
        for found in self._not_speech.finditer(raw, 1):
            if found.start() >= safe:
                break
            is_token = self._token and self._token.fullmatch(found[0])
            mask = (_SPEAKER_TURN if found["turn"] else MASK) * len(found[0])
            parts += [raw[cursor : found.start()], found[0] if is_token else mask]
            cursor = found.end()
        safe = max(safe, cursor)
        self._masked, self._raw = "".join([*parts, raw[cursor:safe]]), raw[safe - 1 :]

    def _split(self, last: bool) -> list[ScannedWord]:
        """Takes the complete words out of the masked text."""
        text, words = self._masked, []
        found = list(self._word_pattern.finditer(text))
        rest = max(0, len(text) - 1)  # A last `$` may open the next word.
        gap, whole = "", self._before + text
        for match, after in zip(found, [*found[1:], None], strict=False):
            written, start, end = match[0], self._offset + match.start(), match.end()
            has_lead, gap = gap != " ", text[end : after.start() if after else None]
            if gap == " " and after:
                at, folded = self._offset + end, _folded(written)
                words.append(
                    ScannedWord(written, written, folded, start, at, at, at + 1, after[0][0])
                )
            elif broken := _BREAK.search(gap):
                words.append(self._word(written, start, gap[: broken.start()], ""))
                words[-1].before_turn = broken[0] == _SPEAKER_TURN
            elif after or last:
                words.append(self._word(written, start, gap, after[0][0] if after else ""))
            else:
                rest = match.start()
                break
            if has_lead:
                at = len(self._before) + match.start()
                lead = _LEAD.search(whole[max(0, at - _LONGEST_LEAD) : at])
                words[-1].lead = lead[0] if lead else ""
        if last or (rest == len(text) - 1 and not text[-1].strip()):
            rest = len(text)
        self._masked, self._offset = text[rest:], self._offset + rest
        self._before = whole[: len(self._before) + rest][-_LONGEST_LEAD:]
        self._unsplit = len(self._masked)
        return words

    def _word(self, written: str, start: int, gap: str, following: str) -> ScannedWord:
        """Builds a word from its spelling and from the `gap` between it and the next word."""
        end = start + len(written)
        tail = found[0] if (found := _TAIL.match(gap)) else ""
        offsets = start, end, end + len(tail), end + len(gap)
        word = ScannedWord(written, written, _folded(written), *offsets, following, gap=gap)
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
