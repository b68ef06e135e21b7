"""Puts new marks and capitals into a cloud recogniser's JSON, and leaves the rest as it is."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import regex

from onnxpipe.formats.json_text import JsonObject, JsonString, literal
from onnxpipe.formats.recognisers.items import Item
from onnxpipe.formats.transcripts.segments import Segment, Word, locate_words
from onnxpipe.lazy import lazy_re, lazy_regex

Edit = tuple[tuple[int, int], str]  # A span of the file, and what replaces it.
# Makes the entry for a mark that follows the entry of a word.
MarkMaker = Callable[[JsonObject, str], dict[str, Any]]

_CORE = lazy_regex(r"[\p{L}\p{N}](?:.*[\p{L}\p{N}\p{M}])?", regex.DOTALL)
_STOPS = lazy_regex(r"[\p{Terminal_Punctuation}…]*")
_LABEL = lazy_re(r"(?m)^(?:(?:Speaker|Channel) \d+[:,]? ?){1,2}(?<=: )")
_REMOVED = "\0"  # Stands for an entry until its comma is removed too. No valid JSON has one.


def _split(text: str) -> tuple[str, str, str]:
    """Splits a word into the marks before its letters, its letters, and the marks after them."""
    found = _CORE.search(text)
    return (text[: found.start()], found[0], text[found.end() :]) if found else ("", text, "")


def applied(text: str, edits: Iterable[Edit]) -> str:
    """Returns `text` with edits made. An edit that overlaps an earlier one is left out."""
    parts, cursor = [], 0
    for (start, stop), new in sorted(edits, key=lambda edit: edit[0]):
        if start >= cursor:
            parts += [text[cursor:start], new]
            cursor = stop
    return "".join([*parts, text[cursor:]])


class Editor:
    """Collects the edits that give items their new text, wherever the file spells them.

    Args:
        source: The file's content.
        texts: The new text of each item that has changed.
    """

    def __init__(self, source: str, texts: Mapping[Item, str]) -> None:
        self._source, self._texts, self._edits = source, texts, list[Edit]()
        self._ascii_only = source.isascii() and "\\u" in source

    def result(self) -> str:
        """Returns the edited file."""
        text = re.sub(rf",\s*+{_REMOVED}", "", applied(self._source, self._edits))
        return re.sub(rf"{_REMOVED}\s*+,?\s*", "", text)

    def _set(self, old: JsonString, new: str) -> None:
        if new != old:
            self._edits.append((old.span, literal(new, self._ascii_only)))

    def edit_copy(self, copy: JsonString, orders: Sequence[Sequence[Item]]) -> None:
        """Edits a string that spells out items, in whichever of the `orders` fits it best."""
        if not any(item in self._texts for order in orders for item in order):
            return
        searched = _LABEL.sub(lambda label: " " * len(label[0]), copy)

        def located(order: Sequence[Item]) -> list[tuple[Item, int, int]]:
            cores = [Word(0, 0, _split(item.text)[1]) for item in order]
            found = locate_words(Segment(None, None, searched or " ", cores))
            return [(order[index], start, stop) for index, start, stop in found]

        changed = (each for each in max(map(located, orders), key=len) if each[0] in self._texts)
        self._set(copy, applied(copy, (self._word_edit(copy, *each) for each in changed)))

    def _word_edit(self, copy: str, item: Item, start: int, stop: int) -> Edit:
        """Changes only the parts of a word that are new, since a copy may have other marks."""
        (old_lead, old_core, old_trail) = _split(item.text)
        lead, core, trail = _split(self._texts[item])
        text = copy[start:stop] if core == old_core else core
        if lead != old_lead:
            start -= len(old_lead) * copy.endswith(old_lead, 0, start)
            text = lead + text
        if trail != old_trail:
            stop += len(old_trail) * copy.startswith(old_trail, stop)
            stop = stops.end() if (stops := _STOPS.match(copy, stop)) else stop
            text += trail
        return (start, stop), text

    def edit_item(self, item: Item, make_mark: MarkMaker | None) -> None:
        """Edits an item's own strings. With `make_mark`, its new marks become entries."""
        if (text := self._texts.get(item)) is None or item.source is None:
            return
        if make_mark and not item.is_phrase:
            text = self._edit_marks(item, text, make_mark)
        elif item.source.strip() != item.text:
            self.edit_copy(item.source, [[item]])
            return
        self._set(item.source, item.source.replace(item.source.strip(), text, 1))
        if len(words := text.split()) == len(item.pieces):
            for piece, word in zip(item.pieces, words, strict=True):
                self._set(piece, word)

    def _edit_marks(self, item: Item, text: str, make_mark: MarkMaker) -> str:
        """Keeps, removes and adds the entries of a word's marks. Returns the word's own text."""
        for mark in item.opening:
            if not text.startswith(mark.text):
                self._edits.append((mark.entry.span, _REMOVED))
            text = text.removeprefix(mark.text)
        lead, core, trail = _split(text)
        own = _split((item.source or "").strip())[2]  # As in `Dr.` or `5%`.
        own = own if trail.startswith(own) else ""
        trail, last, space = trail.removeprefix(own), item.entry, ""
        for mark in item.closing:
            if trail.startswith(mark.text):
                trail, last = trail.removeprefix(mark.text), mark.entry
            else:
                self._edits.append((mark.entry.span, _REMOVED))
                # Rev may keep the space that follows a mark in the mark's entry.
                space = " " if str(mark.entry.get("value")).endswith(" ") else space
        if added := trail.strip() + space:
            entry = self._laid_out(make_mark(item.entry, added), item.entry)
            self._edits.append(((last.span[1], last.span[1]), entry))
        return lead + core + own

    def _laid_out(self, new: dict[str, Any], like: JsonObject) -> str:
        """Returns a comma and a new entry, spaced and indented like another."""
        written = self._source[slice(*like.span)]
        colon = ": " if '": ' in written else ":"
        if "\n" not in written:
            comma = "," + colon[1:]
            return comma + json.dumps(new, ensure_ascii=self._ascii_only, separators=(comma, colon))
        lines = written.split("\n")
        inner, outer = (line[: len(line) - len(line.lstrip())] for line in (lines[1], lines[-1]))
        text = json.dumps(new, ensure_ascii=self._ascii_only, indent=inner.removeprefix(outer))
        return f",\n{text}".replace("\n", f"\n{outer}")
