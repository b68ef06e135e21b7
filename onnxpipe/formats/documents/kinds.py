"""Declares the formats of documents. A reader is slow to import, so it waits until it is used."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

from onnxpipe.formats.base import BinaryFormat, DocumentFormat
from onnxpipe.formats.binary import OLD_OFFICE
from onnxpipe.formats.sample import Sample
from onnxpipe.lazy import lazy_re

_HTML_EXTENSIONS, _MARKDOWN_EXTENSIONS = (".html", ".htm", ".xhtml"), (".md", ".markdown")
_HTML_BLOCK = lazy_re(r"(?i)body|head|div|p|h[1-6]|[ou]l|table|section|article|main|form")
_MARKDOWN_STRUCTURE = lazy_re(
    r"\A\ufeff?(?:---|\+\+\+)\s*\n\w+\s*[:=]|^ {0,3}(?:```|~~~)|^\|? *:?-{3,}:? *\|", re.MULTILINE
)


def _lazy(module: str, function: str) -> Callable[..., Any]:
    return lambda *given: getattr(import_module(f"{__package__}.{module}"), function)(*given)


def _is_html(sample: Sample) -> bool:
    """Recognises a page by its extension or its root, and a fragment by the blocks around it."""
    if sample.suffix in (*_HTML_EXTENSIONS, *_MARKDOWN_EXTENSIONS, ".mdx"):
        return sample.suffix in _HTML_EXTENSIONS
    root = (sample.root_tag or "").lower()
    if root == "html" or sample.head[:14].lower() == "<!doctype html":
        return True
    closes = re.search(r"</(\w+)>\s*\Z", sample.text[-200:])
    return bool(_HTML_BLOCK.fullmatch(root) and closes and _HTML_BLOCK.fullmatch(closes[1]))


def _is_word(head: bytes, suffix: str) -> bool:
    """Recognises a Word file by its parts' names, and a damaged or old one by its extension."""
    if suffix == ".docx":
        return not head or (b"\0" in head and not head.startswith((b"\xff\xfe", b"\xfe\xff")))
    if head.startswith(OLD_OFFICE):
        return suffix == ".doc"
    return head.startswith(b"PK\x03\x04") and (b"\0word/" in head or suffix == ".doc")


def _is_pdf(head: bytes, suffix: str) -> bool:
    """Recognises a PDF file by its header, and one that is damaged by its extension."""
    return suffix == ".pdf" or bool(re.match(rb"%PDF-\d\.\d\s*[\r\n]", head))


def has_markdown_structure(text: str) -> bool:
    """Tells whether Markdown has front matter, code or a table, which new marks would break."""
    return bool(_MARKDOWN_STRUCTURE.search(text))


HTML = DocumentFormat(
    name="html",
    title="HTML",
    extensions=_HTML_EXTENSIONS,
    aliases=("htm", "xhtml"),
    commands=("translate", "index", "embed", "generate"),
    recognises=_is_html,
    read=_lazy("pages", "read"),
    blocks=_lazy("blocks", "of_html"),
)
MARKDOWN = DocumentFormat(
    name="markdown",
    title="Markdown",
    extensions=_MARKDOWN_EXTENSIONS,
    aliases=("md",),
    commands=("translate", "index", "embed", "generate"),
    recognises=lambda sample: sample.suffix in _MARKDOWN_EXTENSIONS,
    read=_lazy("markdown", "read"),
    blocks=_lazy("blocks", "of_markdown"),
)
MDX = DocumentFormat(
    name="mdx",
    title="MDX",
    extensions=(".mdx",),
    commands=("translate", "index", "embed", "generate"),
    recognises=lambda sample: sample.suffix == ".mdx",
    read=_lazy("markdown", "read_mdx"),
    blocks=_lazy("blocks", "of_markdown"),
)
WORD = BinaryFormat(
    name="docx",
    title="Word",
    extensions=(".docx",),
    commands=("translate", "index", "embed", "generate"),
    holds=_is_word,
    blocks=_lazy("word.document", "blocks"),
)
PDF = BinaryFormat(
    name="pdf",
    title="PDF",
    extensions=(".pdf",),
    commands=("index", "embed", "generate"),
    holds=_is_pdf,
    blocks=_lazy("pdf", "blocks"),
)
