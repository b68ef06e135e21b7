"""Finds the attributes of HTML tags that people read, and sets those that state the language."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import regex

from onnxpipe.formats.documents import html_text, tags
from onnxpipe.formats.documents.prose import Markup, Passage, Piece, Prose
from onnxpipe.formats.languages import is_right_to_left, parse_language
from onnxpipe.formats.scripts import word_set
from onnxpipe.lazy import lazy_regex

_READ = word_set(
    "alt title placeholder aria-label aria-description aria-placeholder aria-roledescription"
    " aria-valuetext"
)
_ALSO_READ = {"option": "label", "optgroup": "label", "track": "label", "th": "abbr"}
_DESCRIPTIONS = word_set(
    "description og:title og:description og:image:alt twitter:title twitter:description"
    " twitter:image:alt"
)
_LANGUAGE = ("lang", "xml:lang")
# On these, `dir` is for what they hold, such as a telephone number, and not for the page's script.
_OWN_DIRECTION = word_set("bdi bdo code input kbd math pre samp svg textarea var")
_TAG = lazy_regex(tags.TAG)
_COMPONENT = lazy_regex(r"[A-Z][a-z]")
# A template's code may have any quotes in it, also within a value.
_CODE = r"\{\{[^{}]{0,500}?\}\}|\{%[^{}]{0,500}?%\}|<[?%][^<]{0,500}?[?%]>"
_ATTRIBUTE = lazy_regex(
    rf"""{_CODE}|(?<name>[^\s/=>]++)(?:\s*+=\s*+(?:(?<quote>")(?<value>(?:{_CODE}|[^"])*+)"|"""
    rf"""(?<quote>')(?<value>(?:{_CODE}|[^'])*+)'|\{{[^}}]*+\}}*+|(?<value>[^\s>]+?(?=/?>|\s))))?"""
)
_QUOTES = {'"': "&quot;", "'": "&#39;"}

Attributes = dict[str, regex.Match[str]]


def _value(attributes: Attributes, *names: str) -> str:
    """Returns the first value that one of these attributes has, in lower case."""
    values = (attributes[name]["value"] for name in names if name in attributes)
    return next(filter(None, values), "").strip().lower()


def _read_by_people(element: str, attributes: Attributes) -> set[str]:
    """Names the attributes of an element that are prose."""
    if element == "meta":
        keys = {_value(attributes, key) for key in ("name", "property", "itemprop")}
        return {"content"} if keys & _DESCRIPTIONS else set()
    if element in ("script", "style") or "stylesheet" in _value(attributes, "rel"):
        return set()  # A style sheet's title is the name by which scripts choose it.
    kind = _value(attributes, "type") if element == "input" else ""
    # A form sends the value of a named button, and the server may expect the old one.
    is_label = kind in ("button", "reset") or (kind == "submit" and "name" not in attributes)
    return {*_READ, "value" if is_label else _ALSO_READ.get(element, "")}


def _write(found: regex.Match[str], prose: Prose) -> str:
    """Writes an attribute's new value, and puts one that had no quotes into them."""
    quote = found["quote"] or '"'
    spellings = {quote: _QUOTES[quote]} | html_text.entity_spellings(found["value"])
    text = html_text.write(spellings, prose)
    return text if found["quote"] else f'"{text}"'


class Page:
    """Reads the tags of one page in their order, for a translation into `language`."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._direction = "rtl" if is_right_to_left(language) else "ltr"
        self._has_root, self._source, self._was_right_to_left = False, "", False

    def _is_foreign(self, stated: str) -> bool:
        """Tells whether an element states a language other than its page's."""
        own, usual = parse_language(stated[:100]), parse_language(self._source[:100])
        return bool(own and (not usual or own.code != usual.code))

    def _settings(self, element: str, attributes: Attributes) -> dict[str, str]:
        """Returns the attributes that must change for the new language, with their values."""
        stated, direction = _value(attributes, *_LANGUAGE), _value(attributes, "dir")
        is_root = element in ("html", "body") and not self._has_root
        if is_root or (stated and not self._source and element not in tags.INLINE):
            self._has_root, self._source = self._has_root or is_root, stated
            self._was_right_to_left = direction == "rtl" or is_right_to_left(stated)
        if not self._language or self._is_foreign(stated):
            return {}
        names = [name for name in _LANGUAGE if name in attributes] or ["lang"] * is_root
        if _value(attributes, "http-equiv") == "content-language":
            names.append("content")
        settings = dict.fromkeys(names, self._language)
        if self._direction == "rtl":
            turns = direction == "ltr" and not self._was_right_to_left
            turns = turns or (is_root and direction != "rtl")
        else:
            turns = direction == "rtl"
        if turns and element not in _OWN_DIRECTION:
            settings["dir"] = self._direction
        return settings

    def pieces(self, raw: str) -> Iterator[Piece]:
        """Yields the pieces of markup. Only a start tag at its beginning may change."""
        tag = _TAG.match(raw)
        if not tag or tag["slash"] or tags.opts_out(tag[0]) or _COMPONENT.match(tag["name"]):
            yield raw
            return
        found = [f for f in _ATTRIBUTE.finditer(raw, tag.end("name"), tag.end()) if f["name"]]
        element, attributes = tag["name"].lower(), {f["name"].lower(): f for f in reversed(found)}
        read, settings = _read_by_people(element, attributes), self._settings(element, attributes)
        cursor = 0
        for name, attribute in reversed(attributes.items()):
            if attribute.start() < cursor or not (name in read or name in settings):
                continue
            value, (start, stop) = attribute["value"], attribute.span("value")
            if name in settings and value is None:
                yield f'{raw[cursor : attribute.start()]}{name}="{settings[name]}"'
                cursor = attribute.end()
            elif value is not None and (name in read or not regex.search("[{<]", value)):
                yield raw[cursor:start]
                write = partial(_write, attribute)
                yield settings.get(name) or Passage(value, html_text.read(value), write)
                cursor = stop
        end = max(cursor, found[-1].end() if found else tag.end("name"))
        added = (f' {name}="{value}"' for name, value in settings.items() if name not in attributes)
        yield "".join([raw[cursor:end], *added, raw[end:]])

    def with_attributes(self, part: str | Markup) -> str | Markup:
        """Gives an inline tag its pieces if any of it may change, and returns other parts as is."""
        if isinstance(part, str) or "=" not in part.raw:
            return part
        pieces = tuple(self.pieces(part.raw))
        return part if pieces == (part.raw,) else replace(part, pieces=pieces)
