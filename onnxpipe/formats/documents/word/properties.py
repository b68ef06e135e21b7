"""Reads and writes the formatting of Word's runs and paragraphs, with language and direction."""

import re

from onnxpipe.formats.languages import is_right_to_left, parse_language
from onnxpipe.formats.markup import Element
from onnxpipe.lazy import lazy_re

# A run's properties that a reader can see, each as its name and its XML.
Style = frozenset[tuple[str, str]]

_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
# The schema fixes the order of a run's properties, and what follows a paragraph's direction.
_ORDER = (
    "ins del moveFrom moveTo rStyle rFonts b bCs i iCs caps smallCaps strike dstrike outline shadow"
    " emboss imprint noProof snapToGrid vanish webHidden color spacing w kern position sz szCs"
    " highlight u effect bdr shd fitText vertAlign rtl cs em lang eastAsianLayout specVanish oMath"
)
_RANKS = {name: rank for rank, name in enumerate(_ORDER.split())}
_AFTER_DIRECTION = (
    "adjustRightInd snapToGrid spacing ind contextualSpacing mirrorIndents suppressOverlap jc"
    " textDirection textAlignment textboxTightWrap outlineLvl divId cnfStyle rPr sectPr pPrChange"
)
_UNSEEN = ("lang", "noProof", "rtl", "cs", "bCs", "iCs", "szCs")
# Word formats Arabic, Hebrew, Indic and Thai text by a second set of properties.
_COMPLEX = {"b": "bCs", "i": "iCs", "sz": "szCs"}
_HINT = lazy_re(r"""\s(?:\w+:)?hint=["']\w*["']""")
# Word's dictionaries are for locales. These are the usual ones, where a code doesn't double itself.
_REGIONS = (
    "af-ZA am-ET ar-SA be-BY bn-IN bs-BA ca-ES cs-CZ cy-GB da-DK el-GR en-US et-EE eu-ES fa-IR"
    " ga-IE gl-ES gu-IN he-IL hi-IN hy-AM ja-JP ka-GE kk-KZ km-KH kn-IN ko-KR lo-LA ml-IN mr-IN"
    " ms-MY my-MM nb-NO ne-NP nn-NO pa-IN ps-AF si-LK sl-SI sq-AL sr-RS sv-SE sw-KE ta-IN te-IN"
    " uk-UA ur-PK vi-VN zh-CN zu-ZA"
)
_DOUBLED = "az bg de es fi fr hr hu id is it lt lv mk mn mt nl pl pt ro ru sk so th tr uz"
_LOCALES = {locale[:2]: locale for locale in _REGIONS.split()}
_LOCALES |= {code: f"{code}-{code.upper()}" for code in _DOUBLED.split()}
_LOCALES |= {"no": "nb-NO", "zh-Hans": "zh-CN", "zh-Hant": "zh-TW"}
_COMPLEX_SCRIPTS = "Beng Deva Gujr Guru Khmr Knda Laoo Mlym Mymr Orya Sinh Taml Telu Thai Tibt"


def attribute(element: Element | None, name: str = "val") -> str:
    """Returns the value of an attribute with any prefix, or "" if it or its element is missing."""
    given = element.opening.attributes.items() if element else ()
    return next((value for key, value in given if key.rpartition(":")[2] == name), "")


def setting(element: Element, name: str) -> Element | None:
    """Returns one of the properties of a run, a paragraph or a content control."""
    properties = element.find(f"{element.name}Pr")
    return properties.find(name) if properties else None


def is_on(switch: Element | None) -> bool:
    return bool(switch) and attribute(switch) not in ("0", "false", "off", "none")


class Part:
    """One XML part of a Word file, whose text is to be in the `language` of a BCP 47 tag."""

    def __init__(self, text: str, root: Element, language: str) -> None:
        self.text, self.prefix = text, root.opening.value.removesuffix(root.name)
        self._right_to_left = is_right_to_left(language)
        script = found.written if (found := parse_language(language)) else ""
        self._is_complex = self._right_to_left or script in _COMPLEX_SCRIPTS.split()
        is_east_asian = script in ("Hans", "Hant", "Jpan", "Hang")
        names = ["val", *["bidi"] * self._is_complex, *["eastAsia"] * is_east_asian]
        self._language = self._empty(
            "lang", **dict.fromkeys(names, _LOCALES.get(language, language))
        )

    def raw(self, element: Element) -> str:
        return self.text[element.start : element.stop]

    def tags(self, element: Element) -> tuple[str, str]:
        """Returns an element's start tag and end tag."""
        closing = element.closing
        return self.text[element.start : element.opening.stop], self.text[
            closing.start : closing.stop
        ]

    def is_word(self, element: Element, *names: str) -> bool:
        """Tells whether an element has one of Word's names, which drawings and equations reuse."""
        return element.name in names and element.opening.value == self.prefix + element.name

    def wrapped(self, name: str, content: str) -> str:
        return f"<{self.prefix}{name}>{content}</{self.prefix}{name}>"

    def _empty(self, name: str, **attributes: str) -> str:
        """Returns an empty element. Attributes need a prefix even where elements have none."""
        declaration = f' xmlns:w="{_NAMESPACE}"' if attributes and not self.prefix else ""
        given = "".join(f' {self.prefix or "w:"}{key}="{val}"' for key, val in attributes.items())
        return f"<{self.prefix}{name}{declaration}{given}/>"

    def style_of(self, run: Element) -> Style:
        """Returns how a run looks. Runs that look alike are one, whatever else differs."""
        style = set()
        for each in properties.elements() if (properties := run.find("rPr")) else ():
            xml = _HINT.sub("", self.raw(each))
            if each.name not in _UNSEEN and (each.name != "rFonts" or "=" in xml):
                style.add((each.opening.value.removeprefix(self.prefix), xml))
        return frozenset(style)

    def run(self, style: Style, content: str) -> str:
        """Returns a run of new text, with the target's proofing language and direction."""
        own = {*style, ("lang", self._language)}
        for name, xml in style:
            if self._is_complex and name in _COMPLEX:
                own.add((_COMPLEX[name], re.sub(rf"\b{name}\b", _COMPLEX[name], xml)))
        if self._is_complex:
            own.add((name := "rtl" if self._right_to_left else "cs", self._empty(name)))
        ordered = sorted(own, key=lambda each: (_RANKS.get(each[0], len(_RANKS)), *each))
        return self.wrapped("r", self.wrapped("rPr", "".join(xml for _, xml in ordered)) + content)

    def paragraph_properties(self, paragraph: Element) -> str:
        """Returns a paragraph's properties, with the target's direction."""
        properties, stated = paragraph.find("pPr"), setting(paragraph, "bidi")
        runs = [run for run in paragraph.descendants("r") if run.find("t")]
        # A paragraph that states no direction may have it from its style.
        was = is_on(stated) if stated else runs and all(is_on(setting(r, "rtl")) for r in runs)
        if is_on(stated) if self._right_to_left else not was:
            return self.raw(properties) if properties else ""
        direction = self._empty("bidi") if self._right_to_left else self._empty("bidi", val="0")
        own = [each for each in properties.elements() if each is not stated] if properties else []
        after = (at for at, each in enumerate(own) if each.name in _AFTER_DIRECTION.split())
        at, xml = next(after, len(own)), [self.raw(each) for each in own]
        return self.wrapped("pPr", "".join([*xml[:at], direction, *xml[at:]]))
