"""Caches of self-attention's keys and values, in the three forms that decoder graphs take.

Each tensor has the shape [rows, heads, positions, head size].
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from onnxpipe.arrays import Ints
from onnxpipe.decoding.cache import Cache, move_rows, on_host, present_name, stack_padded
from onnxpipe.runtime.batches import bucket
from onnxpipe.runtime.gathers import take
from onnxpipe.runtime.sessions import Binding, Session, Tensor

_POSITIONS = 2  # The axis.
_LEAST_CAPACITY = 32


class KVCache(Cache):
    """The cache of a published export, which returns longer keys and values at each step.

    Attributes:
        lengths: How many tokens each row has.
        length: The most that any row has.
    """

    def __init__(self, tensors: Mapping[str, Tensor], lengths: Ints) -> None:
        self.tensors, self.lengths, self.length = dict(tensors), lengths, int(lengths.max())
        self._inputs = {present_name(name): name for name in tensors}

    @property
    def outputs(self) -> Sequence[str]:
        return list(self._inputs)

    def reserve(self, needed: int) -> int:
        """Makes room for `needed` positions, and returns the width of the attention mask."""
        return needed

    def bind(self, session: Session) -> Session | Binding:
        """Returns what the next step must run on, for this cache to be updated."""
        return session

    def append(self, outputs: Mapping[str, Tensor], count: int) -> None:
        self.tensors |= {self._inputs[name]: outputs[name] for name in self.outputs}
        self.lengths, self.length = self.lengths + count, self.length + count

    def trim(self, length: int) -> Self:
        length = min(length, self.length)
        views = {name: array[:, :, :length] for name, array in on_host(self.tensors).items()}
        return type(self)(views, np.minimum(self.lengths, length))

    def select(self, rows: Ints) -> None:
        self._select_tensors(rows)
        self.lengths = self.lengths[rows]
        self.length = int(self.lengths.max())  # The longest row may have left.

    def _select_tensors(self, rows: Ints) -> None:
        self.tensors = take(self.tensors, rows)

    def join(self, others: Sequence[Self]) -> Self:
        return self._joined([self, *others], max(cache.length for cache in (self, *others)))

    def extend(self, others: Sequence[Self]) -> None:
        self._extend_tensors(others)
        self.lengths = np.concatenate([cache.lengths for cache in (self, *others)])
        self.length = int(self.lengths.max())

    def _extend_tensors(self, others: Sequence[Self]) -> None:
        self.tensors = self.join(others).tensors

    def _joined(self, caches: Sequence[Self], positions: int) -> Self:
        tensors = {
            name: stack_padded([cache.tensors[name] for cache in caches], _POSITIONS, positions)
            for name in self.tensors
        }
        return type(self)(tensors, np.concatenate([cache.lengths for cache in caches]))


class SlottedKVCache(KVCache):
    """The cache of a graph built for a GPU, which writes new keys and values into spare slots.

    So its tensors are never empty and seldom change shape, which DirectML needs.
    """

    def reserve(self, needed: int) -> int:
        held, wanted = next(iter(self.tensors.values())).shape[_POSITIONS], bucket(needed)
        if not held:
            self.tensors = {
                name: stack_padded([empty], _POSITIONS, wanted)
                for name, empty in self.tensors.items()
            }
        elif held != wanted:  # A spare slot may hold any finite number.
            self.tensors = take(self.tensors, np.minimum(np.arange(wanted), held - 1), _POSITIONS)
        return wanted


def _with_room(needed: int) -> int:
    return max(_LEAST_CAPACITY, needed + needed // 2)


class InPlaceKVCache(KVCache):
    """The cache of a graph built for the CPU, which appends to our buffers where they lie.

    So a step copies no cache, and beam search copies only the rows that change places. The tensors
    are the buffers' first rows, and a newcomer is written into the spare ones after them.
    """

    def __init__(self, tensors: Mapping[str, Tensor], lengths: Ints, capacity: int = 0) -> None:
        """Takes buffers with room for `capacity` positions. With 0, they are copied before use."""
        super().__init__(tensors, lengths)
        self._capacity, self._buffers = capacity, on_host(tensors)
        self._binding: Binding | None = None

    @property
    def outputs(self) -> Sequence[str]:
        return ()

    @property
    def _places(self) -> int:
        """Is the number of rows that the buffers have room for."""
        return len(next(iter(self._buffers.values())))

    def reserve(self, needed: int) -> int:
        if needed > self._capacity:
            # The places of rows that have just left are kept, since newcomers may take them.
            rows = len(self.lengths)
            self._reallocate(np.arange(rows), _with_room(needed), min(self._places, 2 * rows))
        return needed

    def bind(self, session: Session) -> Binding:
        if self._binding is None:
            buffers = on_host(self.tensors).items()
            self._binding = session.bind({name: (present_name(name), b) for name, b in buffers})
        return self._binding

    def _select_tensors(self, rows: Ints) -> None:
        if len(rows) > len(self.lengths) or not self._capacity:
            self._reallocate(rows, self._capacity or _with_room(self.lengths[rows].max() + 1))
            return
        moved = self.lengths[rows[rows != np.arange(len(rows))]].max(initial=0)
        move_rows((buffer[:, :, :moved] for buffer in self._buffers.values()), rows)
        if len(rows) < len(self.lengths):
            self._use_rows(len(rows))

    def _use_rows(self, count: int) -> None:
        self.tensors = {name: buffer[:count] for name, buffer in self._buffers.items()}
        self._binding = None

    def _extend_tensors(self, others: Sequence[Self]) -> None:
        row, places = len(self.lengths), self._places
        count = row + sum(len(other.lengths) for other in others)
        needed = max(cache.length for cache in (self, *others)) + 1
        if count > places or needed > self._capacity:
            # The places double, so a batch that fills up row by row is seldom copied.
            places = 1 << (count - 1).bit_length() if count > places else min(places, 2 * count)
            self._reallocate(np.arange(row), _with_room(needed), places)
        for other in others:
            own, filled = slice(row, row := row + len(other.lengths)), slice(other.length)
            for name, buffer in self._buffers.items():
                buffer[own, :, filled] = np.asarray(other.tensors[name])[:, :, filled]
        self._use_rows(count)

    def join(self, others: Sequence[Self]) -> Self:
        capacity = _with_room(max(cache.length for cache in (self, *others)) + 1)
        joined = self._joined([cache.trim(cache.length) for cache in (self, *others)], capacity)
        return type(self)(joined.tensors, joined.lengths, capacity)

    def _reallocate(self, rows: Ints, capacity: int, most_rows: int = 0) -> None:
        """Copies the filled part of these rows into new buffers, one tensor at a time."""
        self._binding, lengths = None, self.lengths[rows].tolist()
        for name in self.tensors:
            old = self._buffers[name]
            new = np.zeros(
                (most_rows or len(rows), old.shape[1], capacity, old.shape[3]), old.dtype
            )
            for place, (row, length) in enumerate(zip(rows.tolist(), lengths, strict=True)):
                new[place, :, :length] = old[row, :, :length]
            self._buffers[name], self.tensors[name] = new, new[: len(rows)]
        self._capacity = capacity
