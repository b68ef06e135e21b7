"""Names the translation of a message file as its platform expects, such as `values-de/`."""

import re
from pathlib import Path

from onnxpipe.formats.languages import parse_language
from onnxpipe.formats.messages.tags import is_same_language, is_tag, region_of
from onnxpipe.lazy import lazy_re

_TAG = r"(?P<tag>[a-z]{2,3}(?:[-_](?:[A-Z][a-z]{3}|r?[A-Z]{2}|\d{3})){0,2}|Base)"
# By a file's extension, these match the place in its path that names its language.
_PLACES = {
    ".xml": rf"(?:\A|/)values(?:-(?:b\+)?{_TAG}(?:\+\w+)*)?(?=(?:-[^/]*)?/[^/]*\Z)",
    ".strings": rf"(?:\A|/){_TAG}(?=\.lproj/)",
    ".properties": rf"_{_TAG}(?=\.\w+\Z)",
    **dict.fromkeys((".yml", ".yaml"), rf"(?:\A|[/.]){_TAG}(?=\.\w+\Z)"),
}
# A bilingual file's path may name its target, as `de/LC_MESSAGES/app.po` and `app.de.xlf` do.
_TARGET = lazy_re(rf"(?:\A|[/.]){_TAG}(?:@\w+)?(?:/LC_MESSAGES/[^/]*\.po|\.(?:po|xlf|xliff))\Z")


def _place(name: Path) -> re.Match[str] | None:
    found = re.search(_PLACES.get(name.suffix.lower(), "(?!)"), name.as_posix())
    return found if found and (not _tag(found) or is_tag(_tag(found))) else None


def _tag(place: re.Match[str]) -> str:
    return (place["tag"] or "").replace("-r", "-").replace("Base", "")


def language_in(name: Path) -> str:
    """Returns the language that a monolingual file's path names, or "" if it names none."""
    return _tag(found) if (found := _place(name)) else ""


def target_in(name: Path) -> str:
    """Returns the language that a bilingual file's path names, or "" if it names none."""
    found = _TARGET.search(name.as_posix())
    return found["tag"] if found and is_tag(found["tag"]) else ""


def _android_folder(tag: str) -> str:
    language, region = parse_language(tag), region_of(tag)
    if tag.count("-") > bool(region) or region.isdigit() or not language:
        return f"values-b+{tag.replace('-', '+')}"
    return f"values-{tag.replace('-', '-r')}"


def localised_name(name: Path, tag: str, *, several: bool) -> Path | None:
    """Returns the path of a file's translation, or None if its platform has no rule for that.

    Args:
        name: The source's path.
        tag: The target language.
        several: Whether there are other targets, so that every name needs its language.
    """
    suffix, path = name.suffix.lower(), name.as_posix()
    if is_same_language(target_in(name), tag):
        return name
    if suffix == ".pot":
        return name.with_suffix(f".{tag.replace('-', '_')}.po" if several else ".po")
    spelled = tag.replace("-", "_") if suffix == ".properties" else tag
    if not (found := _place(name)):
        is_bundle = several and suffix == ".properties"
        return name.with_stem(f"{name.stem}_{spelled}") if is_bundle else None
    start = path.index("values", found.start()) if suffix == ".xml" else found.start("tag")
    new = _android_folder(tag) if suffix == ".xml" else spelled
    return Path(path[:start] + new + path[found.end() :])
