"""Follows Word's fields, such as a page number, whose code and result are spread over many runs."""

from collections.abc import Iterable
from dataclasses import dataclass

from onnxpipe.formats.documents.prose import Role
from onnxpipe.formats.documents.word.properties import attribute
from onnxpipe.formats.documents.word.runs import Atom, Xml
from onnxpipe.formats.markup import Element
from onnxpipe.lazy import lazy_re

# The result of a link or a table of contents is prose. Word computes that of any other field.
HOLDS_PROSE = lazy_re(r"\s*(?i:HYPERLINK|TOC)\b")
# These name a field's markup: its begin, what lies within it, and what prose may follow.
_FIRST, WITHIN, _LAST = "field's first", "field", "field's last"
_LONGEST_CODE = 100  # Only its first word matters.


@dataclass
class _Field:
    """A field that has begun: its code so far, and whether its result has begun."""

    code: str = ""
    shows: bool = False

    @property
    def is_prose(self) -> bool:
        return self.shows and bool(HOLDS_PROSE.match(self.code))


class Fields:
    """The fields that are open at some place in a part. One may span paragraphs, or hold others."""

    def __init__(self) -> None:
        self._open: list[_Field] = []

    @property
    def is_within(self) -> bool:
        """Whether this place is in a field's code, or in a result that Word computes."""
        return bool(self._open) and not (self._open[-1].is_prose and self._open[0].is_prose)

    def add_code(self, code: str) -> None:
        if self._open:
            self._open[-1].code = (self._open[-1].code + code)[:_LONGEST_CODE]

    def follow(self, mark: Element, xml: str) -> Xml:
        """Takes a field's begin, separator or end, and returns it as markup with this XML."""
        kind, role, was_within = attribute(mark, "fldCharType"), Role.WORD, self.is_within
        if kind == "begin":
            self._open.append(_Field())
        elif self._open and kind == "separate":
            self._open[-1].shows, role = True, Role.OPEN
        elif self._open and self._open.pop().is_prose:
            role = Role.CLOSE
        name = _LAST if not self.is_within else WITHIN if was_within else _FIRST
        return Xml("", role, name, hidden=xml)


def _joined(held: list[Xml]) -> Xml:
    """Joins a field's markup. A mere part of a field is a stop, so that it keeps its order."""
    xml, seen = "".join(each.hidden for each in held), "".join(each.raw for each in held)
    role = held[-1].role
    if held[-1].name != _LAST or (held[0].name != _FIRST and role is not Role.CLOSE):
        return Xml(xml, Role.STOP)
    if role is not Role.WORD:
        return Xml(xml, role, "a")
    return Xml(seen, role, hidden=xml) if seen else Xml(xml, Role.POINT)  # As an index's entry.


def with_whole_fields(found: Iterable[Atom]) -> list[Atom]:
    """Makes one piece of markup of each field. A link's field becomes a pair of tags."""
    atoms: list[Atom] = []
    held: list[Xml] = []
    for atom in found:
        own = [atom] if isinstance(atom, Xml) and atom.name in (_FIRST, WITHIN, _LAST) else []
        held += own
        if held and (not own or own[0].name == _LAST):
            atoms.append(_joined(held))
            held = []
        atoms += [] if own else [atom]
    return [*atoms, _joined(held)] if held else atoms
