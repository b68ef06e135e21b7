"""Finds a glossary's terms in a text."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import regex

from onnxpipe.errors import InputError
from onnxpipe.formats.documents.prose import written
from onnxpipe.formats.documents.spans import scan
from onnxpipe.formats.glossaries import read_glossary
from onnxpipe.formats.languages import Language, parse_language
from onnxpipe.formats.sentences import SLOT
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.translation.flat import FlatProse
from onnxpipe.pipelines.translation.protection import LETTER
from onnxpipe.tokenizers.common import FilePath, check_text

Glossary = Mapping[str, str | Mapping[str, str] | None] | Iterable[str] | FilePath

_TOKEN = lazy_regex(rf"{LETTER}+|(?!\s)\X", regex.V1)
_OPENS_SENTENCE = lazy_regex(r"(?<=(?:^|\p{Sentence_Terminal})\W{0,8})")


def _spelling(flat: FlatProse, token: regex.Match[str]) -> str:
    """Returns a token in the form in which terms are compared. A `SLOT` gives its span's text."""
    text = written(flat.protected[token.start()]) if token[0].startswith(SLOT) else token[0]
    return unicodedata.normalize("NFC", text).replace("’", "'")


def _for_language(term: str, entry: Mapping[Any, Any], target: Language) -> Any:
    """Picks the target's translation from an entry for several languages, or `...` if none.

    Of two for one language, it takes the one in the target's script.
    """
    languages = [(parse_language(str(name)), name) for name in entry]
    for language, name in languages:
        if language is None:
            raise InputError(f"The glossary gives {term!r} for {name!r}. Name a language there.")
    matching = [
        (x.written == target.written, n) for x, n in languages if x and x.code == target.code
    ]
    return entry[max(matching, key=lambda pair: pair[0])[1]] if matching else ...


def _entries(
    glossary: Any, target: Language, source: Language | None
) -> Iterator[tuple[str, str | None]]:
    """Checks a glossary, and yields each term with its translation, or None for a name to keep."""
    if isinstance(glossary, str | os.PathLike):
        glossary = read_glossary(Path(glossary), target.code, source.code if source else None)
    if isinstance(glossary, bytes) or not isinstance(glossary, Iterable):
        raise InputError("A glossary must be a dict, a list of names, or a CSV or TSV file's path.")
    pairs = glossary.items() if isinstance(glossary, Mapping) else ((n, None) for n in glossary)
    for term, entry in pairs:
        entry = _for_language(term, entry, target) if isinstance(entry, Mapping) else entry
        if not isinstance(term, str) or not isinstance(entry, str | None | type(...)):
            raise InputError(f"The glossary has {term!r:.60}: {entry!r:.60}. Use a str for each.")
        if not term.strip():
            raise InputError("The glossary has an empty term. Take it out.")
        if entry is not ...:
            translation = " ".join(check_text(entry or "").split())
            yield check_text(term), None if translation in ("", term) else translation


@dataclass(slots=True)
class _TrieNode:
    """A node in a trie of terms, keyed by words in lower case. `terms` are those that end here."""

    children: dict[str, "_TrieNode"] = field(default_factory=dict)
    terms: dict[tuple[str, ...], str | None] = field(default_factory=dict)


class GlossaryMatcher:
    """Finds a glossary's terms in text, for one target language.

    A term with a capital matches only as it is spelled, and one in lower case matches in any case.
    The `source`, if it is known, picks the column of terms in a file with several languages.
    """

    def __init__(
        self, glossary: Glossary | None, target: Language, source: Language | None = None
    ) -> None:
        self._root = _TrieNode()
        for term, translation in _entries({} if glossary is None else glossary, target, source):
            flat, node = FlatProse.from_prose(scan(term)), self._root
            words = tuple(_spelling(flat, token) for token in _TOKEN.finditer(flat.text))
            for word in words:
                node = node.children.setdefault(word.lower(), _TrieNode())
            node.terms[words] = translation

    def _longest(self, words: list[str], start: int) -> tuple[int, str | None] | None:
        """Returns the end and the translation of the longest term at word `start`, or None."""
        node, found = self._root, None
        for stop in range(start + 1, len(words) + 1):
            if (child := node.children.get(words[stop - 1].lower())) is None:
                break
            node, phrase = child, tuple(words[start:stop])
            for key in (tuple(map(str.lower, phrase)), phrase):
                found = (stop, node.terms[key]) if key in node.terms else found
        return found

    def find(self, flat: FlatProse) -> Iterator[tuple[int, int, str | None]]:
        """Yields (start, stop, translation) for each term. The longest term wins.

        The translation is None for a name that is to be kept.
        """
        tokens = list(_TOKEN.finditer(flat.text)) if self._root.children else []
        words, place = [_spelling(flat, token) for token in tokens], 0
        in_capitals = flat.text.isupper() and sum(map(str.isalpha, words)) > 1
        while place < len(tokens):
            if found := self._longest(words, place):
                start, (stop, new) = tokens[place].start(), found
                capital = words[place][0].isupper() and _OPENS_SENTENCE.match(flat.text, start)
                if new and new.islower() and capital:
                    new = new[0].upper() + new[1:]
                if new and in_capitals:
                    new = new.upper()
                yield start, tokens[stop - 1].end(), new
            place = found[0] if found else place + 1
