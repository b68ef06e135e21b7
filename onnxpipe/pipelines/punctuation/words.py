"""Finds the words of a text, and inserts marks and capitals by offset. No word is rewritten."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import regex


class Mark(IntEnum):
    """The mark after a word. `PAUSE` is Chinese's comma between the items of a list."""

    NONE, COMMA, PERIOD, QUESTION, PAUSE = range(5)


class Case(IntEnum):
    """A word's case in the middle of a sentence."""

    LOWER, CAPITAL, UPPER = range(3)


class Label(NamedTuple):
    mark: Mark
    case: Case = Case.LOWER


@dataclass(frozen=True, slots=True)
class Word:
    """A word without the marks around it. A new mark would go in at `mark_at`."""

    text: str
    start: int
    mark_at: int
    existing: str  # The marks that already stand between this word and the next.
    ends_paragraph: bool


_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_EDGE = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_INNER = rf"[^\s{_UNSPACED}，。？！、；：]"
# A word runs from a letter or digit to the last one before a space, so `3,450.75` is one word.
_WORD = regex.compile(
    rf"[{_UNSPACED}]\p{{M}}*|[$#]?{_EDGE}(?:{_INNER}*{_EDGE})?\p{{M}}*[%+#]*", regex.V1
)
_IS_UNSPACED = regex.compile(rf"[{_UNSPACED}]")
_MARKS = regex.compile(r"[\p{Terminal_Punctuation}…—–]|(?<=\s)-(?=\s)|--|^-(?=\s|$)")
_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}")
# What clings to a word's end, such as a closing quote, up to whatever opens the next word.
_TAIL = regex.compile(r"[^\s\p{Ps}\p{Pi}]*")
_BLANK_LINE = regex.compile(r"(?>\r\n|\r|\n)[^\S\r\n]*[\r\n]")
_ABBREVIATION = regex.compile(r"(?i)mr|mrs|ms|dr|prof|st|vs|(?:\p{L}\.)+\p{L}")
# Addresses and code, where a capital could change the meaning.
_VERBATIM = regex.compile(r"[@/\\_=]|\p{L}\.\p{L}\p{L}")
_PRONOUN = regex.compile(r"i(?:['’](?:m|d|ll|ve))?")

_ASCII_MARKS = ("", ",", ".", "?", ",")
_WIDE_MARKS = ("", "，", "。", "？", "、")


def find_words(text: str) -> list[Word]:
    """In Chinese and Japanese, each character counts as a word."""
    found = list(_WORD.finditer(text))
    words = []
    for word, following in zip(found, [*found[1:], None], strict=False):
        gap = text[word.end() : following.start() if following else None]
        if gap == " " and following:
            words.append(Word(word[0], word.start(), word.end(), "", ends_paragraph=False))
            continue
        tail = _TAIL.match(gap)
        mark_at = word.end() + (tail.end() if tail else 0)
        last = following is None or bool(_BLANK_LINE.search(gap))
        words.append(Word(word[0], word.start(), mark_at, "".join(_MARKS.findall(gap)), last))
    return words


def paragraphs(words: Sequence[Word]) -> list[list[str]]:
    """The words' texts, parted at blank lines. No sentence crosses one."""
    parts: list[list[str]] = [[]]
    for word in words:
        parts[-1].append(word.text)
        if word.ends_paragraph:
            parts.append([])
    return parts[:-1]


def _cased(word: str, case: Case, opens_sentence: bool) -> str:
    """Only ever raises letters of an all-lower-case word, one for one."""
    if not word.islower() or _VERBATIM.search(word):
        return word
    stem = word.replace("’", "'").partition("'")[0]
    if case == Case.UPPER and stem.isascii():  # An acronym, but never a unit such as `µm`.
        size = len(stem)
    else:
        size = int(opens_sentence or case == Case.CAPITAL or bool(_PRONOUN.fullmatch(word)))
    raised = (char.title() if char.title().lower() == char else char for char in word[:size])
    return "".join(raised) + word[size:]


def insert_labels(text: str, words: Sequence[Word], labels: Sequence[Label]) -> str:
    """`text` with the labels' marks and capitals. A mark that is there already stays, alone."""
    parts, cursor, opens = [], 0, True
    for place, (word, (mark, case)) in enumerate(zip(words, labels, strict=True)):
        parts += [text[cursor : word.start], _cased(word.text, case, opens)]
        parts.append(text[word.start + len(word.text) : word.mark_at])
        cursor = word.mark_at
        if word.ends_paragraph and mark != Mark.QUESTION:
            mark = Mark.PERIOD
        opens = mark in (Mark.PERIOD, Mark.QUESTION)
        if not word.existing:
            beside = word.text if word.ends_paragraph else words[place + 1].text
            wide = _IS_UNSPACED.match(word.text) or _IS_UNSPACED.match(beside)
            parts.append((_WIDE_MARKS if wide else _ASCII_MARKS)[mark])
        elif not (word.existing == "." and _ABBREVIATION.fullmatch(word.text)):
            opens = word.ends_paragraph or bool(_SENTENCE_END.search(word.existing))
    return "".join([*parts, text[cursor:]])
