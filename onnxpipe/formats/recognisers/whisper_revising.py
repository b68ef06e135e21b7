"""Writes Whisper's and Vosk's JSON in its own shape, with words merged, respelled or dropped."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from onnxpipe.formats.json_text import JsonObject
from onnxpipe.formats.scripts import join_words
from onnxpipe.formats.transcripts.alignment import letters, sources
from onnxpipe.formats.transcripts.parsed import ParsedFile
from onnxpipe.formats.transcripts.segments import Segment, Word
from onnxpipe.lazy import lazy_re

SEGMENT_LISTS = ("segments", "chunks", "transcription", "monologues")
WORD_LISTS = ("words", "result", "terms", "partial_result")
TEXTS = ("word", "text", "partial")
_INDENT = lazy_re(r"\n([ \t]*)")
_OTHER_TIMES = ("timestamp", "offsets")
Entry = dict[str, Any]


class Source(NamedTuple):
    """Holds a file's text, its outermost objects, and those of each segment and of its words."""

    text: str
    documents: Sequence[JsonObject]
    origins: Sequence[tuple[JsonObject, Sequence[JsonObject]]]


class _OtherTimesError(Exception):
    """Says that a time has changed which the file spells in a way that isn't written here."""


def _edited(entry: Entry, old: Word | Segment, new: Word | Segment) -> Entry:
    """Returns a copy of the entry of a word or a segment, with the text and times of `new`."""
    entry = dict(entry)
    if key := next((key for key in TEXTS if isinstance(entry.get(key), str)), None):
        indent = entry[key][: len(entry[key]) - len(entry[key].lstrip())]
        entry[key] = entry[key] if new.text == old.text else new.text and indent + new.text
    if letters(old.text) != letters(new.text):
        entry.pop("tokens", None)
    if new.text and (new.start, new.end) != (old.start, old.end):
        if entry.keys() & {"offsets", "duration"}:
            raise _OtherTimesError
        if "timestamp" in entry:
            entry["timestamp"] = [new.start, new.end]
        elif "start" in entry or isinstance(new, Word):
            entry |= {"start": new.start, "end": new.end}
    return entry


@dataclass
class WhisperFile(ParsedFile):
    """A parsed JSON file, which knows the object that each segment and word was read from."""

    source: Source = field(default_factory=lambda: Source("", (), ()))

    def adopt(self, segments: Sequence[Segment]) -> bool:
        counts = [len(each.words) for each in segments]
        return counts == [len(each.words) for each in self.segments] and super().adopt(segments)

    def revised(self, segments: Sequence[Segment]) -> str | None:
        edits: dict[int, tuple[Entry, list[Entry], str]] = {}
        try:
            for (entry, words), old, new in zip(
                self.source.origins, self.segments, segments, strict=True
            ):
                places = sources(old.words, new.words) if old.words else []
                pairs = zip(places, new.words, strict=False)
                listed = [_edited(words[i], old.words[i], word) for i, word in pairs]
                if len(new.words) != len(old.words):  # An untimed word's gap may have grown.
                    for item, word in zip(listed, new.words, strict=False):
                        if item.get("start") is None and item.keys().isdisjoint(_OTHER_TIMES):
                            item |= {"start": word.start, "end": word.end}
                edited = _edited(entry, old, new)
                if key := next((k for k in WORD_LISTS if isinstance(entry.get(k), list)), None):
                    edited[key] = listed
                edits[id(entry)] = edited, listed, new.text
        except _OtherTimesError:
            return None
        text, parts, cursor = self.source.text, [], 0
        for document in self.source.documents:
            start, stop = document.span
            if (new_document := _document(document, edits)) != document:
                parts += [text[cursor:start], _dumped(new_document, text[start:stop])]
                cursor = stop
        return "".join([*parts, text[cursor:]])


def _document(document: Entry, edits: dict[int, tuple[Entry, list[Entry], str]]) -> Entry:
    """Returns an outermost object with its edited segments, and all that repeats their words."""
    if id(document) in edits:
        return edits[id(document)][0]
    if others := document.get("alternatives"):
        return document | {"alternatives": [_document(others[0], edits), *others[1:]]}
    if not (key := next((k for k in SEGMENT_LISTS if isinstance(document.get(k), list)), None)):
        return document
    found: list[tuple[Entry, list[Entry], str | None]]
    found = [edits.get(id(entry), (entry, [], None)) for entry in document[key]]
    result = document | {key: [entry for entry, _, text in found if text != ""]}
    texts = [text for _, _, text in found if text]
    if isinstance(whole := document.get("text"), str):
        result["text"] = " " * whole.startswith(" ") + join_words(texts)
    elif isinstance(whole, list):
        result["text"] = texts
    for name in ("words", "word_segments"):
        if isinstance(document.get(name), list):
            result[name] = [word for _, words, _ in found for word in words]
    return result


def _dumped(document: Entry, old: str) -> str:
    """Spells an object with the indentation and the escaping that it had."""
    margins = _INDENT.findall(old)
    indent = margins[0].removeprefix(margins[-1]) if margins else None
    text = json.dumps(document, indent=indent, ensure_ascii="\\u" in old, default=float)
    return text.replace("\n", "\n" + margins[-1]) if margins else text
