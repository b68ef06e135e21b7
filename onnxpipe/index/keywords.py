"""Ranks passages by their words, with FTS5's BM25. Nothing in a query is read as an operator."""

import math
import re
import unicodedata
from collections import defaultdict
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import regex

from onnxpipe.arrays import Array, Ints
from onnxpipe.index.schema import TURN_BITS

if TYPE_CHECKING:
    from onnxpipe.index.database import Database
    from onnxpipe.index.filters import Selection

# In Chinese, Japanese, Korean, Thai, Lao, Burmese and Khmer, each character is indexed as a word.
# The ranges are part of the file's format, so they are fixed and not taken from Unicode's tables.
_UNDELIMITED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_CHARACTER = re.compile(f"[{_UNDELIMITED}]")
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNDELIMITED}]]"
# FTS5 drops these symbols, as in `.NET`, `C++17` and `C#`. Between two words they only join them.
_PREFIX = rf"(?<!{_LETTER}|\.)[.#@$](?=\p{{L}})"
_SUFFIX = rf"\+\+(?![\p{{L}}&&{_LETTER}])|[+#♯](?!{_LETTER})"
_TERM = regex.compile(
    rf"(?<run>[{_UNDELIMITED}]+)|(?<prefix>{_PREFIX}(?={_LETTER}))?"
    rf"(?<word>{_LETTER}+(?:[._'’]{_LETTER}+)*)(?<suffix>{_SUFFIX})?",
    regex.V1,
)
_ALSO_WITH_SYMBOLS = ("c", "f")  # Asked for alone, these don't find `C++`, `C#` or `F#`.
_POSSESSIVE = re.compile(r"['’]s$")
_STOP_WORDS = frozenset(
    """a about an and any are as at be by can did do does for from had has have he how i in is it
    its me my of on or our she so that the their them there they this to was we were what when where
    which who why will with would you your""".split()  # noqa: SIM905
)
_MOST_TERMS = 32
# Ranking costs some microseconds for each passage that has a term, so the terms that are ranked may
# match this many passages in all. The rarest terms, which say the most, are taken first.
_BUDGET = 1000
_MOST_RUNS = 8  # SQLite tests so many ranges of ids faster than it can call a function of ours.
_LEAST_WEIGHT = 1e-6  # What FTS5 gives a term that half of the passages have.


def searchable(text: str) -> str:
    """Returns a text as FTS5 indexes it: in NFC, and with undelimited characters spaced apart."""
    return _CHARACTER.sub(r" \g<0> ", unicodedata.normalize("NFC", text))


class _Term(NamedTuple):
    """A word of a query in lower case, and the symbols that are part of it."""

    word: str
    prefix: str = ""
    suffix: str = ""

    @property
    def quoted(self) -> str:
        """The word for FTS5, which has no syntax inside quotes. No word holds a quote itself."""
        return f'"{self.word}"'

    @property
    def pattern(self) -> "regex.Pattern[str]":
        """Finds the word with these symbols. `.NET` is in `ASP.NET`, and not in `example.net`."""
        word, before = regex.escape(self.word), rf"(?<!{_LETTER})"
        if self.prefix == ".":
            before = rf"(?:{before}|(?=\.{regex.escape(self.word.upper())}))"
        suffix = "[#♯]" if self.suffix == "#" else regex.escape(self.suffix)
        after = (
            f"(?={_SUFFIX}){suffix}(?!\\+)" if suffix else rf"(?![\p{{L}}&&{_LETTER}]|{_SUFFIX})"
        )
        return regex.compile(f"{before}{regex.escape(self.prefix)}(?i:{word}){after}", regex.V1)


def _terms(query: str) -> list[_Term]:
    """Splits a query into words, and pairs of characters in undelimited scripts.

    Stop words are dropped unless there is nothing else.
    """
    terms: list[_Term] = []
    for found in _TERM.finditer(unicodedata.normalize("NFC", query.lower())):
        pairs = [_Term(f"{a} {b}") for a, b in pairwise(found["run"] or "")]
        symbols = found["prefix"] or "", (found["suffix"] or "").replace("♯", "#")
        terms += pairs or [_Term(_POSSESSIVE.sub("", found["word"] or found[0]), *symbols)]
    content_terms = [term for term in terms if "".join(term) not in _STOP_WORDS] or terms
    return list(dict.fromkeys(content_terms))[:_MOST_TERMS]


def _weight(matches: int, rows: int) -> float:
    """Returns the inverse document frequency of a term, as FTS5 works it out."""
    return max(math.log((max(rows - matches, 0) + 0.5) / (matches + 0.5)), _LEAST_WEIGHT)


class KeywordQuery:
    """A query's terms, split into the rarest, which fit the ranking budget, and the common ones.

    A word with symbols is looked up without them, and its matches are then checked against their
    text. So it is found in an index of any format.

    Args:
        database: The open index.
        query: The user's words.
        kind: Limits `scores` to passages of this kind.
        selection: Limits the matches to these passages, and to its speaker's words in them.
    """

    def __init__(
        self,
        database: "Database",
        query: str,
        kind: str | None,
        selection: "Selection | None" = None,
    ) -> None:
        self._database, self._execute, self._kind = database, database.execute, kind
        by_turn = selection is not None and selection.percents is not None
        self._table, shift = ("turn_words", TURN_BITS) if by_turn else ("words", 0)
        self._passage, self._only = f"({self._table}.rowid >> {shift})", "1"
        if selection is not None:
            first, last = int(selection.ids[0]) << shift, (int(selection.ids[-1]) + 1 << shift) - 1
            self._only = f"rowid BETWEEN {first} AND {last}"
            if by_turn or len(selection.runs) > _MOST_RUNS:
                database.create_function("place", 1, selection.places.tobytes().__getitem__)
                self._only += f" AND place({self._passage}) = 1 + (rowid & {(1 << shift) - 1})"
            else:
                for before, after in pairwise(selection.runs.tolist()):
                    self._only += f" AND rowid NOT BETWEEN {before[1] + 1} AND {after[0] - 1}"
        # The scores that the words with symbols give, and how many rows have each of those words.
        self._symbol_scores: defaultdict[int, float] = defaultdict(float)
        self._symbol_counts: list[int] = []
        plain = [term.quoted for term in _terms(query) if not self._add_with_symbols(term)]
        counts = {term: self._count(term, _BUDGET + 1) for term in plain}
        self._rare: dict[str, int] = {}
        self._common: dict[str, int] = {}
        for term in sorted(counts, key=counts.__getitem__):
            if sum(self._rare.values()) + counts[term] <= _BUDGET:
                self._rare[term] = counts[term]
            else:
                self._common[term] = counts[term]

    def _count(self, expression: str, most: int = -1) -> int:
        matches = f"SELECT 1 FROM {self._table}(?) LIMIT ?"
        (count,) = self._execute(f"SELECT count(*) FROM ({matches})", [expression, most]).fetchone()
        return int(count)

    def _add_with_symbols(self, term: _Term) -> bool:
        """Scores a term whose symbols matter, and tells whether it was one.

        A word of several letters is taken without its symbols if no passage has it with them.
        """
        if not (term.prefix or term.suffix or term.word in _ALSO_WITH_SYMBOLS):
            return False
        search, table = term.pattern.search, self._table
        self._database.create_function("has_term", 1, lambda text: bool(search(text)))
        is_wanted = f"CASE WHEN {self._only} THEN 1 END"  # This stops at the first false part.
        sql = f"SELECT {self._passage}, -bm25({table}), {is_wanted} FROM {table}(?)"
        rows = self._execute(f"{sql} WHERE has_term(text)", [term.quoted]).fetchall()
        if not rows and len(term.word) > 1:
            return False
        (size,) = self._execute(f"SELECT count(*) FROM {table}_docsize").fetchone()
        scale = _weight(len(rows), size) / _weight(self._count(term.quoted), size)
        for row, score, wanted in rows:
            if wanted:
                self._symbol_scores[row] += scale * score
        self._symbol_counts.append(len(rows))
        return True

    def _matches(self, expression: str, count: int = -1) -> dict[int, float]:
        """Returns the ids and BM25 of the matches of an FTS5 expression or of a word with symbols.

        With a `count`, all but the best so many may be left out.
        """
        table, kind = self._table, self._kind
        sql = f"SELECT {self._passage}, -bm25({table}) s FROM {table}(?) WHERE {self._only}"
        of_kind = "(SELECT kind FROM passages WHERE id = {}) = ?"
        sql += f" AND {of_kind.format(self._passage)}" if kind else ""
        if count > 0 and not self._symbol_scores:
            sql += f" ORDER BY s DESC, rowid LIMIT {count}"
        given = [expression, kind] if kind else [expression]
        found: dict[int, float] = dict(self._execute(sql, given)) if expression else {}
        for row, score in self._symbol_scores.items():
            if (
                not kind
                or self._execute(f"SELECT {of_kind.format('?')}", [row, kind]).fetchone()[0]
            ):
                found[row] = found.get(row, 0) + score
        return found

    def scores(self, count: int) -> dict[int, float]:
        """Returns the best passages' ids and BM25, by the cheapest search that finds enough."""
        found = self._matches(" OR ".join(self._rare), count)
        for operator in (" AND ", " OR ") if self._common else ():
            if len(found) < count:
                terms = [*self._rare, f"({operator.join(self._common)})"]
                found = self._matches(" OR ".join(terms), count)
        return found

    def coverage(self, passages: int) -> tuple[Ints, Array]:
        """Returns the ids of the passages that have a rare term, and how well each matches.

        That is from 0 to 1: its BM25 as a share of that of a passage with every rare term.
        `passages` is how many passages there are in all.
        """
        counts = [*self._rare.values(), *self._symbol_counts]
        full_score = sum(_weight(count, passages) for count in counts)
        rows = self._matches(" OR ".join(self._rare)).items()
        found = np.fromiter(rows, [("id", np.int64), ("score", np.float64)])
        return found["id"], np.minimum(1, found["score"] / (full_score or 1))

    def rare_share(self, passages: int) -> float:
        """Returns the share of the query's weight that `coverage` takes into account."""
        counts = [*self._rare.values(), *self._symbol_counts]
        rare, common = (
            sum(_weight(n, passages) for n in own) for own in (counts, self._common.values())
        )
        return rare / (rare + common) if rare else 0.0
