"""Multiplies a query's vector with only those rows of the matrix that a filter lets through."""

import numpy as np

from onnxpipe.arrays import Floats, Ints

# Copying a row out of the matrix, and starting a product, cost as much as so many rows' products.
_COST_OF_A_COPY, _COST_OF_A_START = 4, 30
_ROWS_AT_ONCE = 128  # A copy of so many stays in the processor's cache.


def runs_of(numbers: Ints) -> Ints:
    """Returns the first and last of each run of consecutive numbers, in the shape [runs, 2]."""
    is_first, is_last = np.ones((2, len(numbers)), bool)
    is_first[1:] = is_last[:-1] = np.diff(numbers) > 1
    return np.stack([numbers[is_first], numbers[is_last]], 1)


class Rows:
    """Some of a matrix's rows, with whichever way to multiply them is least work.

    Args:
        ids: The passages of all the matrix's rows.
        rows: The rows that are wanted, in ascending order.

    Attributes:
        ids: The passages of the wanted rows.
    """

    def __init__(self, ids: Ints, rows: Ints) -> None:
        self.ids, self._rows = ids[rows], rows
        runs = runs_of(rows)
        by_runs, by_copies = len(rows) + _COST_OF_A_START * len(runs), _COST_OF_A_COPY * len(rows)
        self._takes_all = min(by_runs, by_copies) > len(ids)
        self._runs: list[slice] = []
        if not self._takes_all and by_runs < by_copies:
            self._runs = [slice(first, last + 1) for first, last in runs.tolist()]

    def products(self, vectors: Floats, query: Floats) -> Floats:
        """Returns `vectors[rows] @ query`."""
        rows = self._rows
        if not len(rows):
            return np.empty(0, np.float32)
        if self._takes_all:
            return (vectors @ query).take(rows)
        if self._runs:
            products, done = np.empty(len(rows), np.float32), 0
            for run in self._runs:
                vectors[run].dot(query, products[done : (done := done + run.stop - run.start)])
            return products
        groups = (rows[at : at + _ROWS_AT_ONCE] for at in range(0, len(rows), _ROWS_AT_ONCE))
        return np.concatenate([vectors.take(group, axis=0).dot(query) for group in groups])
