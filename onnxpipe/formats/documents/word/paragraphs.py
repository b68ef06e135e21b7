"""Finds the paragraphs in a part of a Word file, and what in each of them is prose."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from onnxpipe.formats.documents.pages import split_menu
from onnxpipe.formats.documents.prose import Passage, Piece, Prose, Role
from onnxpipe.formats.documents.word.fields import HOLDS_PROSE, WITHIN, Fields, with_whole_fields
from onnxpipe.formats.documents.word.properties import Part, attribute, is_on, setting
from onnxpipe.formats.documents.word.runs import NO_BREAK_HYPHEN, Atom, Runs, Text, Xml
from onnxpipe.formats.markup import Element
from onnxpipe.lazy import lazy_re

DELETED = ("del", "moveFrom")
CHARACTERS = {"noBreakHyphen": NO_BREAK_HYPHEN, "softHyphen": ""}
BREAKS = ("br", "cr", "tab", "ptab")
_CONTAINERS = ("hyperlink", "ins", "moveTo", "smartTag", "customXml", "dir", "bdo")
# Word makes these again by itself.
_DROPPED = ("proofErr", "lastRenderedPageBreak", "rPr")
_WORDS = ("fldSimple", "sdt", "oMath", "sym", "ruby", "pgNum", "object")
# Word fills such a content control from elsewhere, or accepts only certain values in it.
_FILLED_CONTROLS = ("dataBinding", "dropDownList", "date", "checkbox", "citation", "bibliography")
_CODE_STYLE = lazy_re(r"(?i)(?:source|html|inline)?code(?:char|block)?|verbatim.*|htmlpre.*|.*Tok")
_MARKS_A_BLANK = ("u", "strike", "highlight", "shd")
_LONGEST_INDEX = 4  # A longer superscript or subscript is prose.


def _is_filled(element: Element) -> bool:
    return element.name == "sdt" and any(setting(element, name) for name in _FILLED_CONTROLS)


def _in_context(before: Atom | None, atom: Atom, after: Atom | None) -> Atom:
    """Settles the role of a line break, a picture or an index by the text on its two sides."""
    if isinstance(atom, Text):
        return atom
    left, right = (each.text if isinstance(each, Text) else "" for each in (before, after))
    if atom.name == "break" and right.lstrip()[:1].islower():
        return replace(atom, role=Role.BREAK)
    if atom.name == "picture" and left.rstrip()[-1:].isalnum() and right.lstrip()[:1].isalnum():
        return replace(atom, role=Role.WORD)
    if atom.name == "index" and re.search(r"(?:[^\W\d]{4}|[^\w\s])\Z", left[-4:]):
        return Xml(atom.hidden, Role.POINT)  # It is a note's mark, and no part of m² or 1st.
    return atom


def _with_pairs(atoms: list[Atom]) -> list[Atom]:
    """Makes a pair of tags of each bookmark or comment that encloses only words.

    A tracked deletion joins the start of the insertion that replaces it.
    """
    marks = [(at, atom) for at, atom in enumerate(atoms) if isinstance(atom, Xml)]
    for (start, first), (stop, last) in pairwise(marks):
        if first.name == last.name and first.name.startswith("range ") and stop > start + 1:
            atoms[start], atoms[stop] = (
                replace(first, role=Role.OPEN),
                replace(last, role=Role.CLOSE),
            )
        elif (first.name, last.name, last.role, stop) == ("del", "ins", Role.OPEN, start + 1):
            atoms[start], atoms[stop] = Xml("", Role.POINT), replace(last, raw=first.raw + last.raw)
    return [atom for atom in atoms if atom != Xml("", Role.POINT)]


class PartReader:
    """Reads a part as pieces, with a passage for each paragraph.

    Attributes:
        fields: The fields that have begun and not yet ended.
        skipped: What it has left as it is, though it may be prose.
    """

    def __init__(self, part: Part, name: str) -> None:
        self._part, self._name, self._count = part, name, 0
        self.fields = Fields()
        self.skipped: set[str] = set()

    def _paragraphs(self, element: Element) -> Iterator[Element]:
        """Yields the paragraphs within an element, but not those within a paragraph."""
        for child in element.elements():
            if self._part.is_word(child, "p"):
                yield child
            elif _is_filled(child):
                self._note_control(child)
            elif child.name not in DELETED:
                yield from self._paragraphs(child)

    def _note_control(self, control: Element) -> None:
        if setting(control, "dataBinding") or setting(control, "dropDownList"):
            self.skipped.add("content controls that Word fills")

    def pieces(self, element: Element, start: int, stop: int) -> Iterator[Piece]:
        """Yields the pieces of a stretch of the part, which holds `element`."""
        for paragraph in self._paragraphs(element):
            self._count += 1
            place = f"{self._name}, paragraph {self._count}"
            if passage := self._passage(paragraph, place):
                yield self._part.text[start : paragraph.start]
                yield passage
                start = paragraph.stop
        yield self._part.text[start:stop]

    def _passage(self, paragraph: Element, place: str) -> Passage | None:
        part, raw = self._part, self._part.raw(paragraph)
        atoms = with_whole_fields(self._content(paragraph))
        if _CODE_STYLE.fullmatch(attribute(setting(paragraph, "pStyle"))):
            return None
        if not any(isinstance(atom, Text) or atom.pieces for atom in atoms):
            return None
        atoms = list(map(_in_context, [None, *atoms], atoms, [*atoms[1:], None]))
        runs, (opening, closing) = Runs(part, _with_pairs(atoms)), part.tags(paragraph)
        head = opening + part.paragraph_properties(paragraph)

        def write(prose: Prose) -> str:
            return head + runs.write(prose) + closing

        return Passage(raw, split_menu(runs.prose), write, place)

    def _kept(self, element: Element, xml: str, role: Role, name: str = "") -> Xml:
        """Returns markup for something that isn't prose, whose XML is given."""
        if self.fields.is_within:
            for mark in element.descendants("fldChar") if element.name not in DELETED else ():
                self.fields.follow(mark, "")
            role, name = Role.WORD, WITHIN
        if role is not Role.WORD:
            return Xml(xml, role, name)
        texts = [element] if element.name == "t" else element.descendants("t")
        seen = "".join(each.text() for each in texts)
        return Xml(seen or ("" if name else "□"), role, name, hidden=xml)

    def _content(self, parent: Element) -> Iterator[Atom]:
        """Yields the text and markup within a paragraph, a link or the like."""
        part = self._part
        for child in parent.elements():
            if child.name in (*_DROPPED, f"{parent.name}Pr"):
                continue
            if part.is_word(child, "r"):
                yield from self._run(child)
            elif (inner := self._container(child)) and not inner.is_empty_tag:
                first = inner.find(f"{inner.name}Pr")
                opening = part.text[child.start : first.stop if first else inner.opening.stop]
                name = "a" if child.name in ("hyperlink", "fldSimple") else child.name
                yield Xml(opening, Role.OPEN, name)
                yield from self._content(inner)
                yield Xml(part.text[inner.closing.start : child.stop], Role.CLOSE, name)
            elif child.name.startswith(("bookmark", "commentRange")):
                name = f"range {child.name[0]}{attribute(child, 'id')}"
                yield self._kept(child, part.raw(child), Role.POINT, name)
            else:
                self._note_control(child)
                role = Role.WORD if child.name in _WORDS else Role.POINT
                role = Role.STOP if child.name == "oMathPara" else role
                yield self._holder(child, ("", ""), role, "del" * (child.name == "del"))

    def _container(self, element: Element) -> Element | None:
        """Returns the element that holds the runs, if this one wraps prose."""
        if self.fields.is_within:
            return None
        if element.name == "sdt":
            return None if _is_filled(element) else element.find("sdtContent")
        is_link = element.name == "fldSimple" and HOLDS_PROSE.match(attribute(element, "instr"))
        return element if is_link or self._part.is_word(element, *_CONTAINERS) else None

    def _holder(self, element: Element, frame: tuple[str, str], role: Role, name: str = "") -> Xml:
        """Returns markup for an element in its run's `frame`, with the pieces of its text boxes."""
        xml = self._part.raw(element)
        if not (self.fields.is_within or element.name in DELETED):
            fields, self.fields = self.fields, Fields()
            pieces = tuple(self.pieces(element, element.start, element.stop))
            self.fields = fields
            if len(pieces) > 1:
                return Xml(xml, Role.POINT, pieces=pieces, frame=frame)
        return self._kept(element, xml.join(frame), role, name)

    def _around(self, run: Element) -> tuple[str, str]:
        """Returns the XML that stands before and after a run's content."""
        (opening, closing), properties = self._part.tags(run), run.find("rPr")
        return opening + (self._part.raw(properties) if properties else ""), closing

    def _fixed_text(self, run: Element, text: str) -> tuple[Role, str] | None:
        """Returns the role and the name of a run's text as markup, if it isn't prose."""
        if is_on(setting(run, "vanish")):
            return Role.POINT, ""
        if self.fields.is_within or _CODE_STYLE.fullmatch(attribute(setting(run, "rStyle"))):
            return Role.WORD, ""
        level = attribute(setting(run, "vertAlign"))
        if not level.endswith("script") and (shift := attribute(setting(run, "position"))).strip(
            "-0"
        ):
            level = "subscript" if shift.startswith("-") else "superscript"
        if level.endswith("script") and 0 < len(text.strip()) <= _LONGEST_INDEX:
            return Role.WORD, "index" * (level == "superscript")
        is_blank = text.isspace() and len(text) > 2
        return (
            (Role.STOP, "") if is_blank and any(setting(run, n) for n in _MARKS_A_BLANK) else None
        )

    def _run(self, run: Element) -> Iterator[Atom]:
        """Yields a run's text, and each other thing in it as markup in a run of its own."""
        part, around = self._part, self._around(run)
        for child in run.elements():
            if child.name in _DROPPED:
                continue
            if child.name == "fldChar":
                yield self.fields.follow(child, part.raw(child).join(around))
            elif child.name in ("t", *CHARACTERS):
                text = re.sub(r"[\t\r\n]", " ", CHARACTERS.get(child.name, child.text()))
                if fixed := self._fixed_text(run, text):
                    yield self._holder(child, around, *fixed)
                elif text:
                    yield Text(text, part.style_of(run))
            elif child.name in BREAKS:
                is_line = child.name in ("br", "cr") and attribute(child, "type") != "page"
                yield self._holder(child, around, Role.STOP, "break" * is_line)
            else:
                if child.name == "instrText":
                    self.fields.add_code(child.text())
                role = Role.WORD if child.name in _WORDS else Role.POINT
                yield self._holder(child, around, role, "picture" * bool(child.find("inline")))
