"""Reads typed fields from a recogniser's JSON, whose keys each of its SDKs spells differently."""

import re
from decimal import Decimal
from functools import cache
from typing import Any

from onnxpipe.errors import InputError
from onnxpipe.formats.json_text import JsonObject, JsonString
from onnxpipe.lazy import lazy_re

_NUMBER = r"(\d{1,18}(?:\.\d{1,30})?)"
_SECONDS = lazy_re(rf"(?:PT)?(?:(\d{{1,6}})H)?(?:(\d{{1,6}})M)?(?:{_NUMBER}S?)?", re.IGNORECASE)
_CLOCK = lazy_re(rf"(?:(\d{{1,6}}):)?(\d{{1,2}}):{_NUMBER}")
_LATEST = 10**9


class FieldError(InputError):
    """An object in a JSON file is malformed. Its `offset` tells the line."""

    def __init__(self, entry: JsonObject, problem: str) -> None:
        super().__init__(problem)
        self.offset = entry.span[0]


@cache
def _spellings(names: tuple[str, ...]) -> tuple[str, ...]:
    """Returns each name in snake case as it is given, and in both kinds of camel case."""
    capitalised = [name.title().replace("_", "") for name in names]
    forms = ((n, n[0] + c[1:], c) for n, c in zip(names, capitalised, strict=True))
    return tuple(dict.fromkeys(form for three in forms for form in three))


def get(entry: Any, *names: str) -> Any:
    """Returns the value under the first of `names` that has one. `entry` may be anything."""
    if isinstance(entry, dict):
        for key in _spellings(names):
            if (value := entry.get(key)) is not None:
                return value
    return None


def first(entry: Any, *names: str) -> Any:
    """Returns the first item of a list in `entry`, or None if there is none."""
    return items[0] if isinstance(items := get(entry, *names), list) and items else None


def child(entry: JsonObject, *names: str) -> JsonObject:
    """Returns an object in `entry`, or an empty one if it is missing."""
    if not isinstance(value := get(entry, *names), JsonObject | None):
        raise FieldError(entry, f"'{names[0]}' should be an object. Correct it.")
    return value or JsonObject()


def objects(entry: JsonObject, *names: str) -> list[JsonObject]:
    """Returns a list of objects in `entry`, or an empty one if it is missing."""
    if (items := get(entry, *names)) is None:
        return []
    if not isinstance(items, list) or not all(isinstance(item, JsonObject) for item in items):
        raise FieldError(entry, f"'{names[0]}' should be a list of objects. Correct it.")
    return items


def best(entry: JsonObject, name: str = "alternatives") -> JsonObject:
    """Returns the first of a result's alternatives, or an empty object if it has none."""
    return next(iter(objects(entry, name)), JsonObject())


def string(entry: JsonObject, *names: str) -> JsonString | None:
    """Returns a text in `entry`, or None if it is missing."""
    if not isinstance(value := get(entry, *names), JsonString | None):
        raise FieldError(entry, f"'{names[0]}' should be text. Put it in quotes.")
    return value


def label(entry: Any, *names: str) -> str | None:
    """Returns the name or number of a speaker, channel or recording as text, or None."""
    value = get(entry, *names)
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return (str(value) or None) if isinstance(value, str) or type(value) is int else None


def _decimal(value: Any, per_second: int) -> Decimal | None:
    if isinstance(value, dict):  # Protocol Buffers leave out a part that is zero.
        whole = _decimal(value.get("seconds", 0), 1)
        part = _decimal(value.get("nanos", 0), 10**9)
        known = not value or "seconds" in value or "nanos" in value
        return whole + part if known and whole is not None and part is not None else None
    if type(value) in (int, float):
        return Decimal(str(value)) / per_second if abs(value) < _LATEST * per_second else None
    text = value.strip() if isinstance(value, str) else ""
    found = _SECONDS.fullmatch(text) or _CLOCK.fullmatch(text.replace(",", "."))
    if not found or not any(found.groups()):
        return None
    hours, minutes, rest = map(Decimal, found.groups("0"))
    total = (3600 * hours + 60 * minutes + rest) / (per_second if found[3] == text else 1)
    return total if total < _LATEST else None


def seconds(entry: JsonObject, *names: str, per_second: int = 1) -> Decimal | None:
    """Returns a time in exact seconds, or None if it is missing.

    A bare number counts units, of which a second has `per_second`. The other spellings state their
    unit: `"12.5s"`, `"PT1M2.5S"`, `"00:01:02,500"` and `{"seconds": 12, "nanos": 500000000}`.
    """
    if (value := get(entry, *names)) is None:
        return None
    if (time := _decimal(value, per_second)) is None:
        raise FieldError(entry, f"{repr(value)[:40]} isn't a time. Correct it.")
    return time
