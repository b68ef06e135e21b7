"""Exact vector search, and the fusion of several rankings."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from onnxpipe.arrays import Floats, Ints

# Passages' ids and their scores, best first.
Ranking = dict[int, float]

# How far down each ranking counts in a fusion, and how little its first places stand out.
DEPTH, _DAMPING = 100, 60


def nearest(ids: Ints, vectors: Floats, query: Floats, count: int) -> Ranking:
    scores = vectors @ query
    rows = np.argpartition(scores, -count)[-count:] if count < len(ids) else np.arange(len(ids))
    rows = rows[np.lexsort((ids[rows], -scores[rows]))]
    return dict(zip(ids[rows].tolist(), scores[rows].tolist(), strict=True))


def fused(rankings: Sequence[Ranking], most: int) -> Ranking:
    """Reciprocal rank fusion. A passage that is first in `most` rankings scores 1."""
    scores: Ranking = defaultdict(float)
    for ranking in rankings:
        for place, passage in enumerate(ranking):
            scores[passage] += _DAMPING / (_DAMPING + place) / most
    return dict(sorted(scores.items(), key=lambda pair: -pair[1]))
