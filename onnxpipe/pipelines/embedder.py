"""Text to unit vectors."""

from collections.abc import Iterable

import numpy as np

from onnxpipe.arrays import Floats
from onnxpipe.errors import ModelError
from onnxpipe.pipelines.base import Pipeline, as_texts
from onnxpipe.pipelines.loading import Model
from onnxpipe.runtime.batches import Batch, Padding, Progress, map_batches
from onnxpipe.runtime.windows import plan_windows
from onnxpipe.tokenizers.clip import ClipTokenizer
from onnxpipe.tokenizers.subword import SubwordTokenizer

# Small enough that a layer's activations stay in the processor's cache.
BATCH_TOKENS = 512
_POOLED, _PER_TOKEN = "text_embeds", "last_hidden_state"


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return unit


class Embedder(Pipeline):
    """Embeds text with CLIP's text tower or a sentence model. The default model is `clip`."""

    def _load(self) -> None:
        model = Model(self._request, "embed")
        self._settings = model.preset.embed
        self._tokenizer: ClipTokenizer | SubwordTokenizer
        if model.preset.family == "clip":
            self._tokenizer = ClipTokenizer.load(model.store.tokenizer(ClipTokenizer.LAYOUTS))
            self._padding, self._output = Padding(self._tokenizer.pad_id), _POOLED
        else:
            self._tokenizer = SubwordTokenizer.load(model.store.tokenizer(SubwordTokenizer.LAYOUTS))
            self._padding, self._output = Padding(), _PER_TOKEN
        self._room = self._settings.max_tokens - len(self._tokenizer.frame([]))
        if self._room < 1:
            raise ModelError(f"The max_tokens of '{model.preset.name}' holds no text. Raise it.")
        (self._session,) = model.open("model")

    def __call__(self, text: str | Iterable[str], *, progress: Progress | None = None) -> Floats:
        """A float32 unit vector for a str, or a matrix with a row for each of several.

        Text past the model's limit isn't cut off. It is embedded in windows, whose vectors are
        averaged by their lengths. `progress` is called with the windows done and their total.
        """
        texts = as_texts(text)
        if not texts:
            return self([""])[:0]
        owners, pieces = [], []
        for owner, ids in enumerate(self._tokenizer.encode_many(texts)):
            own = [ids[window.seen] for window in plan_windows(len(ids), self._room)] or [[]]
            owners += [owner] * len(own)
            pieces += own
        rows = [self._tokenizer.frame(piece) or [self._padding.value] for piece in pieces]
        vectors = np.stack(map_batches(self._embed, rows, BATCH_TOKENS, self._padding, progress))
        if len(rows) > len(texts):
            weights = np.array([[max(1, len(piece))] for piece in pieces], np.float32)
            firsts = np.searchsorted(owners, range(len(texts)))
            vectors = _unit(np.add.reduceat(vectors * weights, firsts))
        return vectors[0] if isinstance(text, str) else vectors

    def _embed(self, batch: Batch) -> Floats:
        feed = batch.bert_inputs()
        mask = feed["attention_mask"]
        states = self._session.run(feed, [self._output])[self._output].astype(
            np.float32, copy=False
        )
        if self._output == _POOLED:
            return _unit(states)
        if self._settings.pooling == "cls":
            return _unit(states[:, 0])
        return _unit(np.einsum("bt,btd->bd", mask.astype(np.float32), states))
