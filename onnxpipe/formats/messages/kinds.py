"""Declares the formats of message files. A reader is imported only when it is used."""

import re
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from onnxpipe.formats.base import MessageFormat
from onnxpipe.formats.json_text import has_times
from onnxpipe.formats.messages.tags import is_tag
from onnxpipe.formats.sample import Sample
from onnxpipe.lazy import lazy_re

_PO = lazy_re(r'(?m)^msgid ".*"\s+(?:".*"\s+)*+(?:msgstr|msgid_plural) "')
_STRINGS = lazy_re(r'(?m)^(?:"[^"\n]+"\s*=\s*".*";\s*+(?:/[*/].*+\s*+)*+){2}')
_YAML_ROOT = lazy_re(
    r"""(?:(?:#.*+|---)\s++)*+["':]?([\w-]+)["']?:[ \t]*+(?:#.*+)?[\r\n]\s*?[ \t]"""
)
_YAML_SETTINGS = lazy_re(
    r"(?m)^(?:apiVersion|openapi|swagger|site_name|dependencies|lockfileVersion|repos|image"
    r"|AWSTemplateFormatVersion):[ \t]+[^A-Z\s]|^site_name:|^\s+(?:runs-on|uses|hosts|rev): \S+\s*$"
)
_VALUE = lazy_re(r"""\s*+(?:- ++|(?![#!])[^:=\r\n]{1,200}+[:=]\s*+)["']?([^"'|>&*\s].*)""")
_WORDS = lazy_re(r"[^\W\d_a-z][^\W\d_]*+(?:[\s.,:!?…\"']|\Z)|(?!\S*://).*?[^\W\d] [^\W\d]")
# Keys that mark JSON as a program's settings or data, however many strings it has.
_SETTINGS_KEYS = {"dependencies", "devDependencies", "compilerOptions", "nbformat", "openapi"}


def reader(module: str, name: str) -> Callable[[], Any]:
    """Returns a function that imports one of this package's subclasses of `MessageFile`."""
    return lambda: getattr(import_module(f"{__package__}.{module}"), name)


def _has_messages(sample: Sample) -> bool:
    """Tells lines of keys and messages from settings, whose values are seldom words."""
    values = [found[1][:200] for line in sample.lines if (found := _VALUE.match(line))]
    return 2 * sum(bool(_WORDS.match(value)) for value in values) >= len(values)


def _is_yaml(sample: Sample) -> bool:
    """Recognises Rails' catalogues by their root, and others by their extension and values."""
    is_named = sample.suffix in YAML.extensions
    if (root := _YAML_ROOT.match(sample.head)) and is_tag(root[1]):
        return is_named or (
            sample.suffix != ".txt" and all(":" in line for line in sample.lines[-2:])
        )
    return is_named and not _YAML_SETTINGS.search(sample.head) and _has_messages(sample)


def _is_android(sample: Sample) -> bool:
    has_strings = re.search(r"<(?:string|plurals|string-array)\s", sample.text)
    return sample.root_tag == "resources" and bool(has_strings)


def _leaves(value: Any) -> Iterator[Any]:
    """Yields the values in parsed JSON, but for the notes under keys that begin with @ or $."""
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), dict):
            waiting += [inner for key, inner in item.items() if not key.startswith(("@", "$"))]
        elif isinstance(item, list):
            waiting += item
        else:
            yield item


def _is_catalogue(sample: Sample) -> bool:
    """Recognises JSON of messages: it has no times, and isn't mostly numbers or settings.

    Damaged JSON counts too, so that its reader can name the line.
    """
    if not sample.is_json:
        return sample.suffix in (".json", ".arb") and sample.head.startswith('"')
    if has_times(sample.text):
        return False
    top = sample.json if isinstance(sample.json, dict) else {}
    if top.get("type") in ("Feature", "FeatureCollection", "Topology"):  # GeoJSON and TopoJSON
        return False
    if {"sourceLanguage", "strings"} <= {*top}:  # Xcode keeps all languages in one such file.
        return False
    if isinstance(top.get("text"), str):
        return True
    if any(not isinstance(top[key], str) or key == "openapi" for key in _SETTINGS_KEYS & {*top}):
        return False
    texts = [isinstance(leaf, str) for leaf in _leaves(sample.json or {})]
    return 4 * sum(texts) >= len(texts)


GETTEXT = MessageFormat(
    name="po",
    title="a gettext catalogue",
    noun="PO file",
    extensions=(".po", ".pot"),
    aliases=("pot", "gettext"),
    recognises=lambda sample: sample.suffix in (".po", ".pot") or bool(_PO.search(sample.head)),
    reader=reader("gettext_po", "PoFile"),
)
XLIFF = MessageFormat(
    name="xliff",
    title="XLIFF",
    noun="XLIFF",
    extensions=(".xlf", ".xliff"),
    aliases=("xlf",),
    recognises=lambda sample: (
        sample.suffix in (".xlf", ".xliff") or (sample.root_tag or "").endswith("xliff")
    ),
    reader=reader("xliff", "XliffFile"),
)
ANDROID = MessageFormat(
    name="android",
    title="Android's strings.xml",
    noun="XML",
    extensions=(".xml",),
    recognises=_is_android,
    reader=reader("android", "AndroidFile"),
)
APPLE = MessageFormat(
    name="strings",
    title="an Apple strings file",
    noun="strings file",
    extensions=(".strings",),
    aliases=("apple",),
    recognises=lambda sample: sample.suffix == ".strings" or bool(_STRINGS.search(sample.head)),
    reader=reader("apple", "StringsFile"),
)
PROPERTIES = MessageFormat(
    name="properties",
    title="a Java properties file",
    noun="properties file",
    extensions=(".properties",),
    recognises=lambda sample: sample.suffix == ".properties" and _has_messages(sample),
    reader=reader("properties", "PropertiesFile"),
)
YAML = MessageFormat(
    name="yaml",
    title="YAML",
    noun="YAML",
    extensions=(".yml", ".yaml"),
    aliases=("yml",),
    recognises=_is_yaml,
    reader=reader("yaml_files", "YamlFile"),
)
CATALOGUE = MessageFormat(
    name="catalogue",
    title="JSON of messages or other data",
    noun="JSON",
    extensions=(".json", ".arb"),
    aliases=("arb",),
    recognises=_is_catalogue,
    reader=reader("json_files", "JsonFile"),
)
