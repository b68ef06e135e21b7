"""Tells which format an output's name asks for, and refuses one that can't be written."""

import re
from collections.abc import Collection
from pathlib import Path

from onnxpipe.errors import InputError, notify
from onnxpipe.formats import registry
from onnxpipe.formats.base import MessageFormat, SubtitleFormat, TranscriptFormat
from onnxpipe.formats.binary import BINARY_EXTENSIONS
from onnxpipe.formats.foreign import FOREIGN
from onnxpipe.formats.languages import parse_language
from onnxpipe.formats.transcripts import markdown, word
from onnxpipe.lazy import lazy_re

PUBLICATIONS = {each.name: each for each in (markdown.FORMAT, word.FORMAT)}
# These are the formats in which any transcript can be written.
WRITABLE = (
    *(
        each
        for each in registry.FORMATS
        if isinstance(each, SubtitleFormat) or (isinstance(each, TranscriptFormat) and each.write)
    ),
    *PUBLICATIONS.values(),
)
# Where several formats have an extension, it stands for the one that comes last.
_BY_EXTENSION = {suffix: each for each in WRITABLE for suffix in each.extensions}
_BY_EXTENSION[".text"] = registry.transcript_format("txt")
TRANSCRIPT_EXTENSIONS = tuple(_BY_EXTENSION)
_TITLES = {s: each.title for each in (*FOREIGN, *registry.FORMATS) for s in each.extensions}
_TITLES |= BINARY_EXTENSIONS
# The formats of documents that a file with each of these extensions can hold.
_HOLDS = {
    **{
        s: (f.name,) for f in registry.FORMATS if isinstance(f, MessageFormat) for s in f.extensions
    },
    ".xml": ("android", "xliff"),
    **dict.fromkeys((".json", ".jsonl", ".arb"), ("catalogue",)),
    **dict.fromkeys((".html", ".htm", ".xhtml"), ("html", "txt")),
    **dict.fromkeys((".md", ".markdown"), ("markdown", "mdx", "html", "txt")),
}
# These say what a file is for, and nothing of its format.
_NEUTRAL = lazy_re(
    r"\.(?:out|log|te?mp|new|old|bak|orig|part|done|v\d+|raw|test|dev|fix|res"
    r"|hyp|ref|src|tgt|trg|pred|sys|mt|asr|punc|tok|norm|case)"  # As in speech and translation.
)


def transcript_format_of(path: Path, own: str | None = None) -> str | None:
    """Returns the name of the transcript format that a file's extension asks for, if any.

    A transcript's `own` format is kept if it has that extension, as Deepgram's has `.json`.
    """
    suffix = path.suffix.lower()
    if own and suffix in registry.transcript_format(own).extensions:
        return own
    return found.name if (found := _BY_EXTENSION.get(suffix)) else None


def extension_of(name: str) -> str:
    """Returns the usual extension of the format that a transcript is written in."""
    return (PUBLICATIONS.get(name) or registry.transcript_format(name)).extensions[0]


def is_markdown(name: str | Path) -> bool:
    """Tells whether a file's name says that it is Markdown."""
    return Path(name).suffix.lower() in markdown.FORMAT.extensions


def track_paths(path: Path, tracks: Collection[str | None]) -> list[Path]:
    """Names a file beside `path` for each track, and gives a notice that says so."""
    labels = [re.sub(r"\W+", "-", track or "")[:100] for track in tracks]
    if len({label.lower() for label in labels}) < len(labels):
        labels = [f"{number}-{label}" for number, label in enumerate(labels, 1)]
    paths = [path.with_name(f"{path.stem}.{label}{path.suffix}") for label in labels]
    notify(f"Each recording and channel gets its own file, from {paths[0]} to {paths[-1]}.")
    return paths


def _names_a_format(suffix: str) -> bool:
    """Tells whether an unknown extension looks like a format's, and not like `.de` or `.2`."""
    if _NEUTRAL.fullmatch(suffix) or not re.fullmatch(r"\.[a-z][a-z\d]{1,3}", suffix):
        return False
    language = parse_language(suffix[1:])
    return not (language and language.is_listed)


def check_document_extension(path: Path, kind: str, origin: str) -> None:
    """Refuses an output whose extension promises a conversion, since a document keeps its format.

    The extension of the document's own name, `origin`, will always do.
    """
    suffix = path.suffix.lower()
    holds = _HOLDS.get(suffix, (kind,))
    if kind == word.FORMAT.name and suffix in _TITLES and suffix not in word.FORMAT.extensions:
        holds = ()
    if suffix != Path(origin).suffix.lower() and kind not in holds:
        own = registry.format_named(kind)
        raise InputError(
            f"{origin} is {own.title}, and its translation can't be a {suffix} file. "
            f"End the name of {path} in {own.extensions[0]}."
        )


def check_extension(
    path: Path, writable: Collection[str], *, format_named: bool = False, format: str | None = None
) -> None:
    """Refuses an output whose extension promises a format that the result won't be in.

    Args:
        path: The output file.
        writable: The extensions that are right for the result.
        format_named: Whether the user has named the format, or the result may be any text. Then
            only the extension of a binary format is refused.
        format: The result's format, if it is known. No other format goes into a Word file.
    """
    if format_named and format != word.FORMAT.name:
        writable = [suffix for suffix in writable if suffix not in word.FORMAT.extensions]
    if (suffix := path.suffix.lower()) in writable:
        return
    promises = suffix in _TITLES or _names_a_format(suffix)
    if suffix in BINARY_EXTENSIONS or (promises and not format_named):
        kind = _TITLES.get(suffix, f"a {suffix} file")
        raise InputError(
            f"{path} would be {kind}, which can't be written here. "
            f"End its name in one of: {' '.join(dict.fromkeys(writable))}"
        )
