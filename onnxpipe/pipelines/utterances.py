"""Tells which language's model and rules a text needs, even from a few words."""

import math
from collections.abc import Sequence

import regex

from onnxpipe.formats.scripts import word_set
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.identification import (
    COMMON_ENGLISH,
    SAMPLE,
    foreign_language,
    ranked_languages,
)

FEW_WORDS = 12  # The identifier is unsure of fewer, so some words of each language vote.
# The languages that have a punctuation model, besides English and Chinese.
PUNCTUATED = ("de", "es", "fr", "it", "nl", "pt")
# In natural log odds: what a vote is worth, and the lead that one of `PUNCTUATED` needs over
# English. Any other language needs that lead over them in turn.
_VOTE, _LEAD = 2.0, 3.5
_WORD = lazy_regex(r"\p{L}+")
# One of these settles it for a short text. Those left out are words of the other languages too.
_ONLY_ENGLISH = (COMMON_ENGLISH - word_set("of but four not be like")) | word_set(
    "hello my can does did were been some any very much many percent hundred thousand"
)
_TELLING = {
    "en": "|".join(COMMON_ENGLISH)
    + r"|i|to|at|for|hi|so|no|um|uh|okay|dollars?|\w+teen|\w+ty|seven|eight|nine|comma",
    "de": r"äh\w*|ich|wir|und|ist|sind|das|der|nicht|ein|eine|uhr|uns|mit|prozent|zwei|drei|fünf"
    r"|sechs|sieben|neun|zehn|zwölf|millionen|kostet|geht|bitte|sich|sie|auf|für|auch|kommt|acht"
    r"|milliarden|minuten|jahren?|den|dem|vier|\w*zehn|\w+[zß]ig|\w*(?:hundert|tausend)\w*"
    r"|danke|vielen|guten?|nein|doch|schon|du|er|es|wie|wo|warum|bist|hast|genau|im|zu[mr]?|sehr",
    "fr": r"euh|le|les|une|et|est|nous|vous|il|pas|dans|pour|avec|du|heures?|deux|trois|quatre|cinq"
    r"|je|oui|voilà|ça|très|sept|huit|neuf|dix|douze|quinze|vingts?|trente|\w+ante|mille"
    r"|\w+ièmes?|milliards?|au|aux|onze|treize|quatorze"
    r"|bonjour|bonsoir|merci|alors|donc|où|tu|ce|cette?|qui|quoi|pourquoi|mais|moi|toi|bien",
    "es": r"el|los|las|una|y|por|con|para|son|hay|dos|tres|cuatro|cinco|seis|siete|ocho|nueve|diez"
    r"|mil|millones|años|veint\w+|treinta|\w+enta|\w*cient[oa]s?|quinient\w+"
    r"|cien|doce|trece|catorce|minutos|horas|días|dólares|millón|estoy|está|tengo|faltan"
    r"|hola|gracias|buen[oa]s?|sí|qué|cómo|dónde|quién|soy|ahora|muy|pero|usted|adiós|bien",
    "nl": r"het|een|ik|niet|van|zijn|voor|wij|uur|twee|drie|vijf|zes|zeven|negen|miljoen|procent"
    r"|miljard|minuten|dat|geen|wat|ook|nog|maar|naar|wel|eens|zij|hij|acht|vier"
    r"|\w*tien|\w+(?:nt|rt|ft|st|ht)ig|\w*(?:honderd|duizend)\w*"
    r"|goede\w+|bedankt|je|jij|hoe|waar|waarom|nee|ze|er|op|hebt?|graag",
    "it": r"il|che|non|sono|è|di|della|grazie|buongiorno|buonasera|perché|stai|oggi|molto|bene|gli"
    r"|questo|cosa|anche|ho|hai|sì",
    "pt": r"não|você|obrigad[oa]|muito|uma|onde|bom|olá|tudo|bem|estou|eu|com|isso|sim|é",
}


def words_of(text: str) -> list[str]:
    """Returns the words by which a text's language is judged."""
    return _WORD.findall(text[:SAMPLE].lower())


def _log_odds(words: Sequence[str], text: str) -> dict[str, float]:
    """Scores each language for a short text, by the identifier and by its words' votes."""
    ranked = ranked_languages(text[:SAMPLE].lower(), most=None)
    odds = {language.code: math.log(share + 1e-30) for language, share in reversed(ranked)}
    for code, pattern in _TELLING.items():
        odds[code] += _VOTE * sum(bool(regex.fullmatch(pattern, word)) for word in {*words})
    return odds


def language_of(text: str, among: Sequence[str] = ()) -> str:
    """Returns the code of a text's language. It is English unless there are signs of another.

    Args:
        text: The text.
        among: The languages to expect instead of English, for a model that knows only those.
    """
    words = words_of(text)
    if len(words) >= FEW_WORDS:
        return foreign_language(text) or "en"
    if not words or (not among and _ONLY_ENGLISH.intersection(words)):
        return "en"
    odds = _log_odds(words, text)
    if expected := [code for code in among if code in odds]:
        return max(expected, key=odds.__getitem__)
    best = max(
        odds, key=lambda code: odds[code] - _LEAD * (code != "en") * (2 - (code in PUNCTUATED))
    )
    return best if best in PUNCTUATED or best == "en" or foreign_language(text) else "en"


def is_plainly_english(head: str) -> bool:
    """Tells whether the first few words of a live text leave no doubt that it is English."""
    return len(COMMON_ENGLISH.intersection(words_of(head)[:-1])) >= 2
