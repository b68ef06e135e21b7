"""Splits an XML document into its tags and text, each with its exact spelling in the file."""

import html
import html.entities
import re
from typing import NamedTuple

from onnxpipe.formats.markup import Kind, scan
from onnxpipe.lazy import lazy_re

_DECLARED_ENCODING = lazy_re(r"""\A(<\?xml[^<>]*?encoding\s*=\s*["'])(?!(?i:utf-8)["'])[^"']*""")
_MENDABLE = lazy_re(
    r"(?s)<!--.*?(?:-->|\Z)|<!\[CDATA\[(?P<data>.*?)(?P<closed>\]\]>|\Z)"
    r"|(?P<entity>&(?!(?:amp|lt|gt|quot|apos|#\d{1,8}|#x[\da-fA-F]{1,8});)(?:\w{1,32};)?)"
    r"|<(?P<br>(?:\w+:)?(?i:br))\s*>(?!\s*</(?P=br)\s*>)"
)


class Event(NamedTuple):
    """An event is a tag, a stretch of text, or something else such as a comment.

    Attributes:
        kind: Which of those it is. An empty element has a start, and an end that is spelled as "".
        raw: How the file spells it.
        line: The number of the line where it begins.
        value: An element's name without its prefix, or the characters that text stands for.
        attributes: An element's attributes, by their names without prefixes.
    """

    kind: Kind
    raw: str
    line: int
    value: str
    attributes: dict[str, str]


def _mended(found: re.Match[str]) -> str:
    """Respells CDATA as plain text, and the habits of HTML that XML forbids as XML has them."""
    if found["closed"]:
        return html.escape(found["data"], quote=False)
    if found["br"]:
        return f"<{found['br']}/>"
    if not found["entity"]:
        return found[0]
    known = html.entities.html5.get(found[0][1:], "") if found[0].endswith(";") else ""
    return "".join(f"&#{ord(char)};" for char in known) or "&amp;" + found[0][1:]


def read_events(text: str) -> list[Event]:
    """Returns a document's events, whose spellings add up to well-formed XML in UTF-8.

    Prefixes are ignored, since captions often use them undeclared. Nothing is ever fetched, and a
    document that declares entities is refused.
    """
    blank = len(text) - len(text.lstrip())
    body = _MENDABLE.sub(_mended, _DECLARED_ENCODING.sub(r"\1UTF-8", text[blank:]))
    text = text[:blank] + body
    return [
        Event(
            kind,
            text[max(start, blank) : stop],
            line,
            value if kind == "text" else value.rpartition(":")[2].lower(),
            {name.rpartition(":")[2]: each for name, each in attributes.items()},
        )
        for kind, start, stop, line, value, attributes in scan(text)
    ]
