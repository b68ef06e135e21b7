"""Exact vector search, and its fusion with keywords."""

import numpy as np

from onnxpipe.arrays import Array, Floats, Ints

# Passages' ids and their scores.
Ranking = dict[int, float]

_SAMPLED = 32
_LEAST_RANGE = 0.01


def best(ids: Ints, scores: Floats, count: int) -> Ranking:
    """The best of a sample set a floor that the best of all must reach, and few others do."""
    sample = scores[::_SAMPLED]
    floor = np.partition(sample, -count)[-count] if count <= len(sample) else -np.inf
    rows = np.flatnonzero(scores >= floor)
    rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
    return dict(zip(ids[rows].tolist(), scores[rows].tolist(), strict=True))


def relative(cosines: Floats) -> Floats:
    """With the best at 1 and the worst at 0, since each model's cosines have their own range."""
    if not len(cosines):
        return cosines
    top = cosines.max()
    scaled: Floats = 1 + (cosines - top) / max(top - cosines.min(), np.float32(_LEAST_RANGE))
    return scaled


def fused(ids: Ints, cosines: Floats, matches: Ints, shares: Array) -> Floats:
    """`shares` says how much of the query's keywords each of `matches` has, from 0 to 1.

    Its square counts as much as the vectors do. So all of the words outweigh a likeness of
    meaning, and one stray word of several hardly counts. `ids` are in order.
    """
    scores = relative(cosines)
    rows = np.searchsorted(ids, matches)
    own = rows < np.searchsorted(ids, matches, "right")
    scores[rows[own]] += shares[own] ** 2
    scores /= 2
    return scores
