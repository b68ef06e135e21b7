"""Reads from a model's cross-attention which source words each word of a translation stands for.

The translation is fed to the decoder once more, in one pass, so the search itself pays nothing.
While a decoder reads a word, its lower layers attend to that word's source. Its upper layers look
ahead to the next one.
"""

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.decoding.driver import Decoder, encode
from onnxpipe.families.base.translation import TranslationFamily
from onnxpipe.lazy import lazy_regex
from onnxpipe.pipelines.translation.alignment import WORD
from onnxpipe.pipelines.translation.masks import PLACEHOLDER_RANGE, placeholder_number
from onnxpipe.runtime.batches import Padding

QUERIES = "source_queries"  # The output that only a graph built from a checkpoint has.
_CHUNK = lazy_regex(rf"([{PLACEHOLDER_RANGE}])|[^\s{PLACEHOLDER_RANGE}]+")


def _tokens(family: TranslationFamily, text: str) -> tuple[list[int], Array]:
    """Returns a text's tokens, and a matrix [words, tokens] of which make up which word."""
    ids, spans = [], []
    for chunk in _CHUNK.finditer(text):
        at, last = chunk.start(), chunk.end() - 1
        for token in family.encode(
            f"X{placeholder_number(chunk[0]) + 1}" if chunk[1] else chunk[0]
        ):
            size = len(family.piece(token).lstrip("▁"))
            ids.append(token)
            spans.append((min(at, last), min(at + max(size, 1), last + 1)))
            at += size
    words = np.array([word.span() for word in WORD.finditer(text)]).reshape(-1, 2)
    starts, stops = np.array(spans).reshape(-1, 2).T
    return ids, (words[:, :1] < stops) & (starts < words[:, 1:])


def word_attention(
    family: TranslationFamily, padding: Padding, texts: tuple[str, str], languages: tuple[str, str]
) -> Array:
    """Returns the share of each translated word's attention that goes to each source word.

    Args:
        family: A model whose decoder has the output `QUERIES`.
        padding: How its encoder's input is padded.
        texts: A sentence and its translation, both with placeholders.
        languages: The model's codes for their languages.

    Returns:
        A matrix [translated words, source words], with words as `WORD` finds them.
    """
    (source, source_words), (target, target_words) = (_tokens(family, text) for text in texts)
    prefix = family.source_prefix(*languages)
    prompt = [family.start_id, *family.target_prefix(languages[1])]
    batch = padding.apply([[*prefix, *source, family.end_id]])
    encoded = encode(family.sessions["encoder"], batch.bert_inputs())
    decoder = Decoder(family.sessions["decoder"], 1, encoded)
    queries = decoder.read(np.array([prompt + target]), QUERIES)[0, len(prompt) :]
    _, heads, _, size = np.asarray(encoded["past_key_values.0.encoder.key"]).shape
    queries = queries.reshape(len(target), -1, heads, size)
    layers = (encoded[f"past_key_values.{n}.encoder.key"] for n in range(queries.shape[1]))
    keys = np.stack([np.asarray(layer)[0, :, : batch.lengths[0]] for layer in layers])
    scores = np.einsum("tlhd,lhsd->lhts", queries, keys.astype(np.float32))
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights = (weights / weights.sum(-1, keepdims=True)).mean((0, 1))[:, len(prefix) : -1]
    by_word = target_words @ weights @ source_words.T
    return np.asarray(by_word / by_word.sum(1, keepdims=True).clip(1e-9))
