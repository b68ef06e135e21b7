"""Scores how much a reader minds a break between two words."""

from onnxpipe.formats.scripts import word_set
from onnxpipe.lazy import lazy_regex

SENTENCE, CLAUSE, _CONJUNCTION, _PREPOSITION, _ANYWHERE = 0.0, 2.0, 4.5, 6.0, 9.0
_SPLITS_A_PHRASE, _SPLITS_A_NAME = 7.0, 5.0

_ENDS_SENTENCE = lazy_regex(r"(?:\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"']*|[\]♪])$")
_ENDS_CLAUSE = lazy_regex(r"[\p{Terminal_Punctuation}\p{Pe}—–…][\p{Pe}\p{Pf}\"']*$")


_TITLES = word_set("mr mrs ms dr prof st")
_CONJUNCTIONS = word_set(
    "and but or so because although though while when where which who that if unless until whether"
    " what how why since"
)
_PREPOSITIONS = word_set(
    "in on at for with from by to into about during after before through over under between across"
    " without within as than including despite against versus compared due"
)
_VERBS = word_set("is are was were will would has have had can could should may might")
# These belong with the word after them.
_NEEDS_NEXT_WORD = _CONJUNCTIONS | _PREPOSITIONS | _TITLES
_NEEDS_NEXT_WORD |= word_set(
    "a an the of my your our their its his these those this some any each every no not very more"
    " most i we you he she they i'm we're we've they're you're i'd we'll be been"
)
_NUMBERS = word_set(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
    " sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
    " hundred thousand million billion point percent dollars cents dot"
)


def needs_next_word(word: str) -> bool:
    """Tells whether an English word needs another after it, as `the` and `Mr.` do."""
    return word in _NEEDS_NEXT_WORD or word.lower().rstrip(".") in _TITLES


def ends_sentence(text: str) -> bool:
    """Tells whether `text` ends with a sentence's final mark, a `]` or a `♪`."""
    return bool(_ENDS_SENTENCE.search(text[-10:]))


def _numeric(word: str) -> bool:
    return word in _NUMBERS or word[-1:].isdigit()


def break_cost(before: str, after: str, pause: float) -> float:
    """Returns the cost of a break between two words that are `pause` seconds apart.

    It is lowest after a sentence, and highest inside a phrase or a name. Marks and pauses count in
    any language, but the lists of words are English.
    """
    left, right = before.lower(), after.lower().rstrip(",.?!")
    if left.rstrip(".") in _TITLES:
        return _ANYWHERE + _SPLITS_A_PHRASE
    if _ENDS_SENTENCE.search(before):
        return SENTENCE
    if _ENDS_CLAUSE.search(before):
        return CLAUSE - min(1.0, 2 * pause)
    if right in _CONJUNCTIONS and not _numeric(left):
        cost = _CONJUNCTION
    else:
        cost = _PREPOSITION if right in _PREPOSITIONS or right in _VERBS else _ANYWHERE
    cost += _SPLITS_A_PHRASE if left in _NEEDS_NEXT_WORD else 2.0 if left in _VERBS else 0.0
    if (before[0].isupper() and after[0].isupper()) or (_numeric(left) and _numeric(right)):
        cost += _SPLITS_A_NAME
    return cost - min(2.0, 4 * pause)
