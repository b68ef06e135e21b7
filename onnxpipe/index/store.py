"""The index's SQLite file. `docs/search.md` describes its format."""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from onnxpipe.arrays import Floats, Ints
from onnxpipe.errors import InputError, MissingFileError, OnnxpipeError, StorageError, first_line
from onnxpipe.index.keywords import searchable
from onnxpipe.index.passages import Passage

APPLICATION_ID = int.from_bytes(b"OxPi")
# An index of every earlier version has to open in every later one.
FORMAT_VERSION = 1
_SCHEMA = f"""
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE sources (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, stamp TEXT, digest BLOB NOT NULL
);
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, digest BLOB NOT NULL, data BLOB NOT NULL,
    UNIQUE (kind, digest)
);
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, source INTEGER NOT NULL, vector INTEGER NOT NULL, kind TEXT NOT NULL,
    text TEXT NOT NULL, line INTEGER, start REAL, end REAL, track TEXT
);
CREATE INDEX passages_by_source ON passages (source);
CREATE INDEX passages_by_vector ON passages (vector);
CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'porter unicode61 remove_diacritics 2');
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION}
"""
_PATIENCE = 60.0  # Seconds to wait for another writer.
_parsed = lru_cache(maxsize=16)(json.loads)  # A model's record is read at every query.
_ROWS_AT_ONCE = 4096
_PASSAGES = """
SELECT s.name, s.stamp IS NOT NULL, p.kind, p.text, p.line, p.start, p.end, p.track, v.data
FROM passages p JOIN sources s ON s.id = p.source JOIN vectors v ON v.id = p.vector
"""


class Known(NamedTuple):
    """What the index has of a source. `stamp` is None for one that is no file."""

    stamp: str | None
    digest: bytes


class Row(NamedTuple):
    name: str
    is_file: bool
    kind: str
    passage: Passage
    vector: Floats

    @classmethod
    def of(cls, fields: Sequence[Any]) -> "Row":
        name, is_file, kind, *passage, data = fields
        return cls(name, bool(is_file), kind, Passage(*passage), np.frombuffer(data, "<f4"))


class Store:
    """One connection. Outside `transaction`, each read sees the latest commit."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.run = connection.execute
        self._many = connection.executemany

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")
        yield  # After an error the connection is closed, which rolls back.
        self.run("COMMIT")

    def setting(self, key: str) -> Any:
        row = self.run("SELECT value FROM settings WHERE key = ?", [key]).fetchone()
        return row and _parsed(row[0])

    def set(self, key: str, value: Any) -> None:
        self.run("REPLACE INTO settings VALUES (?, ?)", [key, json.dumps(value)])

    def sources(self) -> dict[str, Known]:
        rows = self.run("SELECT name, stamp, digest FROM sources")
        return {name: Known(*rest) for name, *rest in rows}

    def restamp(self, name: str, stamp: str | None) -> None:
        self.run("UPDATE sources SET stamp = ? WHERE name = ?", [stamp, name])

    def vector_id(self, kind: str, digest: bytes) -> int | None:
        row = self.run("SELECT id FROM vectors WHERE kind = ? AND digest = ?", [kind, digest])
        return next((found for (found,) in row.fetchall()), None)

    def add_vectors(self, kind: str, digests: Iterable[bytes], vectors: Floats) -> None:
        rows = ((kind, d, v.astype("<f4").tobytes()) for d, v in zip(digests, vectors, strict=True))
        self._many("INSERT OR IGNORE INTO vectors (kind, digest, data) VALUES (?, ?, ?)", rows)

    def drop(self, name: str) -> None:
        """Its vectors stay until `sweep`, since a moved or edited file has use for them."""
        own = "source = (SELECT id FROM sources WHERE name = ?)"
        self.run(f"DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE {own})", [name])
        self.run(f"DELETE FROM passages WHERE {own}", [name])
        self.run("DELETE FROM sources WHERE name = ?", [name])
        self.set("generation", secrets.token_hex(8))

    def replace(
        self, name: str, known: Known, kind: str, passages: Iterable[tuple[Passage, int]]
    ) -> None:
        """Each passage comes with its vector's id."""
        self.drop(name)
        source = self.run("INSERT INTO sources VALUES (NULL, ?, ?, ?)", [name, *known]).lastrowid
        for p, vector in passages:
            fields = [source, vector, kind, p.text, p.line, p.start, p.end, p.track]
            row = self.run("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", fields)
            self.run(
                "INSERT INTO words (rowid, text) VALUES (?, ?)", [row.lastrowid, searchable(p.text)]
            )

    def sweep(self) -> None:
        self.run("DELETE FROM vectors WHERE id NOT IN (SELECT vector FROM passages)")

    def count(self, kind: str | None = None) -> int:
        query = "SELECT count(*) FROM passages WHERE kind = coalesce(?, kind)"
        return int(self.run(query, [kind]).fetchone()[0])

    def matrix(self, kind: str, width: int) -> tuple[Ints, Floats]:
        """The ids of a kind's passages, and their vectors."""
        size, done = self.count(kind), 0
        ids, vectors = np.empty(size, np.int64), np.empty((size, width), np.float32)
        query = "SELECT p.id, v.data FROM passages p CROSS JOIN vectors v ON v.id = p.vector"
        cursor = self.run(f"{query} WHERE p.kind = ? ORDER BY p.id", [kind])
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            own, data = zip(*rows, strict=True)
            ids[done : done + len(rows)] = own
            vectors[done : done + len(rows)] = np.frombuffer(b"".join(data), "<f4").reshape(
                -1, width
            )
            done += len(rows)
        return ids[:done], vectors[:done]

    def row(self, passage: int) -> Row:
        return Row.of(self.run(f"{_PASSAGES} WHERE p.id = ?", [passage]).fetchone())

    def rows(self) -> Iterator[Row]:
        return map(Row.of, self.run(f"{_PASSAGES} ORDER BY p.id"))


def _create(store: Store) -> None:
    # A large page holds ten vectors with little waste. With a log, readers wait for no writer.
    store.run("PRAGMA page_size = 16384")
    store.run("PRAGMA journal_mode = WAL")
    with store.transaction(write=True):
        if not store.run("PRAGMA application_id").fetchone()[0]:  # Else another process was first.
            for statement in _SCHEMA.split(";"):
                store.run(statement)


def _is_new(store: Store, path: Path) -> bool:
    """Refuses a file that is not an index, or not of a format that this version knows."""
    application, version, tables = store.run(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or tables):
        raise InputError(f"{path} is a database, but no onnxpipe index. Name another file.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this version reads up to {FORMAT_VERSION}. "
            "Upgrade onnxpipe."
        )
    return not application


def _connect(path: Path, create: bool) -> sqlite3.Connection:
    if not create and not path.is_file():
        raise MissingFileError(f"There is no index {path}. Make it with `onnxpipe index`.")
    # Reading beside a log takes a writable folder. Where there is no log, nobody is writing.
    frozen = not (create or os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists())
    options = "immutable=1" if frozen else "mode=rwc" if create else "mode=rw"
    return sqlite3.connect(f"{path.as_uri()}?{options}", _PATIENCE, isolation_level=None, uri=True)


def _failure(path: Path, error: sqlite3.Error) -> OnnxpipeError:
    name = getattr(error, "sqlite_errorname", "")
    if name == "SQLITE_NOTADB":
        return InputError(
            f"{path} isn't an index. Name the index first, and a new file to make one."
        )
    if name.startswith("SQLITE_CORRUPT"):
        return StorageError(f"{path} is damaged. Delete it, and index its files again.")
    if name.startswith("SQLITE_BUSY"):
        return StorageError(f"Another program keeps {path} locked. Try again when it is done.")
    return StorageError(
        f"Could not use {path}: {first_line(error)}. Check that its folder exists, can be written "
        "to and has room, and that Python's SQLite has FTS5."
    )


@contextmanager
def opened(path: Path, *, create: bool = False) -> Iterator[Store]:
    """The file at an absolute `path`. One whose making was cut short reads as an empty index."""
    try:
        with closing(_connect(path, create)) as connection:
            store = Store(connection)
            new = _is_new(store, path)
            store.run("PRAGMA synchronous = NORMAL")
            if new and not create:
                with closing(sqlite3.connect(":memory:", isolation_level=None)) as empty:
                    _create(Store(empty))
                    yield Store(empty)
                return
            if new:
                _create(store)
            yield store
    except sqlite3.Error as error:
        raise _failure(path, error) from error
