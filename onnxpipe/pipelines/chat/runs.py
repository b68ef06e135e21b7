"""Takes answers through a chat model's decoder, alone or in batches."""

from collections.abc import Generator, Iterator, Sequence

import numpy as np

from onnxpipe.arrays import Ints
from onnxpipe.decoding.driver import Decoder, State, takes_uneven_rows
from onnxpipe.decoding.loop import steps
from onnxpipe.decoding.prefixes import Prefixes, Trail
from onnxpipe.pipelines.chat.answers import Answer, Completion
from onnxpipe.runtime.batches import Padding, plan_batches
from onnxpipe.runtime.sessions import Session

# A batch's rows, and its tokens with the answers at their longest.
BATCH_ROWS, BATCH_TOKENS = 8, 8192


def _steps(decoder: Decoder, tokens: Ints, answers: Sequence[Answer]) -> Iterator[tuple[int, int]]:
    return steps(
        decoder,
        tokens,
        [answer.limit for answer in answers],
        answers[0].ends,
        None if answers[0].is_greedy else lambda row, logits: answers[row].pick(logits),
        lambda row: answers[row].stops.stopped,
    )


class Runner:
    def __init__(self, session: Session, head_size: int | None) -> None:
        self._session, self._head_size, self.prefixes = session, head_size, Prefixes()

    def decoder(self, rows: int = 1) -> Decoder:
        return Decoder(self._session, rows, head_size=self._head_size)

    def _begin(self, answer: Answer) -> tuple[Decoder, Trail, list[int]]:
        """The last is where the first message ends: another prompt may have that system text."""
        trail = Trail(self.prefixes, decoder := self.decoder(), answer.prompt)
        answer.cached = trail.reused
        ends = [at for at, token in enumerate(answer.prompt, 1) if token in answer.ends]
        return decoder, trail, ends[:1] if ends[1:] else []

    def stream(self, answer: Answer) -> Generator[str, None, Completion]:
        decoder, trail, stops = self._begin(answer)
        try:
            for _, token in _steps(decoder, np.array([trail.prefill(stops)]), [answer]):
                trail.push(token)
                if piece := answer.push(token):
                    yield piece
        finally:
            trail.keep()
        piece, completion = answer.finish()
        if piece:
            yield piece
        return completion

    def _prefilled(self, answer: Answer) -> State:
        decoder, trail, stops = self._begin(answer)
        trail.prefill(stops, whole=True)
        trail.keep()
        return decoder.state()

    def complete(self, answers: Sequence[Answer]) -> list[Completion]:
        """Each prompt goes in by itself, so that no padding reaches a convolution's state."""
        rows = BATCH_ROWS if takes_uneven_rows(self._session) else 1
        lengths, done = [len(answer.prompt) + answer.limit for answer in answers], {}
        for chosen in plan_batches(lengths, BATCH_TOKENS, Padding(), rows):
            batch = [answers[row] for row in chosen]
            if len(batch) == 1:
                pieces = self.stream(batch[0])
                try:
                    while True:
                        next(pieces)
                except StopIteration as end:
                    done[chosen[0]] = end.value
                continue
            decoder = self.decoder(len(batch))
            decoder.resume(list(map(self._prefilled, batch)))
            for row, token in _steps(decoder, np.array([a.prompt[-1:] for a in batch]), batch):
                batch[row].push(token)
            done |= {row: answers[row].finish()[1] for row in chosen}
        return [done[row] for row in range(len(answers))]
