"""Finds the sentences of a text, and puts their translations in their places."""

from collections.abc import Iterator, Mapping

import regex
import sentencex

Span = tuple[int, int]

_LINE = regex.compile(r"[^\r\n]+")
_LETTER = regex.compile(r"\p{L}")
_UNSPACED_TARGETS = ("ja", "zh")


def sentence_spans(text: str, language: str | None) -> list[Span]:
    """Where the sentences are, without the space around them. None crosses a line end.

    Stretches with no letter in them have nothing to translate, and are left out.
    """

    def spans(line: str, offset: int) -> Iterator[Span]:
        # Only the starts are taken from the splitter, so no character can fall between sentences.
        starts, cursor = [0], 0
        for sentence in map(str.strip, sentencex.segment(language or "en", line)):
            if sentence and (found := line.find(sentence, cursor)) >= 0:
                starts.append(found)
                cursor = found + len(sentence)
        for start, end in zip(starts, [*starts[1:], len(line)], strict=True):
            if _LETTER.search(part := line[start:end]):
                yield offset + end - len(part.lstrip()), offset + start + len(part.rstrip())

    return [span for line in _LINE.finditer(text) for span in spans(line[0], line.start())]


def separator(target: str) -> str:
    """What stands between two sentences of a language."""
    return "" if target in _UNSPACED_TARGETS else " "


def replace_sentences(text: str, spans: list[Span], done: Mapping[str, str], target: str) -> str:
    """`text` with each span's translation in its place, and everything else as it was."""
    parts, cursor = [], 0
    for start, end in spans:
        gap = text[cursor:start]
        parts += [separator(target) if cursor and gap in ("", " ") else gap, done[text[start:end]]]
        cursor = end
    return "".join([*parts, text[cursor:]])
