"""Runs CT-Transformer's published exports."""

from itertools import accumulate

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.errors import ModelError
from onnxpipe.pipelines.loading import Model
from onnxpipe.pipelines.punctuation.words import Label, Mark
from onnxpipe.runtime.batches import Batch, Padding, Progress, map_batches, map_windows
from onnxpipe.runtime.windows import CarryOver
from onnxpipe.tokenizers.char import CharTokenizer

STEP = 20
COMMA_CUT = 200  # A window this long with no sentence end is cut at its last comma.
LONGEST = 400  # Upstream lets a window with no comma either grow without limit.
BATCH_TOKENS = 2048

_PUBLISHED_LABELS = "<unk>|_|，|。|？|、"
_MARKS = {"，": Mark.COMMA, "。": Mark.PERIOD, "？": Mark.QUESTION, "、": Mark.PAUSE}
_MARKS |= {",": Mark.COMMA, ".": Mark.PERIOD, "?": Mark.QUESTION}


def _cut(marks: list[Mark]) -> int:
    """How many of a window's tokens are final. A comma that serves as the cut becomes a full stop.

    The last position is never taken, since the model puts an end wherever its window stops.
    """
    places = range(len(marks) - 2, 0, -1)
    for place in places:
        if marks[place] in (Mark.PERIOD, Mark.QUESTION):
            return place + 1
    for place in places if len(marks) >= COMMA_CUT else ():
        if marks[place] == Mark.COMMA:
            marks[place] = Mark.PERIOD
            return place + 1
    return 0


class CtTransformer:
    """Labels each token with the mark after it. The model knows nothing of case."""

    def __init__(self, model: Model) -> None:
        (self._session,) = model.open("model")
        metadata = self._session.metadata
        if "inputs" not in self._session.inputs:
            raise ModelError(
                f"{self._session.path} isn't a CT-Transformer export. If it is another model, put "
                "its config.json in its folder."
            )
        if "tokens" in metadata:
            self._tokenizer = CharTokenizer.from_metadata(metadata)
        else:
            self._tokenizer = CharTokenizer.load(model.store.tokenizer(CharTokenizer.LAYOUTS))
        labels = metadata.get("punctuations", _PUBLISHED_LABELS).split("|")
        self._marks = [_MARKS.get(label, Mark.NONE) for label in labels]

    def label(self, paragraphs: list[list[str]], progress: Progress | None) -> list[list[Label]]:
        distinct = {word for words in paragraphs for word in words}
        pieces = {word: self._tokenizer.encode(word.replace("’", "'")) for word in distinct}
        sequences = [[index for word in words for index in pieces[word]] for words in paragraphs]
        # A word such as `café` is several tokens. Only the mark after its last one counts.
        return [
            [Label(marks[end - 1]) for end in accumulate(len(pieces[word]) for word in words)]
            for marks, words in zip(self._predict(sequences, progress), paragraphs, strict=True)
        ]

    def _predict(self, sequences: list[list[int]], progress: Progress | None) -> list[list[Mark]]:
        if size := self._session.inputs["inputs"].shape[-1]:
            # An export for NPUs takes one window of a fixed size, so nothing can be carried over.
            padding = Padding(self._tokenizer.pad_id, (size,))
            outputs = map_windows(self._run, sequences, (size, size // 4), size, padding, progress)
            return [[self._marks[label] for label in labels] for labels in outputs]
        return self._carry_over(sequences, progress)

    def _carry_over(
        self, sequences: list[list[int]], progress: Progress | None
    ) -> list[list[Mark]]:
        """A text's windows depend on one another, so a batch holds one window of each text."""
        settled: list[list[Mark]] = [[] for _ in sequences]
        cursors = {row: CarryOver(len(ids), STEP, LONGEST) for row, ids in enumerate(sequences)}
        done, total = 0, sum(map(len, sequences))
        while cursors := {row: cursor for row, cursor in cursors.items() if not cursor.done}:
            windows = [sequences[row][cursor.window] for row, cursor in cursors.items()]
            outputs = map_batches(self._run, windows, BATCH_TOKENS, Padding(self._tokenizer.pad_id))
            for (row, cursor), ids, labels in zip(cursors.items(), windows, outputs, strict=True):
                marks = [self._marks[label] for label in labels[: len(ids)].tolist()]
                count = cursor.settle(0 if cursor.last else _cut(marks))
                settled[row] += marks[:count]
                done += count
            if progress:
                progress(done, total)
        return settled

    def _run(self, batch: Batch) -> Array:
        feed = {"inputs": batch.ids, "text_lengths": batch.lengths}
        return np.asarray(self._session.run(feed, ["logits"])["logits"].argmax(-1))
