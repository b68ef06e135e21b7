"""Spells and compares the language tags that message files and their names carry."""

import re

from onnxpipe.formats.languages import parse_language
from onnxpipe.lazy import lazy_re

_TAG = lazy_re(r"(?i)[a-z]{2,3}(?:[-_](?:[a-z]{4}|[a-z]{2}|\d{3})){0,2}")


def region_of(tag: str) -> str:
    """Returns a tag's region in capitals, or "" if it has none."""
    found = re.search(r"(?i)[-_]([a-z]{2}|\d{3})(?![a-z\d])", tag)
    return found[1].upper() if found else ""


def tag_of(given: str) -> str:
    """Returns the BCP 47 tag for a language as a user names it: `de`, `pt-BR` or `zh-Hant`."""
    if not (language := parse_language(given)):
        return given
    code, *rest = re.split(r"[-_]", given.strip())
    code = code.lower() if code.lower() in ("nb", "fil") else language.code
    if not _TAG.fullmatch(given.strip()):
        return "-".join(filter(None, (code, language.script)))
    is_model_code = len(given) == len("deu_Latn") and given[3] == "_" and language.is_listed
    if is_model_code and code != "zh" and type(language)(code).written == language.written:
        return code
    return "-".join([code, *(part.title() if len(part) == 4 else part.upper() for part in rest)])


def is_tag(name: str) -> bool:
    """Tells whether a key or a file's name is the tag of a well-known language."""
    language = parse_language(name) if _TAG.fullmatch(name) else None
    is_short = not name[2:3].isalpha() or name[:3] in ("fil", language and language.code)
    return bool(language and language.is_listed and is_short and name[:2].islower())


def is_language(name: str, tag: str) -> bool:
    """Tells whether `name` is the language of `tag`, in the same script but in any region."""
    ours, theirs = parse_language(tag), parse_language(re.split(r"[@.]", name)[0])
    if not ours or not theirs or ours.code != theirs.code:
        return False
    return ours.written == theirs.written or not (ours.script or ours.code == "zh")


def is_same_language(name: str, tag: str) -> bool:
    """Tells whether `name` is the language of `tag`, and has its region if the tag has one."""
    return is_language(name, tag) and region_of(tag) in ("", region_of(name))
