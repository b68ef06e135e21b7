"""Defines `Sample`, from which each format decides whether a file is one of its own."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from onnxpipe.formats.text import LINE_END
from onnxpipe.lazy import lazy_re

HEAD_SIZE = 8192
_MOST_LINES, _HEADER_LINES, _SHORTEST_SURE = 40, 3, 200
# A first line that may open a structured file: a cue's number, a tag, a comment, a key or a time.
_OPENING = lazy_re(
    r"\d+|[\[{]|[;#].*|---|\[INFORMATION\]|<.*>|\{.*|[\w.-]+:|\[\w+:.*\]|.*\d:\d\d[\d.,:]*"
)
_JSON_START = lazy_re(r'(?:\[\s*)?\{\s*(?:["}]|\Z)')
_SENTENCE_GOES_ON = lazy_re(r",? +[^\W\d]+ +\w")
_CITED = lazy_re(r"(?:\s*\[[\d, ]*\])++ *\w")  # As in `[1, 2] [3] Smith`.
_XML_ROOT = lazy_re(
    r"(?:<\?.*?\?>\s*|<!--.*?-->\s*|(?i:<!doctype)(?:[^\[>]|\[.*?\])*+>\s*)*+"
    r"<((?:[\w.-]+:)?[^\W\d][\w.-]*)[\s/>]",
    re.DOTALL,
)


@dataclass(frozen=True)
class Sample:
    """A file's content and extension, with the views of them that several formats look at.

    Attributes:
        text: The content. For a stream, it is only the beginning.
        suffix: The file's extension in lower case, with its dot, or "" if it has none.
    """

    text: str
    suffix: str = ""

    @cached_property
    def head(self) -> str:
        """The first few thousand characters, from the first one that isn't white space."""
        return self.text.removeprefix("\ufeff").lstrip()[:HEAD_SIZE]

    @cached_property
    def lines(self) -> list[str]:
        """The first lines that aren't blank."""
        return [line for line in LINE_END.split(self.head) if line.strip()][:_MOST_LINES]

    @cached_property
    def json(self) -> Any:
        """The JSON object or list that the text begins with, or None if there is no whole one."""
        return self._json_and_rest[0]

    @cached_property
    def _json_and_rest(self) -> tuple[Any, str]:
        """The JSON that the text begins with, and the first characters after it."""
        if not self.head.startswith(("{", "[")):
            return None, ""
        text = self.text.removeprefix("\ufeff").lstrip()
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except (ValueError, RecursionError):
            return None, ""
        return value, text[end : end + HEAD_SIZE]

    @cached_property
    def is_json(self) -> bool:
        """Whether the text is meant to be JSON, though it may be damaged.

        A line of prose may begin with `[1]`, `{name}` or `{} is`, so a bracket isn't enough.
        """
        if self.suffix in (".json", ".jsonl", ".ndjson", ".arb"):
            return bool(re.search(r'\{\s*"|\A(?:\{|\[\s*(?:[\]\[{\d"]|\Z))', self.head))
        value, rest = self._json_and_rest
        if _JSON_START.match(self.head):
            return not _SENTENCE_GOES_ON.match(rest)
        if not value or rest.lstrip()[:1] not in ("", "[") or _CITED.match(rest):
            return False
        return len(value) > 1 or (not rest.strip() and isinstance(value[0], str | list))

    @cached_property
    def root_tag(self) -> str | None:
        """The name of the XML or HTML element that the text begins with, as it is written."""
        found = _XML_ROOT.match(self.text.removeprefix("\ufeff").lstrip())
        return found[1] if found else None

    @property
    def may_be_a_header(self) -> bool:
        """Whether a stream's first lines are too few to rule out that a structure follows."""
        if len(self.head) < _SHORTEST_SURE and not LINE_END.search(self.head):
            return True
        opens = _OPENING.fullmatch(self.lines[0].strip())
        return bool(opens) and (
            len(self.lines) <= _HEADER_LINES or self.head.startswith(("<", "[INF"))
        )
