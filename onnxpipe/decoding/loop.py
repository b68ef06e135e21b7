"""The token-by-token loop, and its step for greedy decoding and for sampling."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from typing import TypeVar

import numpy as np

from onnxpipe.arrays import Floats, Ints
from onnxpipe.decoding.driver import Decoder

T = TypeVar("T")
# The next batch: for each of its rows, the row that it goes on from and its token.
Going = list[tuple[int, int]]


def decode(
    decoder: Decoder, tokens: Ints, step: Callable[[Ints], Generator[T, None, Going]]
) -> Iterator[T]:
    """Yields what each `step` does as it feeds its tokens, until no row goes on."""
    while going := (yield from step(tokens)):
        rows, chosen = np.array(going, np.int64).T
        if rows.tolist() != list(range(len(tokens))):
            decoder.select(rows)
        tokens = chosen[:, None].copy()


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
    active, count = list(range(len(tokens))), 0

    def step(tokens: Ints) -> Generator[tuple[int, int], None, Going]:
        nonlocal active, count
        if pick is None:
            chosen = decoder.best(tokens, 1)[1][:, 0].tolist()
        else:
            chosen = list(map(pick, active, decoder.logits(tokens)))
        going, count = [], count + 1
        for place, (row, token) in enumerate(zip(active, chosen, strict=True)):
            yield row, token
            if token not in ends and count < limits[row] and not stopped(row):
                going.append((place, token))
        active = [active[place] for place, _ in going]
        return going

    return decode(decoder, tokens, step)
