"""Ranks passages by their words, with FTS5's BM25. A query is only ever words."""

import re
import sqlite3
from collections.abc import Callable
from itertools import pairwise

import regex

# Chinese, Japanese, Korean, Thai, Lao, Burmese and Khmer are indexed a character a word. The ranges
# are fixed, and not Unicode's properties, because they are a part of the file's format.
_UNDELIMITED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_CHARACTER = re.compile(f"[{_UNDELIMITED}]")
_TERM = regex.compile(
    rf"(?<run>[{_UNDELIMITED}]+)|(?<word>[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNDELIMITED}]]+)"
    r"(?:[._'’](?&word))*",
    regex.V1,
)
_POSSESSIVE = re.compile(r"['’]s$")
_FILLERS = frozenset(
    """a about an and any are as at be by can did do does for from had has have he how i in is it
    its me my of on or our she so that the their them there they this to was we were what when where
    which who why will with would you your""".split()  # noqa: SIM905
)
_MOST_TERMS = 32
# Ranking costs some microseconds for each passage that has a term, so a query's terms may be in
# this many in all. The rarest, which say the most, come first.
_BUDGET = 2000

Run = Callable[[str, list[object]], sqlite3.Cursor]


def searchable(text: str) -> str:
    return _CHARACTER.sub(r" \g<0> ", text)


def _terms(query: str) -> list[str]:
    """Each in quotes, inside which FTS5 has no syntax. None holds a quote itself."""
    terms: list[str] = []
    for found in _TERM.finditer(query.lower()):
        pairs = [f"{a} {b}" for a, b in pairwise(found["run"] or "")]
        terms += pairs or [_POSSESSIVE.sub("", found[0])]
    telling = [term for term in terms if term not in _FILLERS] or terms
    return [f'"{term}"' for term in dict.fromkeys(telling)][:_MOST_TERMS]


def _rarest(run: Run, terms: list[str]) -> tuple[list[str], list[str]]:
    """The terms that fit the budget, and the others that the index has."""
    query = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"
    counts = {term: run(query, [term, _BUDGET + 1]).fetchone()[0] for term in terms}
    rare, common, spent = list[str](), list[str](), 0
    for term in sorted(filter(counts.get, terms), key=counts.__getitem__):
        spent += counts[term]
        (rare if spent <= _BUDGET else common).append(term)
    return rare, common


def rank(run: Run, query: str, count: int, kind: str | None, *, alone: bool) -> dict[int, float]:
    """The best passages' ids and their scores, best first.

    Common words are left to the vectors. With none of those beside it, a ranking is `alone`, and
    falls back on all of the words if the rare ones find too little.
    """

    def best(terms: list[str]) -> dict[int, float]:
        only = " AND (SELECT kind FROM passages WHERE id = words.rowid) = ?" if kind else ""
        sql = f"SELECT rowid, -bm25(words) s FROM words WHERE words MATCH ?{only} ORDER BY s DESC"
        given: list[object] = [" OR ".join(terms), *([kind] if kind else []), count]
        return dict(run(f"{sql}, rowid LIMIT ?", given)) if terms else {}

    rare, common = _rarest(run, _terms(query))
    found = best(rare)
    return best(rare + common) if alone and common and len(found) < count else found
