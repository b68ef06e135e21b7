"""The token-by-token loop, for greedy decoding and for sampling."""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from onnxpipe.arrays import Floats, Ints
from onnxpipe.decoding.driver import Decoder


def steps(
    decoder: Decoder,
    tokens: Ints,
    limits: Sequence[int],
    ends: Collection[int],
    pick: Callable[[int, Floats], int] | None = None,
    stopped: Callable[[int], bool] = lambda _: False,
) -> Iterator[tuple[int, int]]:
    """Feeds `tokens`, and yields (row, token) as `pick` chooses from a row's logits, or greedily.

    A row leaves the batch after an end token, after as many as its limit, or once it is `stopped`.
    """
    active = list(range(len(tokens)))
    for count in range(1, max(limits) + 1):
        if pick is None:
            chosen = decoder.best(tokens, 1)[1][:, 0].tolist()
        else:
            chosen = list(map(pick, active, decoder.logits(tokens)))
        going = []
        for place, (row, token) in enumerate(zip(active, chosen, strict=True)):
            yield row, token
            if token not in ends and count < limits[row] and not stopped(row):
                going.append(place)
        if not going:
            return
        if len(going) < len(active):
            decoder.select(np.array(going))
            active = [active[place] for place in going]
        tokens = np.array([[chosen[place]] for place in going], np.int64)
