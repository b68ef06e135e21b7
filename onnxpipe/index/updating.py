"""Brings sources into an index, in transactions that each leave it whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from onnxpipe.errors import InputError
from onnxpipe.index.passages import Passage
from onnxpipe.index.sources import Kind, Source, digest_of
from onnxpipe.index.spaces import Space
from onnxpipe.index.store import Known, Store
from onnxpipe.runtime.batches import Progress

# What is embedded between two commits, and so the most work that a kill can lose.
_GROUP: dict[Kind, int] = {"text": 256, "image": 8}
_MOST_WAITING = 256


@dataclass
class Changes:
    """The sources that a run touched, and the passages that it had to embed."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    embedded: int = 0
    skipped: list[str] = field(default_factory=list)


@dataclass
class _Waiting:
    """`inputs` has what the model takes for each passage, and `digests` names that."""

    name: str
    known: Known
    passages: list[Passage]
    digests: list[bytes]
    inputs: list[Any]
    size: int


class Update:
    """Vectors are committed as they are made, and a source's passages all at once after them.

    So a search sees a source's old passages or its new ones, and a run after a kill finds the
    vectors that were made before it. `total` is the size of all the sources that will be offered.
    """

    def __init__(
        self, store: Store, spaces: Mapping[Kind, Space], total: int, progress: Progress | None
    ) -> None:
        self._store, self._spaces, self._progress = store, spaces, progress
        self.known, self.changes = store.sources(), Changes()
        self._waiting: list[_Waiting] = []
        self._kind: Kind = "text"
        self._done, self._total = 0, total

    def advance(self, size: int) -> None:
        self._done += size
        if self._progress:
            self._progress(self._done, self._total)

    def keep(self, size: int) -> None:
        self.changes.unchanged += 1
        self.advance(size)

    def offer(self, source: Source, size: int) -> InputError | None:
        """Returns what is wrong with a source that can't be read. A model's errors are raised."""
        known, old = Known(source.stamp, source.digest), self.known.get(source.name)
        if old and old.digest == known.digest:
            if old.stamp != known.stamp:
                self._store.restamp(source.name, source.stamp)
            self.keep(size)
            return None
        if source.kind != self._kind:
            self.flush()
            self._kind = source.kind
        longest = self._spaces[source.kind].model(self._store)[1]["longest"]
        try:
            passages = source.passages(longest)
        except InputError as error:
            return error
        inputs: list[Any] = [p.text if source.kind == "text" else source.content for p in passages]
        digests = list(map(digest_of, inputs))
        self._waiting.append(_Waiting(source.name, known, passages, digests, inputs, size))
        waiting = sum(len(each.passages) for each in self._waiting)
        if waiting >= _GROUP[self._kind] or len(self._waiting) >= _MOST_WAITING:
            self.flush()
        return None

    def _missing(self) -> dict[bytes, Any]:
        pairs = (pair for w in self._waiting for pair in zip(w.digests, w.inputs, strict=True))
        return {d: given for d, given in pairs if self._store.vector_id(self._kind, d) is None}

    def _embed(self, missing: dict[bytes, Any], size: int) -> None:
        space, digests, start = self._spaces[self._kind], iter(missing), self._done
        embedder, count = space.model(self._store)[0], 0
        while group := list(islice(digests, _GROUP[self._kind])):
            inputs = [missing[digest] for digest in group]
            is_text = self._kind == "text"
            vectors = embedder(inputs, prompt="document") if is_text else embedder.images(inputs)
            with self._store.transaction(write=True):
                space.claim(self._store)
                self._store.add_vectors(self._kind, group, vectors)
            self.changes.embedded += len(group)
            count += len(group)
            self.advance(start + size * count // len(missing) - self._done)

    def flush(self) -> None:
        store, kind = self._store, self._kind
        end = self._done + sum(each.size for each in self._waiting)
        while self._waiting:
            self._embed(self._missing(), end - self._done)
            with store.transaction(write=True):
                if self._missing():  # Another writer has swept them away.
                    continue
                for each in self._waiting:
                    ids = (store.vector_id(kind, digest) or 0 for digest in each.digests)
                    store.replace(each.name, each.known, kind, zip(each.passages, ids, strict=True))
                    self.changes.updated += each.name in self.known
                    self.changes.added += each.name not in self.known
            self._waiting = []
        self.advance(end - self._done)

    def drop(self, names: list[str]) -> None:
        with self._store.transaction(write=True):
            for name in names:
                self._store.drop(name)
        self.changes.removed += len(names)

    def finish(self) -> Changes:
        self.flush()
        self._store.sweep()
        return self.changes
