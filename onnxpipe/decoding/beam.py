"""Batched beam search, with the scoring and stopping rules of `transformers`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from onnxpipe.arrays import Floats, Ints
from onnxpipe.decoding.driver import Decoder


@dataclass(frozen=True)
class BeamSettings:
    """A finished sequence scores its log-probability over its length ** `length_penalty`.

    With `early_stopping`, a source is done once it has `beams` finished sequences. Without, it
    goes on while the best running one, scored as it stands, beats the worst of those.
    """

    beams: int
    length_penalty: float = 1.0
    early_stopping: bool = False


@dataclass
class _Search:
    """The beams of one source."""

    settings: BeamSettings
    limit: int
    running: list[list[int]] = field(default_factory=lambda: [[]])
    scores: Floats = field(default_factory=lambda: np.zeros(1, np.float32))
    finished: list[tuple[float, list[int]]] = field(default_factory=list)

    def advance(self, logprobs: Floats, ids: Ints, ends: Collection[int]) -> list[int]:
        """Extends the beams, and returns the beam that each new one came from: none if done."""
        beams, length = self.settings.beams, len(self.running[0]) + 1
        divisor = length**self.settings.length_penalty
        totals = (self.scores[:, None] + logprobs).ravel()
        parents, running, kept = [], [], []
        for rank, place in enumerate(np.argsort(-totals, kind="stable").tolist()):
            parent, column = divmod(place, ids.shape[1])
            tokens = [*self.running[parent], int(ids[parent, column])]
            if tokens[-1] not in ends and length < self.limit:
                parents.append(parent)
                running.append(tokens)
                kept.append(place)
            elif rank < beams:
                self.finished.append((float(totals[place]) / divisor, tokens))
            if len(running) == beams:
                break
        self.running, self.scores = running, totals[kept]
        self.finished = sorted(self.finished, key=lambda entry: -entry[0])[:beams]
        if not running or (
            len(self.finished) == beams
            and (self.settings.early_stopping or self.scores[0] / divisor <= self.finished[-1][0])
        ):
            return []
        return parents


def beam_search(
    decoder: Decoder,
    prompts: Ints,
    limits: Sequence[int],
    ends: Collection[int],
    settings: BeamSettings,
) -> list[list[int]]:
    """Each row's best new tokens, with the end token if it came.

    The first step runs one row for each source, and a source that is done leaves the batch.
    """
    searches = [_Search(settings, limit) for limit in limits]
    active, tokens = searches, prompts
    while True:
        # Enough candidates to refill the beams even if every end token is among the best.
        logprobs, ids = decoder.best(tokens, settings.beams + len(ends))
        width = len(tokens) // len(active)
        rows, going = [], []
        for place, search in enumerate(active):
            own = slice(place * width, (place + 1) * width)
            if parents := search.advance(logprobs[own], ids[own], ends):
                rows += [own.start + parent for parent in parents]
                going.append(search)
        if not going:
            return [search.finished[0][1] for search in searches]
        decoder.select(np.array(rows))
        active = going
        tokens = np.array([beam[-1:] for search in active for beam in search.running], np.int64)
