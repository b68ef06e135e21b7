"""Runs a model that scores a mark and a case for each subword token, as `punct-en-tiny` does."""

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.pipelines.loading import Model
from onnxpipe.pipelines.punctuation.words import Case, Label, Mark
from onnxpipe.runtime.batches import Batch, Padding, Progress, map_windows
from onnxpipe.tokenizers.subword import SubwordTokenizer

WINDOW, OVERLAP = 96, 32
BATCH_TOKENS = 4096
_OUTPUTS = ("mark_logits", "case_logits")
_MARK_COUNT = 4
_LABELS = [[Label(mark, case) for case in Case] for mark in Mark]


class Tagger:
    """Only a paragraph's true start and end are framed, so the model can tell them from a seam."""

    def __init__(self, model: Model) -> None:
        self._tokenizer = SubwordTokenizer.load(model.store.tokenizer(SubwordTokenizer.LAYOUTS))
        (self._session,) = model.open("model")

    def label(self, paragraphs: list[list[str]], progress: Progress | None) -> list[list[Label]]:
        distinct = list({word for words in paragraphs for word in words})
        encoded = self._tokenizer.encode_many([word.replace("’", "'") for word in distinct])
        # A word that the normaliser erases still needs a token to be scored at.
        pieces = {word: ids or [0] for word, ids in zip(distinct, encoded, strict=True)}
        sequences = [
            self._tokenizer.frame([index for word in words for index in pieces[word]])
            for words in paragraphs
        ]
        scores = map_windows(
            self._score, sequences, (WINDOW, OVERLAP), BATCH_TOKENS, Padding(), progress
        )
        return [
            self._read(own, np.array([len(pieces[word]) for word in words]))
            for own, words in zip(scores, paragraphs, strict=True)
        ]

    def _score(self, batch: Batch) -> Array:
        results = self._session.run({"input_ids": batch.ids, "lengths": batch.lengths}, _OUTPUTS)
        return np.concatenate([results[name] for name in _OUTPUTS], axis=-1)

    def _read(self, scores: Array, lengths: Array) -> list[Label]:
        """A word's mark is scored at its last piece, and its case at its first."""
        ends = len(self._tokenizer.opening) + lengths.cumsum()
        marks = scores[ends - 1, :_MARK_COUNT]
        marks[-1, : Mark.PERIOD] = -np.inf  # A paragraph ends with a sentence.
        cases = scores[ends - lengths, _MARK_COUNT:].argmax(1).tolist()
        return [_LABELS[m][c] for m, c in zip(marks.argmax(1).tolist(), cases, strict=True)]
