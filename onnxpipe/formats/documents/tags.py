"""Classifies HTML tags, in a page or in other text."""

from functools import lru_cache

import regex

from onnxpipe.formats.documents.prose import Role
from onnxpipe.formats.scripts import word_set
from onnxpipe.lazy import lazy_regex

TAG = (
    r"<(?<slash>/?)(?<name>[A-Za-z][\w:.-]*+|\d{1,3}(?=/?>))"
    r"""(?:[\s/](?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>])*+)?>"""
)
COMMENT = r"<!--(?s:.*?)(?:-->|\Z)|<!\[CDATA\[(?s:.*?)(?:\]\]>|\Z)|<![A-Za-z][^<>]*+>"


INLINE = word_set(
    "a abbr acronym b bdi bdo big br cite code data del dfn em font i img ins kbd mark math nobr q"
    " rb rp rt ruby s samp small span strike strong sub sup svg time tt u var wbr"
)
BLOCKS = word_set(
    "address article aside blockquote body button caption center dd details div dl dt figcaption"
    " figure footer form h1 h2 h3 h4 h5 h6 head header hr html label li main nav ol option p pre"
    " script section style summary table tbody td textarea tfoot th thead title tr ul"
)
_RAW_TEXT = word_set("script style textarea")
_NO_PROSE = _RAW_TEXT | word_set("pre code kbd samp var tt svg math sub sup rt rp")
_VOID = word_set("area base br col embed hr img input link meta source track wbr")
_TAG = lazy_regex(TAG)
_OPTS_OUT = lazy_regex(
    r"""(?i)\stranslate\s*=\s*["']?no\b|\sclass\s*=\s*["']?[\w\s-]{0,200}?\bnotranslate\b"""
)


@lru_cache(maxsize=1)
def element_ends(text: str) -> dict[int, int]:
    """Maps the start of each element's opening tag to the end of its closing tag."""
    ends: dict[int, int] = {}
    opened: dict[str, list[int]] = {}
    cursor = 0
    while tag := _TAG.search(text, cursor):
        name, cursor = tag["name"].lower(), tag.end()
        if tag["slash"]:
            if opened.get(name):
                ends[opened[name].pop()] = cursor
        elif name in _RAW_TEXT:
            closing = regex.compile(rf"(?i)</{name}\s*>").search(text, cursor)
            ends[tag.start()] = cursor = closing.end() if closing else len(text)
        elif name not in _VOID and not tag[0].endswith("/>"):
            opened.setdefault(name, []).append(tag.start())
    return ends


def opts_out(tag: str) -> bool:
    """Tells whether a start tag asks for its element to be left untranslated."""
    return bool(_OPTS_OUT.search(tag))


def opaque_end(tag: regex.Match[str], ends: dict[int, int] | None = None) -> int | None:
    """Returns the end of the element that `tag` opens, if it isn't to be translated.

    Such an element holds code, or asks to be left alone. Any other tag gives None. A caller
    that scans other texts between two calls gives its own text's `element_ends`.
    """
    if tag["slash"] or not (tag["name"].lower() in _NO_PROSE or opts_out(tag[0])):
        return None
    return (element_ends(tag.string) if ends is None else ends).get(tag.start())


def role_of(tag: regex.Match[str]) -> Role:
    """Returns the role of a single tag. An unknown and unclosed one, like `<file>`, is a word."""
    name = tag["name"].lower()
    if tag["slash"]:
        return Role.STOP if name in BLOCKS else Role.CLOSE
    if name in _VOID - {"hr"}:
        return Role.POINT
    closed = tag.start() in element_ends(tag.string)
    if name in BLOCKS and (closed or name in ("p", "li", "hr", "div")):
        return Role.STOP
    return Role.OPEN if closed or (name in INLINE and not tag[0].endswith("/>")) else Role.WORD
