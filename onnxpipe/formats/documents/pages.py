"""Reads HTML. The text between block tags becomes passages, as do some attributes."""

from collections.abc import Iterator
from functools import partial

from onnxpipe.formats.documents import html_text, tags
from onnxpipe.formats.documents.attributes import Page
from onnxpipe.formats.documents.prose import Markup, Passage, Piece, Prose, Role, has_role
from onnxpipe.lazy import lazy_regex

_MARKUP = lazy_regex(rf"{tags.COMMENT}|<\?(?s:.*?)(?:\?>|\Z)|{tags.TAG}")
_CHARSET = lazy_regex(r"""(?i)<meta[^<>]{0,200}?charset\s*=\s*["']?([\w-]+)""")


def _is_menu(prose: Prose) -> bool:
    """Tells whether prose has no words outside its links, and so is no sentence."""
    depth = 0
    for part in prose:
        if isinstance(part, Markup) and part.name == "a":
            depth += 1 if part.role is Role.OPEN else -1
        elif isinstance(part, str) and depth < 1 and any(map(str.isalnum, part)):
            return False
    return True


def split_menu(prose: Prose) -> Prose:
    """Puts a stop after each link of a menu, and returns other prose as it is."""
    if not _is_menu(prose):
        return prose
    result: Prose = []
    for part in prose:
        ends_link = isinstance(part, Markup) and has_role(part, Role.CLOSE) and part.name == "a"
        result += [part, Markup("", Role.STOP)] if ends_link else [part]
    return result


def _pieces(raw: str, page: Page) -> Iterator[Piece]:
    """Yields the text between two block tags as a passage, with the space around it apart."""
    if not (core := raw.strip()):
        yield raw
        return
    yield raw[: len(raw) - len(raw.lstrip())]
    prose = split_menu([page.with_attributes(part) for part in html_text.read(core)])
    yield Passage(core, prose, partial(html_text.write, html_text.entity_spellings(core)))
    yield raw[len(raw.rstrip()) :]


def read(text: str, language: str = "") -> Iterator[Piece]:
    """Yields the pieces of an HTML page that is to be translated into `language`."""
    page, ends = Page(language), tags.element_ends(text)
    start = cursor = 0
    while found := _MARKUP.search(text, cursor):
        cursor = (found["name"] and tags.opaque_end(found, ends)) or found.end()
        inline = found["name"].lower() in tags.INLINE if found["name"] else len(found[0]) < 2000
        if not inline:
            yield from _pieces(text[start : found.start()], page)
            yield from page.pieces(text[found.start() : cursor])
            start = cursor
    yield from _pieces(text[start:], page)


def claims_another_encoding(text: str) -> bool:
    """Tells whether a page's `<meta>` names an encoding other than UTF-8.

    Written in UTF-8, such a page needs a byte order mark, which browsers believe over the `<meta>`.
    """
    found = _CHARSET.search(text, 0, 4096)
    return bool(found and found[1].lower().replace("-", "") != "utf8")
