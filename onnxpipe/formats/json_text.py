"""JSON whose strings know their place, so that one can change and the rest stay byte for byte."""

import json
import re
from collections.abc import Iterator
from typing import Any

from onnxpipe.errors import BrokenLineError

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Text(str):
    """A string value, and where its literal stands."""

    span: tuple[int, int]


class Object(dict[str, Any]):
    """An object, and the offset of its first key."""

    at = 0


def _placed(value: Any, literals: Iterator[re.Match[str]]) -> Any:
    """Strings come in the same order in the parsed value as in the text."""
    if isinstance(value, str):
        text = Text(value)
        text.span = next(literals).span()
        return text
    if isinstance(value, list):
        return [_placed(item, literals) for item in value]
    if isinstance(value, tuple):
        entries = Object()
        for key, item in value:
            at = next(literals).start()
            entries.at = entries.at or at
            entries[key] = _placed(item, literals)
        return entries
    return value


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def parse(text: str) -> list[Any]:
    """The values that stand one after another in `text`."""
    decoder, literals = json.JSONDecoder(object_pairs_hook=tuple), _STRING.finditer(text)
    values, cursor = [], 0
    while (space := _SPACE.match(text, cursor)) and (cursor := space.end()) < len(text):
        try:
            value, end = decoder.raw_decode(text, cursor)
            values.append(_placed(value, literals))
        except json.JSONDecodeError as error:
            raise BrokenLineError(
                error.lineno, f"{error.msg.removesuffix(' at')}. Correct the JSON."
            ) from error
        except (RecursionError, ValueError) as error:
            problem = "The JSON is nested too deeply, or has a huge number. Correct it."
            raise BrokenLineError(line_of(text, cursor), problem) from error
        cursor = end
    return values


def literal(text: str, ascii_only: bool) -> str:
    return json.dumps(text, ensure_ascii=ascii_only or bool(_SURROGATE.search(text)))
