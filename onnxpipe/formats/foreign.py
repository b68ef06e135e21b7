"""Recognises the structured text formats that no pipeline reads, so that they can be refused.

Taken for prose, such a file would come back with its structure broken. `generate` still takes
them, since a prompt may be any text.
"""

import re
from collections.abc import Callable

from onnxpipe.formats.base import Format
from onnxpipe.formats.sample import HEAD_SIZE, Sample
from onnxpipe.lazy import lazy_re

_YAML_KEY = r"""(?:[A-Za-z_][\w.-]*|"[^"]+"|'[^']+'):"""
_YAML_LINE = lazy_re(rf"\s*(?:- +)*{_YAML_KEY}(?:\s.*)?|\s*(?:-(?: .*)?|#.*|---\s*)|\s\s+\S.*")
_YAML_PAIR = lazy_re(rf"(?P<indent> *(?:- +)?)(?P<key>{_YAML_KEY})(?:\s+(?P<value>\S.*))?\s*")
# A value that a program would read, and that nobody would say or note down.
_YAML_SETTING = lazy_re(r"""true|false|null|[|>][+-]?|\[["'].*\]|\S*(?:\w_\w|::|\$\{)\S*""")
_TRAILING_COMMENTS = lazy_re(r"(?:\s*<!--(?:(?!-->).)*+-->)++\Z", re.DOTALL)
# These wrap a phrase of ordinary text, or a sentence of a corpus.
_INLINE_TAGS = ("i", "b", "u", "s", "em", "strong", "font", "span", "a", "p")
_SECTION = r"(?:[#;].*\s+)*+\[[\w.-]+\]\s+"
_SPRUCE = r"(?:(?:\$|//).*[\r\n]\s*)*+\d\d(:\d\d){3}\s*,\s*\d\d(:\d\d){3}\s*,"
_SETTING = r"""[\w.-]+ *= *+(?:["'\[{].*+|\S++) *+(?:#.*+)?(?:[\r\n]|\Z)"""


def _is_xml(sample: Sample) -> bool:
    """Tells XML from text that begins with a tag, such as `<unk>` or `<i>`."""
    if sample.head.startswith("<?xml"):
        return True
    if not (root := sample.root_tag):
        return False
    if "xmlns" in sample.head.partition(">")[0]:
        return True
    end = _TRAILING_COMMENTS.sub("", sample.text[-400:].rstrip())
    wraps = end.endswith(f"</{root}>") and re.match(r'<[^<>]*(?:="[^<>]*>|>\s*<)', sample.head)
    is_one_element = re.fullmatch(r'<[^<>=]*="[^<>]*/>\s*', sample.head)
    return bool(wraps or is_one_element) and root.lower() not in _INLINE_TAGS


def _is_yaml(sample: Sample) -> bool:
    """Tells YAML from notes and from a dialogue of `name: words`.

    It has nested keys in lower case, or opens a document, or has keys and values of a program's.
    """
    if sample.head.startswith("%YAML"):
        return True
    lines = sample.lines if len(sample.head) < HEAD_SIZE else sample.lines[:-1]
    if not all(map(_YAML_LINE.fullmatch, lines)):
        return False
    pairs = [pair for line in lines if (pair := _YAML_PAIR.fullmatch(line.rstrip()))]
    # Front matter opens as YAML does, and then has a second rule.
    rules = [line.strip() for line in lines].count("---")
    opens_document = rules == 1 and len(lines) > 2 and lines[0].strip() == "---"
    if opens_document and re.match(_YAML_KEY, lines[1]) and not lines[1][0].isupper():
        return True
    nests = any(map(_nests, pairs, pairs[1:]))
    if rules > 1 and not nests:
        return False
    settings = sum(bool(_YAML_SETTING.fullmatch(pair["value"] or "")) for pair in pairs)
    repeats = len({pair["key"] for pair in pairs}) < len(pairs)
    is_short = all(len((pair["value"] or "").split()) < 3 for pair in pairs)
    if settings and len(pairs) > 2 and is_short and not repeats:
        return True
    return nests and (sample.suffix != ".txt" or settings > 0 or is_short)


def _nests(above: re.Match[str], below: re.Match[str]) -> bool:
    """Tells whether a key in lower case stands within another, or beside it in a list's item."""
    if above["key"][0].isupper() or below["key"][0].isupper():
        return False
    if not above["value"]:
        return len(below["indent"]) > len(above["indent"])
    return "-" in above["indent"] and below["indent"] == " " * len(above["indent"])


def _is_json(sample: Sample) -> bool:
    """Recognises JSON, also under the comments that settings files have."""
    return sample.is_json or bool(re.match(r'(?://.*\s+)++\{\s*"', sample.head))


def _is_mpl2(sample: Sample) -> bool:
    """Tells tenths of a second, as in `[12][40]`, from a note's references, as in `[1][2]`."""
    found = [re.match(r"\[(\d{1,9})\]\[(\d{1,9})\]", line) for line in sample.lines[:2]]
    return [int(times[2]) - int(times[1]) >= 5 for times in found if times] == [True, True]


def _begins(pattern: str) -> Callable[[Sample], bool]:
    return lambda sample: bool(re.match(pattern, sample.head))


def _has(pattern: str) -> Callable[[Sample], bool]:
    return lambda sample: bool(re.search(pattern, sample.head, re.MULTILINE))


def _rooted(*tags: str) -> Callable[[Sample], bool]:
    return lambda sample: sample.root_tag in tags and _is_xml(sample)


def _foreign(title: str, extensions: str, shows: Callable[[Sample], bool] | None = None) -> Format:
    """Declares a format that is known by its `extensions`, or by what its content `shows`."""
    suffixes = tuple(extensions.split())
    return Format(
        name="",
        title=title,
        extensions=suffixes,
        recognises=lambda sample: sample.suffix in suffixes or bool(shows and shows(sample)),
        commands=("generate",),
    )


FOREIGN = (
    _foreign("Scenarist SCC", ".scc", _begins("Scenarist_SCC")),
    _foreign("MacCaption MCC", ".mcc", _begins("File Format=MacCaption")),
    _foreign("Spruce STL", ".stl", _begins(_SPRUCE)),
    _foreign("a VobSub index", ".idx", _begins("# VobSub index file")),
    _foreign("MPL2 subtitles", ".mpl", _is_mpl2),
    _foreign("a Praat TextGrid", ".textgrid", _begins('File type = "ooTextFile')),
    _foreign("NIST RTTM", ".rttm", _begins(r"SPEAKER \S+ \d+ +[\d.]+ +[\d.]+ +<NA>")),
    _foreign("NIST STM", ".stm"),
    _foreign("TMX", ".tmx", _rooted("tmx")),
    _foreign("an SVG picture", ".svg", _rooted("svg")),
    _foreign("XML", ".resx .plist .rss .atom .eaf .trs", _is_xml),
    _foreign("a Java properties file", ".properties"),
    _foreign("a Fluent or FreeMarker file", ".ftl"),
    _foreign("a PHP array", "", _begins(r"<\?php\s(?s:.*?)\breturn\s*(?:\[|array\s*\()")),
    _foreign("JSON of another kind", ".ipynb .geojson .json5 .jsonc", _is_json),
    _foreign("YAML", ".yaml .yml", _is_yaml),
    _foreign("TOML", ".toml", _begins(rf"""{_SECTION}(?=[\w-]+ = ["'\[\d]){_SETTING}""")),
    _foreign("an INI file", ".ini .cfg", _begins(rf"{_SECTION}{_SETTING}\s*{_SETTING}")),
    _foreign("RTF", ".rtf", _begins(r"\{\\rtf")),
    _foreign("LaTeX", ".tex", _has(r"^\\documentclass\s*[\[{]")),
    _foreign("a calendar or contact file", ".ics .vcf", _begins("BEGIN:VC(?:ALENDAR|ARD)")),
    _foreign("PostScript", ".eps", _begins("%!PS")),
)
