"""Parses XML and records where each tag and text stands, so that a file can be edited in place.

Nothing is ever fetched, and a document that declares entities is refused.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, NoReturn
from xml.parsers import expat

from onnxpipe.errors import BrokenLineError
from onnxpipe.lazy import lazy_re

Kind = Literal["start", "end", "text", "cdata", "other"]
_DEEPEST = 200  # Readers recurse into elements, and no real document is nested so deeply.
_NOT_XML = lazy_re(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ATTRIBUTE = lazy_re(r"""\s([^\s=]++)\s*+=\s*+("[^"]*+"|'[^']*+')""")


class Token(NamedTuple):
    """A token is a tag, a stretch of text, a whole CDATA section, or another thing, like a comment.

    Each line end and each reference, such as `&amp;`, is a stretch of text of its own.

    Attributes:
        kind: Which of those it is. An empty element has a start, and an end of no length.
        start: The offset in the document's text where it begins.
        stop: The offset where it ends.
        line: The number of the line where it begins.
        value: An element's name with its prefix, or the characters that text stands for.
        attributes: A start tag's attributes, by their names with prefixes.
    """

    kind: Kind
    start: int
    stop: int
    line: int
    value: str
    attributes: dict[str, str]


def scan(text: str) -> list[Token]:
    """Returns a document's tokens, which cover all of `text`. Its declared encoding is ignored.

    Prefixes needn't be declared, and blank lines may stand above the declaration.
    """
    skipped = len(text) - len(text.removeprefix("\ufeff").lstrip())
    lines_above = text.count("\n", 0, skipped)
    data, parser = text[skipped:].encode(errors="surrogatepass"), expat.ParserCreate("utf-8")
    found: list[tuple[Kind, int, int, list[str], dict[str, str]]] = []
    byte, offset, in_cdata = 0, skipped, False

    def add(kind: Kind, value: str = "", attributes: dict[str, str] | None = None) -> None:
        nonlocal byte, offset
        if in_cdata:
            found[-1][3].append(value)
            return
        offset += len(data[byte : (byte := parser.CurrentByteIndex)].decode())
        line = parser.CurrentLineNumber + lines_above
        found.append((kind, offset, line, [value], attributes or {}))

    def toggle_cdata() -> None:
        nonlocal in_cdata
        add("cdata")
        in_cdata = not in_cdata

    def refuse(*_: object) -> NoReturn:
        problem = "This declares an entity, and those aren't read. Put its text where it is used."
        raise BrokenLineError(parser.CurrentLineNumber + lines_above, problem)

    found.append(("other", 0, 1, [], {}))
    parser.StartElementHandler = lambda name, attributes: add("start", name, attributes)
    parser.EndElementHandler = lambda name: add("end", name)
    parser.CharacterDataHandler = lambda characters: add("text", characters)
    parser.StartCdataSectionHandler = parser.EndCdataSectionHandler = toggle_cdata
    parser.DefaultHandler = lambda _: add("other")
    parser.EntityDeclHandler = refuse
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        problem = f"This isn't well-formed XML ({expat.ErrorString(error.code)}). Correct it."
        raise BrokenLineError(error.lineno + lines_above, problem) from error
    stops = [*(each[1] for each in found[1:]), len(text)]
    return [
        Token(kind, start, stop, line, "".join(value), attributes)
        for (kind, start, line, value, attributes), stop in zip(found, stops, strict=True)
    ]


@dataclass(eq=False, slots=True)
class Element:
    """An element, with its two tags and what lies between. `<a/>` has a `closing` of no length."""

    opening: Token
    closing: Token
    children: "list[Element | Token]" = field(default_factory=list)

    @property
    def name(self) -> str:
        """Its name without a prefix."""
        return self.opening.value.rpartition(":")[2]

    @property
    def start(self) -> int:
        return self.opening.start

    @property
    def stop(self) -> int:
        return self.closing.stop

    @property
    def is_empty_tag(self) -> bool:
        """Whether it is written as one tag, such as `<a/>`."""
        return self.closing.start == self.closing.stop

    def get(self, attribute: str, default: str = "") -> str:
        """Returns the value of an attribute, whose name is given with any prefix."""
        return self.opening.attributes.get(attribute, default)

    def elements(self, *names: str) -> "list[Element]":
        """Lists its child elements: all of them, or those with one of the `names`."""
        inner = (child for child in self.children if isinstance(child, Element))
        return [child for child in inner if not names or child.name in names]

    def find(self, name: str) -> "Element | None":
        """Returns its first child element of that name, if any."""
        return next(iter(self.elements(name)), None)

    def descendants(self, *names: str) -> "Iterator[Element]":
        """Yields the elements within it, in order: all, or those with one of the `names`."""
        for child in self.elements():
            if not names or child.name in names:
                yield child
            yield from child.descendants(*names)

    def text(self) -> str:
        """Returns all the characters within it, without the tags."""
        return "".join(c.text() if isinstance(c, Element) else c.value for c in self.children)


def parse(text: str) -> Element:
    """Returns a document's root element."""
    tokens = scan(text)
    open_elements = [Element(tokens[0], tokens[0])]
    for token in tokens:
        if token.kind == "start":
            if len(open_elements) > _DEEPEST:
                raise BrokenLineError(token.line, "The XML is nested too deeply. Correct it.")
            open_elements[-1].children.append(element := Element(token, token))
            open_elements.append(element)
        elif token.kind == "end":
            open_elements.pop().closing = token
        else:
            open_elements[-1].children.append(token)
    return open_elements[0].elements()[0]


def escape(text: str) -> str:
    """Spells text as an element's content, without the characters that XML has no way to hold."""
    return _NOT_XML.sub("", text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def with_attribute(tag: str, name: str, value: str) -> str:
    """Returns a start tag with one attribute set or added, and the rest spelled as it was."""
    quoted = '"' + escape(value).replace('"', "&quot;") + '"'
    for found in _ATTRIBUTE.finditer(tag):
        if found[1] == name:
            return tag[: found.start(2)] + quoted + tag[found.end(2) :]
    end = len(tag.removesuffix(">").removesuffix("/").rstrip())
    return f"{tag[:end]} {name}={quoted}{tag[end:]}"


def edited(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Returns `text` with stretches replaced. Each edit is a start, a stop and the new text.

    Edits mustn't overlap. Insertions at one place keep the order that they are given in.
    """
    pieces, cursor = [], 0
    for start, stop, new in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[cursor:start], new]
        cursor = stop
    return "".join([*pieces, text[cursor:]])
