"""Parses JSON and records where each string and object stands.

One string can then be replaced while the rest of the file stays byte for byte.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from onnxpipe.errors import BrokenLineError
from onnxpipe.lazy import lazy_re

_TOKEN = lazy_re(r'"(?:[^"\\]++|\\.)*+"|[{}]')
_SPACE = lazy_re(r"\s*")
_TIME_FIELD = lazy_re(
    r'(?i)"(?:(?:start|begin|offset)s?(?:_?(?:in|at|time(?:stamp)?|offset|ms|(?:milli|sec|tick)\w*+)){0,3}'
    # A timestamp of ten digits or more is a date, such as a log's.
    r'|(?:timestamps?|ts)(?!"\s*+:\s*+"?\d{10})|t_?start(?:ms)?|t0)"\s*+:\s*+'
    r'(?:(?:\[\s*+){0,2}\d|\[\s*+\[\s*+"|(?:\{\s*+"(?:from|start|seconds|nanos)"\s*+:\s*+)?'
    r'(?:\d|"(?:\d[\d:.,]*+(?:m?s)?|PT[\d.HMS]++)"))'
)
_SURROGATE = lazy_re(r"[\ud800-\udfff]")


class JsonString(str):
    """Holds a string value, and in `span` the offsets of its literal in the file."""

    span: tuple[int, int]


class JsonObject(dict[str, Any]):
    """Holds a JSON object, and in `span` the offsets of its braces in the file."""

    span = (0, 0)


def _with_offsets(value: Any, tokens: Iterator[re.Match[str]]) -> Any:
    """Returns a parsed value with the place of each string and object added.

    Strings and braces come in the same order in the value as their `tokens` do in the text.
    """
    if isinstance(value, str):
        text = JsonString(value)
        text.span = next(tokens).span()
        return text
    if isinstance(value, list):
        return [_with_offsets(item, tokens) for item in value]
    if isinstance(value, tuple):
        entries, start = JsonObject(), next(tokens).start()
        for key, item in value:
            next(tokens)
            entries[key] = _with_offsets(item, tokens)
        entries.span = start, next(tokens).end()
        return entries
    return value


def line_of(text: str, offset: int) -> int:
    """Returns the number of the line that holds `offset`, counting from 1."""
    return text.count("\n", 0, offset) + 1


def parse(text: str) -> list[Any]:
    """Returns the JSON values that stand one after another in `text`."""
    decoder, tokens = json.JSONDecoder(object_pairs_hook=tuple), _TOKEN.finditer(text)
    values, cursor = [], 0
    while (space := _SPACE.match(text, cursor)) and (cursor := space.end()) < len(text):
        try:
            value, end = decoder.raw_decode(text, cursor)
            values.append(_with_offsets(value, tokens))
        except json.JSONDecodeError as error:
            raise BrokenLineError(
                error.lineno, f"{error.msg.removesuffix(' at')}. Correct the JSON."
            ) from error
        except (RecursionError, ValueError) as error:
            problem = "The JSON is nested too deeply, or has a huge number. Correct it."
            raise BrokenLineError(line_of(text, cursor), problem) from error
        cursor = end
    return values


def parse_objects(text: str) -> list[JsonObject]:
    """Returns the objects that stand in `text`, one after another or in a list."""
    entries = [item for top in parse(text) for item in (top if isinstance(top, list) else [top])]
    if not all(isinstance(entry, JsonObject) for entry in entries):
        raise BrokenLineError(1, "This JSON should hold objects. Give a recogniser's own JSON.")
    return entries


def literal(text: str, ascii_only: bool) -> str:
    """Returns `text` as a JSON string. One with a lone surrogate is always escaped to ASCII."""
    return json.dumps(text, ensure_ascii=ascii_only or bool(_SURROGATE.search(text)))


def has_times(text: str) -> bool:
    """Tells whether JSON gives the time of something, as any recogniser's transcript does."""
    return bool(_TIME_FIELD.search(text))
