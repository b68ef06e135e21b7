"""Prose with its markup, in one form for every file format."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto


class Role(Enum):
    WORD = auto()  # Stands in its sentence as a word does: a URL, code, a placeholder.
    OPEN = auto()  # With the CLOSE of the same name, wraps some words.
    CLOSE = auto()
    POINT = auto()  # Stands beside the words: a comment, a footnote's mark, most emoji.
    BREAK = auto()  # A line's end that a sentence runs across. It has the space around it.
    CUE = auto()  # The same between two cues, which no pair of tags may cross.
    STOP = auto()  # No sentence runs across it.


# The names of two kinds of WORD: one that takes in what touches it, and one like `%s`, which
# means something else in another order.
ADDRESS, POSITIONAL = "address", "positional"


@dataclass(frozen=True, slots=True)
class Markup:
    """`raw` is written back as it is, where a str is escaped."""

    raw: str
    role: Role
    name: str = ""


Prose = list[str | Markup]


def has_role(part: str | Markup, *roles: Role) -> bool:
    return isinstance(part, Markup) and part.role in roles


def text_of(prose: Iterable[str | Markup]) -> str:
    return "".join(part for part in prose if isinstance(part, str))


def merged(prose: Iterable[str | Markup]) -> Prose:
    """With no empty strings, and none side by side."""
    result: Prose = []
    for part in prose:
        if isinstance(part, str) and result and isinstance(result[-1], str):
            result[-1] += part
        elif part:
            result.append(part)
    return result


def written(prose: Prose, escape: Callable[[str], str] = str) -> str:
    return "".join(escape(part) if isinstance(part, str) else part.raw for part in prose)


def without_empty_lines(prose: Prose) -> Prose:
    """A short translation may not fill its source's lines, and an empty one ends a paragraph."""
    result: Prose = []
    waiting: Markup | None = None
    for part in prose:
        if isinstance(part, Markup) and part.role is Role.BREAK:
            ended = result and isinstance(result[-1], Markup) and "\n" in result[-1].raw
            waiting = waiting or (part if result and not ended else None)
            continue
        ends_line = isinstance(part, Markup) and part.raw.lstrip(" \\")[:1] in ("\r", "\n")
        result += [waiting, part] if waiting and not ends_line else [part]
        waiting = None
    return result


@dataclass(frozen=True, slots=True)
class Passage:
    """A paragraph, a heading, a message. `write` gives what takes the place of `raw`."""

    raw: str
    prose: Prose
    write: Callable[[Prose], str]


# A reader yields pieces whose raw text adds up to its document.
Piece = str | Passage
