"""Finds what must come through a translation unchanged: addresses, code, fields, tags and emoji."""

import regex

from onnxpipe.errors import notify
from onnxpipe.formats.documents import tags
from onnxpipe.formats.documents.prose import ADDRESS, POSITIONAL, Markup, Prose, Role
from onnxpipe.formats.scripts import UNSPACED
from onnxpipe.lazy import lazy_re, lazy_regex

_W = r"[\p{Latin}0-9_]"
_START, _END = r"(?<![\p{Latin}0-9])", r"(?![\p{Latin}0-9])"
# Matches the rest of an address. Chinese text may follow one with no space, so ideographs belong to
# it only as a whole step of its path.
_TAIL = (
    rf"(?:[^\s<>\"`()\[\]“”«»\u3000-\u303f\uff00-\uffef{UNSPACED}\p{{Emoji_Presentation}}]"
    rf"|\([^\s()]{{0,200}}\)|\[[^\s\[\]]{{0,200}}\]|(?<=[/=#_])[{UNSPACED}]++)+(?<![.,;:!?*_~'’…])"
)
_SUFFIXES = (
    "com|org|net|edu|gov|io|dev|app|info|ai|co|uk|de|fr|eu|cn|jp|ru|txt|md|pdf|docx?|xlsx?|csv|json"
    "|toml|ya?ml|xml|ini|cfg|log|html?|css|js|ts|py|sh|exe|zip|gz|png|jpe?g|gif|svg|mp[34]|srt|vtt"
)
_BRACES = r"\{[^{}]{0,200}+\}"
for _ in range(3):
    _BRACES = rf"\{{(?:[^{{}}]{{1,200}}+|{_BRACES}){{0,40}}+\}}"
_FORMAT = r"[-+#0]?\d{0,3}(?:\.\d{1,3})?(?:l{1,2}|h|z)?[sdifuxXeEgGcr@]"

# A longer run with no space is no language, and a model would spend minutes on it for nothing.
_LONGEST_WORD = 10_000
_SPACED = rf"[^\s<>{{}}{UNSPACED}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}\p{{Tibetan}}]"

# The kinds of protected span. If two begin at the same place, the one listed first wins.
_KINDS = {
    "overlong": rf"(?<!{_SPACED}){_SPACED}{{{_LONGEST_WORD + 1},}}+",
    "choice": r"\{\s*\w{1,60}\s*,\s*(?:plural|selectordinal|select)\s*,(?:\s*offset:\s*\d+)?",
    # A template's logic has to keep its order.
    "stop": r"\{%(?s:.{0,500}?)%\}|<%(?![=-])(?s:.{0,500}?)%>|<\?(?!=)(?s:.{0,2000}?)\?>"
    r"|\{\{\s*(?:[#/^]|else\b|end\b|if\b|range\b)[^{}]{0,200}\}\}|\{#[^{}]{1,200}\}"
    r"|(?<!\\)(?:\\[nrt])++(?![a-z])",
    "point": rf"{tags.COMMENT}|\x1b\[[\d;]{{0,20}}m|\[(?:\^[\w-]{{1,30}}|\d{{1,3}})\](?![(:])",
    "address": rf"<[A-Za-z][\w+.-]{{1,30}}:(?=[^\s<>]*[/@])[^\s<>]++>|<[\w.+-]{{1,64}}@[\w.-]+>"
    rf"|{_START}(?:(?i:[a-z][a-z0-9+]{{1,20}}://|www\.|mailto:){_TAIL}"
    rf"|[\p{{Latin}}0-9][\p{{Latin}}0-9_.+%'-]{{0,63}}@{_W}[\p{{Latin}}0-9-]*+(?:\.[\p{{Latin}}0-9-]++)+"
    rf"|[A-Za-z0-9](?:[A-Za-z0-9_-]{{0,62}}+\.){{1,6}}(?:{_SUFFIXES}){_END}(?:/(?:{_TAIL})?)?"
    rf"|[A-Z]:\\{_TAIL})"
    rf"|(?<![^\s(\"'])(?:(?:~|\.\.?)/|/(?=[A-Za-z.][\w.-]{{0,60}}/)){_TAIL}",
    "tag": tags.TAG,
    "positional": rf"(?<!\d)%{_FORMAT}(?![A-Za-z_]+%)|\{{(?:[:!][^{{}}\s]{{1,20}})?\}}",
    "word": r"(?<!`)(?<ticks>`++)(?s:.{1,2000}?)(?<!`)\g<ticks>(?!`)"
    rf"|[$%#]?{_BRACES}|<[%?](?s:.{{0,500}}?)[%?]>|\[\[[^\[\]\n]{{1,100}}\]\]"
    rf"|%(?:\d{{1,2}}\$|\(\w{{1,60}}\)){_FORMAT}|%%|%[A-Za-z_]{_W}{{1,60}}%|(?<!\d)%\d{{1,2}}{_END}"
    r"|\$\$(?s:.{1,2000}?)\$\$|\$(?=[^\s\d$])[^$\n]{0,200}?[\\^=][^$\n]{0,200}?(?<=\S)\$"
    rf"|\$t\([^()]{{1,100}}\)|{_START}\$[A-Za-z_]{_W}*+\$?"
    rf"|(?<![^\s(\"'])(?:(?:[@#]|--)[A-Za-z]{_W}*+(?:-{_W}++)*|:[a-z][a-z0-9_]++:?)"
    r"|&lt;/?[A-Za-z][^&<>\n]{0,100}&gt;"
    rf"|{_START}(?:[A-Za-z][A-Za-z0-9.]{{0,60}}(?:_++[A-Za-z0-9]++)+(?:\(\))?"
    r"|[A-Za-z][A-Za-z0-9.]{0,60}\(\)|(?=[A-Za-z+/]{0,31}\d)[A-Za-z0-9+/=]{32,}+"
    r"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){4}[0-9a-fA-F]{8})",
    "entity": r"&(?:[A-Za-z]\w{1,30}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});",
    "emoji": r"(?:(?=[[\p{Extended_Pictographic}\p{RI}♪♫]--[©®™]]|.\ufe0f?\u20e3)\X)++",
}
_SPANS = lazy_regex("|".join(f"(?<{kind}>{p})" for kind, p in _KINDS.items()), regex.V1)
# Short words, each with at most one mark after it, hold no span. Such a text skips `_SPANS`, which
# takes as long to compile as a small model takes to open. U+2139 is both a letter and an emoji.
_BARE_WORDS = lazy_re(r"\s*+(?:(?:[^\W_\u2139]|['’]){1,30}+[,.;!?]?+(?:\s++|\Z))*+")
_SIMPLE = {
    "overlong": (Role.WORD, ""),
    "stop": (Role.STOP, ""),
    "point": (Role.POINT, ""),
    "address": (Role.WORD, ADDRESS),
    "positional": (Role.WORD, POSITIONAL),
    "word": (Role.WORD, ""),
    "entity": (Role.WORD, ""),
}
_WORD_BEFORE, _WORD_AFTER = lazy_regex(r"(?<=\w ?)"), lazy_regex(r" ?\w")
_LOWER_CASE = lazy_regex(r"(?:\s|<[^<>]*+>){0,200}+\p{Ll}")
_BRANCH, _CHOICE_END = lazy_regex(r"\s*(?:=\d+|\w+)\s*\{"), lazy_regex(r"\s*\}")
_BRANCH_END = lazy_regex(rf"(?:[^{{}}]++|{_BRACES})*+(?=\}})")


def _picture(text: str, start: int, stop: int) -> Markup:
    """Returns an emoji or a picture as markup. Between two words, it counts as a word itself."""
    inside = _WORD_BEFORE.match(text, start) and _WORD_AFTER.match(text, stop)
    return Markup(text[start:stop], Role.WORD if inside else Role.POINT)


def _tag(tag: regex.Match[str]) -> Markup:
    """Returns a tag as markup, with its whole element if that isn't to be translated."""
    text, name, end = tag.string, tag["name"].lower(), tags.opaque_end(tag)
    if name in ("img", "svg") and not tag["slash"]:
        return _picture(text, tag.start(), end or tag.end())
    if end:
        beside = name in ("sup", "rt", "rp")
        role = Role.STOP if name in tags.BLOCKS else Role.POINT if beside else Role.WORD
        return Markup(text[tag.start() : end], role)
    if name == "br":
        return Markup(tag[0], Role.BREAK if _LOWER_CASE.match(text, tag.end()) else Role.STOP)
    return Markup(tag[0], tags.role_of(tag), name)


def _choice(head: regex.Match[str]) -> Prose:
    """Reads an ICU plural or select. Each branch is translated by itself, and `#` is its number."""
    text, cursor = head.string, head.end()
    prose: Prose = [Markup(head[0], Role.STOP)]
    while (branch := _BRANCH.match(text, cursor)) and (
        end := _BRANCH_END.match(text, branch.end())
    ):
        prose.append(Markup(branch[0], Role.STOP))
        for part in scan(end[0]):
            bits = regex.split("(#)", part) if isinstance(part, str) else [part]
            prose += [Markup("#", Role.WORD) if bit == "#" else bit for bit in bits if bit]
        prose.append(Markup("}", Role.STOP))
        cursor = end.end() + 1
    closing = _CHOICE_END.match(text, cursor)
    return [*prose, Markup(closing[0], Role.STOP)] if closing else prose


def _parts(found: regex.Match[str], entities: bool) -> Prose:
    """Returns the prose that a matched span stands for."""
    kind = next(kind for kind in _KINDS if found[kind] is not None)
    if kind == "overlong":
        notify(f"A word of {len(found[0]):,} characters, {found[0][:20]}..., is left as it is.")
    if kind == "choice":
        return _choice(found)
    if kind == "tag":
        return [_tag(found)]
    if kind == "emoji":
        return [_picture(found.string, *found.span())]
    return [found[0] if kind == "entity" and entities else Markup(found[0], *_SIMPLE[kind])]


def raw_length(prose: Prose) -> int:
    """Returns the number of characters in the prose's text and raw markup."""
    return sum(len(part if isinstance(part, str) else part.raw) for part in prose)


def span_at(text: str, start: int, stop: int) -> Prose:
    """Returns the protected span that begins exactly at `start`, if any. Entities stay text."""
    return _parts(found, True) if (found := _SPANS.match(text, start, stop)) else []


def scan(text: str, *, entities: bool = False) -> Prose:
    """Returns `text` as prose, with its protected spans as markup.

    With `entities`, HTML's entities are left as text.
    """
    if _BARE_WORDS.fullmatch(text):
        return [text] if text else []
    prose: Prose = []
    cursor = 0
    while found := _SPANS.search(text, cursor):
        parts = _parts(found, entities)
        prose += [text[cursor : found.start()], *parts]
        cursor = found.start() + raw_length(parts)
    return [part for part in (*prose, text[cursor:]) if part]
