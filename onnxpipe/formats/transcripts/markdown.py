"""Writes a transcript's paragraphs as Markdown, in which the spoken text never becomes markup."""

from collections.abc import Iterable, Iterator

from onnxpipe.formats.base import PublicationFormat
from onnxpipe.formats.transcripts.paragraphs import Paragraph
from onnxpipe.lazy import lazy_re

# Beside CommonMark's own syntax, these cover GitHub's tables, strikethrough and formulas. A dollar
# sign that could close a formula is escaped, which leaves amounts such as $5 as they are.
_INLINE = lazy_re(r"[\\`*\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w{1,32};)|(?<=\S)\$(?!\d)")
_BLOCK_START = lazy_re(r"^(?:\d{1,9}(?=[.)](?:\s|$))|(?=[#>+=:-]))")


def _inline(text: str) -> str:
    return _INLINE.sub(r"\\\g<0>", text)


def _one_line(name: str) -> str:
    return _inline(" ".join(name.split()))


def _blocks(paragraphs: Iterable[Paragraph]) -> Iterator[str]:
    for paragraph in paragraphs:
        if paragraph.heading:
            yield "## " + _one_line(paragraph.heading).replace("#", r"\#")
        name = _one_line(paragraph.speaker or "")
        lines = filter(None, map(str.strip, paragraph.text.splitlines()))
        text = "\\\n".join(_BLOCK_START.sub(r"\g<0>\\", _inline(line)) for line in lines)
        yield " ".join(filter(None, (paragraph.stamp, name and f"**{name}:**", text)))


def write(paragraphs: Iterable[Paragraph], _language: str | None) -> str:
    """Returns the paragraphs with speakers' names in bold, and tracks as headings."""
    return "\n".join(f"{block}\n" for block in _blocks(paragraphs))


FORMAT = PublicationFormat(
    name="md",
    title="Markdown",
    extensions=(".md", ".markdown"),
    aliases=("markdown",),
    write=write,
)
