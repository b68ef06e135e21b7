"""Reads and writes a stretch of HTML's text, and keeps the entities that its author chose."""

import html

from onnxpipe.formats.documents.prose import Markup, Prose, Role, merged, written
from onnxpipe.formats.documents.spans import scan
from onnxpipe.lazy import lazy_regex

_LAYOUT = lazy_regex(r"([ \t\r\n\f]{2,}|[\t\r\n\f])")
_ENTITY = lazy_regex(r"&#?\w{1,32};")
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def entity_spellings(raw: str) -> dict[str, str]:
    """Maps the characters that `raw` writes as entities to those, to be written so again."""
    found = {html.unescape(entity): entity for entity in _ENTITY.findall(raw)}
    plain = (char for char in found if len(char) == 1 and char != " ")
    return {char: found[char] for char in plain if not (char.isascii() and char.isalnum())}


def read(raw: str) -> Prose:
    """Returns text with inline tags as prose. Its line ends and indents become markup."""
    prose: Prose = []
    for part in merged(scan(raw, entities=True)):
        if isinstance(part, Markup):
            prose.append(part)
            continue
        for place, bit in enumerate(_LAYOUT.split(part)):
            prose.append(Markup(bit, Role.BREAK) if place % 2 else html.unescape(bit))
    return prose


def write(spellings: dict[str, str], prose: Prose) -> str:
    """Returns prose as HTML, with the characters in `spellings` written as those entities."""
    table = str.maketrans(_ESCAPES | spellings)
    return written(prose, lambda text: text.translate(table))
