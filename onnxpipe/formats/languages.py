"""Looks languages up by code, by name or by BCP 47 tag."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from onnxpipe.errors import InputError
from onnxpipe.lazy import lazy_re

_TAG = lazy_re(r"([a-z]{2,3})((?:-[a-z0-9]{1,8})*)")
_TAGS_OF_NAMES = {
    "simplified-chinese": "zh-hans",
    "chinese-simplified": "zh-hans",
    "简体中文": "zh-hans",
    "traditional-chinese": "zh-hant",
    "chinese-traditional": "zh-hant",
    "繁體中文": "zh-hant",
}
_TRADITIONAL_REGIONS = {"tw", "hk", "mo"}
_RIGHT_TO_LEFT = ("Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa")
_NLLB_SCRIPTS = {"Kore": "Hang"}  # Maps BCP 47's name for a script to NLLB's.


@dataclass(frozen=True)
class Language:
    """Identifies a language by its shortest code, and its script if one was named.

    The `script` is four letters, such as `Hans`, or empty.
    """

    code: str
    script: str = ""

    @property
    def name(self) -> str:
        """Returns the English name, or the code of a language that isn't listed."""
        return _table()[0][self.code][1] if self.is_listed else self.code

    @property
    def is_listed(self) -> bool:
        """Tells whether `languages.txt` has this language."""
        return self.code in _table()[0]

    @property
    def written(self) -> str:
        """Returns the script that was named, or else the usual one if that is known."""
        return self.script or (_table()[0][self.code][0] if self.is_listed else "")


def is_right_to_left(tag: str) -> bool:
    """Tells whether the language of a BCP 47 tag is written from right to left."""
    language = parse_language(tag[:100])
    return bool(language and language.written in _RIGHT_TO_LEFT)


def _folded(name: str) -> str:
    """Normalizes a name: no case, no accents, and hyphens between its words."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name).casefold())
    return re.sub(r"[\s_(),-]+", "-", bare).strip("-")


@cache
def _table() -> tuple[dict[str, tuple[str, str]], dict[str, str]]:
    """Loads each code's usual script and English name, and the code for each spelling."""
    facts, spellings = {}, dict[str, str]()
    for line in Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()[1:]:
        codes, names = line.split(" | ")
        code, long, *others = codes.split()
        facts[code] = long[4:], names.split(", ")[0]
        keys = [code, long[:3], *others, *map(_folded, names.split(", "))]
        spellings |= dict.fromkeys(keys, code)
    return facts, spellings


def parse_language(given: str) -> Language | None:
    """Returns the language that a code, a name or a tag means, or None.

    Any well-formed tag gives a language, listed or not. A region counts only for Chinese, where it
    can imply the script.
    """
    key, spellings = _folded(given), _table()[1]
    if key in spellings:
        return Language(spellings[key])
    if tag := _TAG.fullmatch(_TAGS_OF_NAMES.get(key, key)):
        code, parts = spellings.get(tag[1], tag[1]), tag[2].partition("-x-")[0].split("-")
        script = next((part.title() for part in parts if len(part) == 4 and part.isalpha()), "")
        if code == "zh" and not script and _TRADITIONAL_REGIONS.intersection(parts):
            script = "Hant"
        return Language(code, _NLLB_SCRIPTS.get(script, script))
    return None


def region_of(given: str) -> str:
    """Returns the region that a tag names, such as `BR` or `419`, or "" if it names none."""
    key = _folded(given)
    tag = None if key in _table()[1] else _TAG.fullmatch(key)
    parts = tag[2].partition("-x-")[0].split("-") if tag else []
    return next((part.upper() for part in parts if re.fullmatch(r"[a-z]{2}|\d{3}", part)), "")


def language_code(name: str | None) -> str | None:
    """Returns the code of a language that the user has named, or None for None or "auto"."""
    if name in (None, "auto"):
        return None
    if not isinstance(name, str) or not (language := parse_language(name)):
        raise InputError(f"{name!r:.40} isn't a language. Give a code or a name, such as de.")
    return language.code
