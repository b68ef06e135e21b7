"""What a punctuation family offers: scores for the tokens of paragraphs that may still grow."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.configs.schema import Preset
from onnxpipe.errors import ModelError
from onnxpipe.families.base import Family, OpenGraphs
from onnxpipe.families.base.decoders import probabilities
from onnxpipe.families.base.labels import Case, Mark
from onnxpipe.families.base.samples import TO_PUNCTUATE
from onnxpipe.formats.files import read_model_text
from onnxpipe.runtime.batches import Batch, Padding, map_batches, map_windows
from onnxpipe.runtime.devices import Device
from onnxpipe.runtime.targets import Target
from onnxpipe.runtime.windows import StreamingWindows, Stride
from onnxpipe.store.files import ModelFiles

BATCH_TOKENS = 2048
_WORKER_BATCH_TOKENS = 512  # Smaller, so that a block of text has a few batches for each worker.
_LIVE_STEP = 4
SPARE_POSITIONS = 4  # Two go to a window's framing, and RoBERTa leaves two more unused.


def by_mark(logits: Array, marks: Sequence[Mark]) -> Array:
    """Rearranges a model's logits into one for each `Mark`, given what each of them means."""
    scores = np.full((*logits.shape[:-1], len(Mark)), -np.inf, np.float32)
    for column, mark in enumerate(marks):
        scores[..., mark] = np.maximum(scores[..., mark], logits[..., column])
    return scores


class PunctuationFamily(Family):
    """Scores each token: a logit for each `Mark`, and then for each `Case` if the model knows case.

    Attributes:
        stride: How the windows move along a paragraph, with a lookahead or if the preset is silent.
        sample_tokens: The most tokens of each text in the sample that checks a build.
        padding: How a batch of windows is padded.
        opening: The tokens before a paragraph.
        closing: The tokens after a paragraph.
        piece: Which of a word's tokens decides its mark. The first always decides its case.
        languages: The codes of the languages that the model knows, or none if nothing says.
        unspaced: Whether the model can place marks between Chinese characters.
        lexicon: The preset's spellings, such as `iPhone`, by their lower case.
    """

    task = "punctuate"
    stride: Stride
    sample_tokens = 128
    padding = Padding()
    opening: Sequence[int] = ()
    closing: Sequence[int] = ()
    piece = "last"
    languages: Sequence[str] = ()
    unspaced = True
    sample_measure = "the largest change in a mark's probability"
    tolerance = 0.2
    int4_tolerance = 0.7

    @classmethod
    def target(cls, precision: str, device: Device) -> Target:
        return replace(super().target(precision, device), token_classes=True)

    def __init__(self, preset: Preset, files: ModelFiles, open_graphs: OpenGraphs) -> None:
        super().__init__(preset, files, open_graphs)
        self.languages = preset.punctuate.languages or self.languages
        self._check_stride()
        path = preset.punctuate.lexicon
        forms = read_model_text(Path(path)).split() if path else []
        self.lexicon = {form.lower(): form for form in forms if len(form.lower()) == len(form)}

    def _check_stride(self) -> None:
        """Refuses a preset's window that a fixed-size export or a model's positions can't hold."""
        if not (given := self.preset.punctuate.stride):
            return
        most = max(self.padding.widths, default=given[0])
        if self.architectures:
            most = min(most, self.config.get("max_position_embeddings", 512) - SPARE_POSITIONS)
        if given[0] > most:
            raise ModelError(
                f"In the preset '{self.preset.name}', 'punctuate.stride' has a window of "
                f"{given[0]} tokens, and the model takes only {most}. Lower its first number."
            )

    @abstractmethod
    def encode(self, words: list[str]) -> list[list[int]]:
        """Returns each word's tokens."""

    @abstractmethod
    def score_windows(self, batch: Batch) -> Array:
        """Runs a batch of windows, and returns scores in the shape [rows, tokens, labels]."""

    def later_parts(self, ids: Sequence[int]) -> list[int]:
        """Returns which of a word's tokens decides the case of each later part, if any does."""
        return []

    def new_stream(self) -> StreamingWindows:
        """Returns the windows of a new paragraph, for the caller to add tokens to."""
        return StreamingWindows(self.opening)

    def score(self, streams: Sequence[StreamingWindows], lookahead: int | None) -> list[Array]:
        """Returns, for each paragraph, the scores of the tokens that have become final.

        With a `lookahead`, a token waits for only about that many tokens after it.
        """
        stride, session = self.stride, self.session
        if lookahead is not None:
            stride = Stride(stride.size, _LIVE_STEP, min(lookahead, stride.size // 2), eager=True)
        elif given := self.preset.punctuate.stride:
            stride = Stride(*given)
        usual = _WORKER_BATCH_TOKENS if session.workers > 1 else BATCH_TOKENS
        # An export of a fixed size takes one window at a time.
        budget = max(self.padding.widths, default=usual)
        padding = self.padding.bucketed(stride.size) if session.device.bucketed else self.padding
        return map_windows(self._checked_scores, streams, stride, budget, padding, [session])

    def run_sample(self) -> Array:
        """Returns the probability of each mark after each of the sample's tokens.

        Each text is one window. Marks themselves aren't compared, since a close choice that goes
        the other way would move CT-Transformer's later windows, and so change further marks.
        """
        most = max(self.padding.widths, default=self.sample_tokens)
        rows = [[*chain(*self.encode(text.split()))][:most] for text in TO_PUNCTUATE]
        outputs = map_batches(self.score_windows, rows, _WORKER_BATCH_TOKENS, self.padding)
        pairs = zip(rows, outputs, strict=True)
        return probabilities(np.concatenate([own[: len(ids), : len(Mark)] for ids, own in pairs]))

    def _checked_scores(self, batch: Batch) -> Array:
        scores = self.score_windows(batch)
        if scores.shape[-1] not in (len(Mark), len(Mark) + len(Case)):
            raise ModelError(
                f"The family '{self.name}' gives {scores.shape[-1]} scores for each token. "
                f"Give one for each of the {len(Mark)} marks, as `by_mark` does."
            )
        return scores

    def checked_logits(self, logits: Array, count: int) -> Array:
        """Returns a graph's logits, if it gave `count` of them for each token."""
        if logits.ndim != 3 or logits.shape[-1] != count:
            raise ModelError(
                f"{self.session.path} should give {count} scores for each token, and doesn't. "
                "Check the preset's family and labels."
            )
        return logits
