"""The token-by-token loop, for greedy decoding and for sampling."""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from onnxpipe.arrays import Floats, Ints
from onnxpipe.decoding.driver import Decoder

# Picks the next token from one row's logits and its tokens so far, the prompt included.
Sampler = Callable[[Floats, Sequence[int]], int]


def steps(
    decoder: Decoder,
    prompts: Ints,
    limits: Sequence[int],
    ends: Collection[int],
    sampler: Sampler | None = None,
) -> Iterator[tuple[int, int]]:
    """Yields (row, token) as tokens are chosen, greedily where there is no sampler.

    A row leaves the batch after an end token, or after as many tokens as its limit.
    """
    histories: list[list[int]] = prompts.tolist()
    active, tokens = list(range(len(prompts))), prompts
    for count in range(1, max(limits) + 1):
        if sampler is None:
            chosen = decoder.best(tokens, 1)[1][:, 0].tolist()
        else:
            logits = decoder.logits(tokens)
            chosen = [sampler(logits[place], histories[row]) for place, row in enumerate(active)]
        going = []
        for place, (row, token) in enumerate(zip(active, chosen, strict=True)):
            histories[row].append(token)
            yield row, token
            if token not in ends and count < limits[row]:
                going.append(place)
        if not going:
            return
        if len(going) < len(active):
            decoder.select(np.array(going))
            active = [active[place] for place in going]
        tokens = np.array([[chosen[place]] for place in going], np.int64)
