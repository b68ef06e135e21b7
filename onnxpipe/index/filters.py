"""Works out which passages a search's filters let through.

What a user gives is only ever a parameter of the SQL, and never a part of it.
"""

import fnmatch
import os
import re
import threading
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from onnxpipe.arrays import Array, Ints
from onnxpipe.errors import InputError
from onnxpipe.index import metadata
from onnxpipe.index.database import Database
from onnxpipe.index.rows import Rows, runs_of
from onnxpipe.index.schema import TURN_BITS
from onnxpipe.index.speakers import fold
from onnxpipe.pipelines.base import as_list
from onnxpipe.tokenizers.common import check_text

_MOST_REMEMBERED, _MOST_VALUES, _MOST_KEYS = 16, 10_000, 100
_PERCENT_BITS, _SOURCE_BITS = 7, 30  # Two numbers are read as one, with these in the low bits.


class Filter(NamedTuple):
    """A search's filters, checked and spelled as the index compares them. None is no filter."""

    sources: tuple[str, ...] | None
    speaker: str | None
    where: tuple[tuple[str, tuple[str, ...]], ...]

    @classmethod
    def of(cls, sources: Any, speaker: Any, where: Any) -> "Filter | None":
        """Makes one of the arguments of `Index.search`, or returns None if they filter nothing."""
        if sources is not None:
            given: list[Any] = (
                [sources] if isinstance(sources, str | os.PathLike) else as_list(sources)
            )
            sources = tuple(check_text(str(s) if isinstance(s, Path) else s) for s in given)
        if speaker is not None:
            speaker = fold(check_text(speaker))
        asked = {} if where is None else metadata.checked(where)
        pairs = tuple((key, tuple(metadata.spellings(asked[key]))) for key in sorted(asked))
        if len(pairs) > _MOST_KEYS or sum(len(values) for _, values in pairs) > _MOST_VALUES:
            raise InputError(
                f"`where` takes up to {_MOST_KEYS} keys and {_MOST_VALUES:,} values. Give fewer."
            )
        found = cls(sources, speaker, pairs)
        return None if found == (None, None, ()) else found


class Selection(NamedTuple):
    """The passages that a filter lets through.

    Attributes:
        ids: Their ids, in ascending order.
        runs: The first and last of each run of consecutive `ids`.
        places: A byte for each id up to their last, which is 0 for any other passage. For one of
            them it is 1 more than the place of the speaker's turn, or 1 with no speaker.
        percents: With a speaker, how much of each of them that speaker says.
        rows: Their rows in the matrix of each kind of passage, once a search has needed those.
    """

    ids: Ints
    runs: Ints
    places: Array
    percents: Array | None
    rows: dict[str, Rows]


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace(os.sep, "/").lower()


def _source_matcher(globs: tuple[str, ...], folder: Path) -> Callable[[str, bool], bool]:
    """Returns a test of a source's stored name, given whether it is a file's under `folder`.

    A glob without a slash is for a file's own name, and one with a slash for the end of its path.
    """
    by_name, by_path, literals = ["(?!)"], ["(?!)"], set()
    for given in globs:
        glob = _plain(given)
        absolute = _plain(os.path.realpath(os.path.expanduser(given.replace("\0", ""))))  # noqa: PTH111
        literals |= {glob.rstrip("/"), absolute} if glob else set()
        if "/" not in glob:
            by_name.append(fnmatch.translate(glob))
            continue
        rooted = absolute if glob.startswith(("./", "../", "~/", "/")) else f"*/{glob}"
        for each in (glob, rooted):
            by_path += map(fnmatch.translate, (each, each.replace("**/", "")))
    name_fits, path_fits = (re.compile("|".join(own)).match for own in (by_name, by_path))
    root, under = _plain(str(folder)).rstrip("/"), tuple(f"{each}/" for each in literals)

    def matches(stored: str, is_file: bool) -> bool:
        name = _plain(stored)
        path = f"{root}/{name}" if is_file and not os.path.isabs(stored) else name  # noqa: PTH117
        last = name.rpartition("/")[2]
        if name_fits(last if is_file else name) or path_fits(path):
            return True
        is_named = not literals.isdisjoint((name, path, last))
        return is_named or name.startswith(under) or path.startswith(under)

    return matches


def _numbers(database: Database, value: str, rest: str, given: list[str]) -> Ints:
    """Returns a column of integers in order. As one text, they are read several times faster."""
    (joined,) = database.execute(f"SELECT group_concat({value}) FROM {rest}", given).fetchone()
    return np.sort(np.fromstring(joined or "", np.int64, sep=","), kind="stable")


def _wanted_sources(database: Database, only: Filter, folder: Path) -> Ints:
    """Returns the ids of the sources that pass the filter."""
    conditions, given = [], []
    for key, values in only.where:
        having = f"key = ? AND value IN ({','.join('?' * len(values))})"
        conditions.append(f"id IN (SELECT source FROM metadata WHERE {having})")
        given += [key, *values]
    if only.sources is not None:
        database.create_function("is_wanted", 2, _source_matcher(only.sources, folder))
        conditions.append("is_wanted(name, stamp IS NOT NULL)")
    return _numbers(database, "id", f"sources WHERE {' AND '.join(conditions)}", given)


class Selector:
    """Selects the passages of the index in `folder`, and remembers the last few selections."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._known: dict[tuple[Any, ...], Selection | None] = {}
        self._owners: tuple[Any, Ints, Ints] | None = None

    def select(self, database: Database, only: Filter) -> Selection | None:
        """Returns what a filter lets through, or None for everything. Needs a transaction."""
        states = database.setting("generation"), database.setting("metadata generation")
        # A relative path depends on the working folder.
        key = (only, *states, only.sources and os.path.realpath(os.curdir))
        with self._lock:
            found = self._known.pop(key) if key in self._known else self._select(database, only)
            self._known[key] = found
            if len(self._known) > _MOST_REMEMBERED:
                del self._known[next(iter(self._known))]
        return found

    def _of_sources(self, database: Database, only: Filter) -> Ints:
        """Returns the ids of the passages whose sources pass the filter."""
        generation = database.setting("generation")
        if self._owners is None or self._owners[0] != generation:
            numbers = _numbers(database, f"id << {_SOURCE_BITS} | source", "passages", [])
            self._owners = generation, *np.divmod(numbers, 1 << _SOURCE_BITS)
        _, ids, sources = self._owners
        return ids[np.isin(sources, _wanted_sources(database, only, self._folder))]

    def _select(self, database: Database, only: Filter) -> Selection | None:
        if only.speaker is None:
            ids, places, percents = self._of_sources(database, only), np.ones(1, np.int64), None
            if self._owners and len(ids) == len(self._owners[1]):
                return None
        else:
            both = f"id << {_PERCENT_BITS} | percent"
            numbers = _numbers(database, both, "turns WHERE folded = ?", [only.speaker])
            if only.sources is not None or only.where:
                passages = numbers >> _PERCENT_BITS + TURN_BITS
                numbers = numbers[np.isin(passages, self._of_sources(database, only))]
            turns, percents = np.divmod(numbers, 1 << _PERCENT_BITS)
            ids, places = np.divmod(turns, 1 << TURN_BITS)
            places += 1
        table = np.zeros(ids[-1] + 1 if len(ids) else 0, np.uint8)
        table[ids] = places
        return Selection(ids, runs_of(ids), table, percents, {})
