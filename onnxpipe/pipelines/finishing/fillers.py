"""Drops what a speaker didn't mean to say: fillers, recognisers' tokens and cut-off words."""

from dataclasses import dataclass

from onnxpipe.formats.scripts import word_set
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.finishing.rules import LETTERED, Context, Keep, Rewrite, Rule

# What recognisers write for a noise or for a word that they missed. A subtitler's `[music]` and
# `[inaudible]` tell the reader something, and stay.
TOKENS = (
    r"(?i:</?s>|<(?:unk|eps|sil|silence|noise|spoken_noise|laugh|laughter|cough|breath|sigh|inaudible"
    r"|crosstalk|hesitation|blank)>|\[(?:unk|sil|silence|noise|vocalized-noise|spn|blank_audio)\]"
    r"|%hesitation\b|\(%hesitation\))"
)
_TOKEN = lazy_regex(TOKENS)
_VOWEL = lazy_regex(r"[aeiouyà-ÿ]")
_INNER_STUTTER = lazy_regex(r"(?i)(\p{L}{1,3})-(?:\1-)*+(\1[\p{L}']*)")
_LETTER_COMPOUNDS = ("t-test", "b-boy", "d-day", "s-shape", "c-class", "c-corp", "t-top")
_LONGEST_FRAGMENT = 3  # A longer word before a hyphen is cut off only if it is then said again.
_QUANTITY = lazy_regex(
    r".*\d|.*(?:teen|ty)|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|zero"
    r"|hundred|thousand|half|few|several|per|square|cubic"
)
_JOINT = lazy_regex(r"(\.\.\.|…|—|--)")  # With no space around it, this makes one word of two.


@dataclass(frozen=True)
class _Language:
    """The words of one language that this step goes by.

    Attributes:
        sounds: Hesitations that are no words in this language.
        joins: What follows a hyphen that is meant, as in `pre- and post-war`.
        asides: Phrases that are fillers only where commas set them off.
    """

    sounds: frozenset[str]
    joins: frozenset[str]
    asides: tuple[tuple[str, ...], ...] = ()


LANGUAGES = {
    "en": _Language(
        word_set("um umm ummm uh uhh uhhh uhm uhmm er erm ah ahh eh ehm hm hmm hmmm mm mmm"),
        word_set("and or to as versus vs nor through but rather"),
        (("you", "know"), ("i", "mean"), ("like",)),
    ),
    "de": _Language(
        word_set("äh ähh ähm ähmm äähm aeh aehm öh öhm ehm hm hmm mmm"),
        word_set("und oder bis bzw beziehungsweise sowie als wie noch"),
    ),
    "fr": _Language(word_set("euh euhh heu euhm hum hem hm hmm mmm"), word_set("et ou à")),
    "es": _Language(word_set("eh ehh eeh ehm em emm hm hmm mmm"), word_set("y e o u a")),
    "nl": _Language(
        word_set("eh ehh ehm uh uhh uhm um euh euhm hm hmm mmm"), word_set("en of tot als")
    ),
}
_ANSWERS = word_set("huh oh hmm hm")  # With one of these, `uh` or `mm` is a word, as in `uh huh`.
_ARTICLES = word_set("the an")
_TITLES = word_set("mr mrs ms dr prof")
_NAMES = word_set("er um ah em")


def _is_name(words: Context) -> bool:
    """Tells whether a sound with a capital is a name, as in `Dr. Um` or `we met Ah Lee`."""
    if words.beyond(-1) in _TITLES:
        return True
    is_inside = bool(words[-1]) and words[-1] not in LANGUAGES["en"].sounds
    return is_inside and (words.mark(0) != "," or words.cased(-1).istitle())


def _is_sound(words: Context) -> bool:
    """Tells a hesitation from a word that is spelled like one: `the ER`, `5 mm` or `eh?`."""
    word, cased = words[0], words.cased(0)
    if cased.isupper() or (cased[0].isupper() and word in _NAMES and _is_name(words)):
        return False
    if word == "er":
        return words[-1] not in _ARTICLES or words.mark(0) == ","
    return not (word in ("mm", "ah") and _QUANTITY.fullmatch(words[-1])) and not (
        word == "eh" and words.mark(0) == "?"
    )


def _is_cut_off(words: Context, language: _Language) -> bool:
    word = words[0]
    if words.mark(0) != "-" or not word[-1].isalpha() or not word.replace("-", "").isalpha():
        return False
    if words.beyond(1) in language.joins:
        return False
    is_grade = word in ("a", "b", "c", "d", "o", "ab") and (
        words[-1] in LETTERED
        or words.beyond(1) == "blood"
        or (words[-1] and words.cased(0).isupper())
    )
    if is_grade:  # The hyphen is a minus.
        return False
    is_short = len(word) <= _LONGEST_FRAGMENT and not words.cased(0)[1:].isupper()
    return is_short or any(words.beyond(at).startswith(word[:4]) for at in (1, 2, 3))


def _without_false_start(word: str) -> Rewrite | None:
    """Mends `th-the` and `I-I-I`, and leaves `re-read`, `so-so` and `t-test`."""
    if not (found := _INNER_STUTTER.fullmatch(word)) or word.lower().startswith(_LETTER_COMPOUNDS):
        return None
    start, whole = found[1].lower(), found[2]
    if start == "i":
        return Rewrite(1, "I" + whole[1:]) if whole.partition("'")[0] in ("i", "I") else None
    return None if _VOWEL.search(start) else Rewrite(1, whole, takes_capital=True)


def _without_joined_sounds(word: str, language: _Language) -> Rewrite | None:
    """Mends `um...yes` and `think—um—we`."""
    parts = _JOINT.split(word)
    pairs = list(zip(parts[::2], [*parts[1::2], ""], strict=True))
    kept = [pair for pair in pairs if pair[0].isupper() or pair[0].lower() not in language.sounds]
    if len(kept) == len(pairs):
        return None
    text = "".join(part + joint for part, joint in kept).rstrip(".…—-")
    return Rewrite(1, text, is_aside=not text, takes_capital=True)


def _aside(words: Context, language: _Language) -> int:
    """Returns the length of a phrase such as `, you know,` that begins here, or 0."""
    if words.beyond(-1) and words.mark(-1) not in (",", ".", "?", "!"):
        return 0
    for phrase in language.asides:
        is_said = all(words[at] == word for at, word in enumerate(phrase))
        if is_said and words.mark(len(phrase) - 1) == ",":
            return len(phrase)
    return 0


def rule_for(code: str | None) -> Rule:
    """Returns the rule for a language. For one that isn't in `LANGUAGES`, it drops only tokens."""
    language = LANGUAGES.get(code or "")
    openers = language.sounds | {each[0] for each in language.asides} if language else frozenset()

    def rewrite(words: Context) -> Rewrite | Keep | None:
        if _TOKEN.fullmatch(word := words[0]):
            return Rewrite(1, is_aside=True)
        if language is None:
            return None
        if word in language.sounds:
            if word in ("uh", "mm") and code == "en" and words[1] in _ANSWERS:
                return Keep(2)
            return Rewrite(1, is_aside=True) if _is_sound(words) else None
        if size := _aside(words, language):
            return Rewrite(size, is_aside=True)
        if _is_cut_off(words, language):
            return Rewrite(1)
        cased = words.cased(0)
        return _without_false_start(cased) or _without_joined_sounds(cased, language)

    return Rule(lambda word: word in openers or not word.isalpha(), rewrite)
