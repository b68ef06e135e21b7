"""What every decoder graph shares: its inputs, its caches and its outputs.

Names follow the published exports', so that one driver runs those and ours.
"""

from functools import cached_property, partial, reduce

import numpy as np

from onnxpipe.graphs.attention import (
    Heads,
    attend,
    causal_bias,
    padding_mask,
    plain_attention,
    split_heads,
    unpacked,
)
from onnxpipe.graphs.graph import Graph
from onnxpipe.graphs.layers import BATCH, count_up, linears, token_ids
from onnxpipe.graphs.matrices import Projection
from onnxpipe.graphs.rotary import Rotary
from onnxpipe.runtime.targets import (
    BANNED_LOGIT,
    IN_PLACE_CACHE,
    SHARED_ENCODER_ROWS,
    SLOTTED_CACHE,
)

_SOURCES = "encoder_batch_size"
_PARTS = ("key", "value")


def publish_cross_keys(g: Graph, states: str, layer: int, names: list[str], heads: Heads) -> None:
    """Makes an encoder graph compute a decoder layer's cross-attention keys and values."""
    shape: list[int | str] = [BATCH, heads.count, "encoder_sequence_length", heads.size]
    for part, value in zip(_PARTS, linears(g, states, *names), strict=True):
        name = f"present.{layer}.encoder.{part}"
        g.output(name, split_heads(g, unpacked(g, value), heads.size), g.float, shape)


class Decoder:
    """One step of a decoder: new tokens in, with the cache of those before them.

    A cache has room to spare, and a row's new keys go right after its own past. `attention_mask`
    has as many ones as the row then has tokens. New tokens are never padded. Only without an
    encoder may the rows differ in length.
    """

    def __init__(
        self, g: Graph, heads: Heads, *, seq2seq: bool = False, padded_source: bool = True
    ) -> None:
        self._g, self._heads, self._padded_source = g, heads, padded_source
        self.source_queries: list[str] = []
        self._cache_name = "{}.{}.decoder.{}" if seq2seq else "{}.{}.{}"
        self.ids = token_ids(g)
        mask_name = "decoder_attention_mask" if seq2seq else "attention_mask"
        self._mask = g.input(mask_name, np.int64, [BATCH, "total_sequence_length"])
        self._width = g.size(self._mask, 1)
        self._fused = g.target.fused and heads.size % 16 == 0  # The kernel takes no other size.
        g.features.add(IN_PLACE_CACHE if self._fused else SLOTTED_CACHE)
        self._slots = self._by_source = ""

    @cached_property
    def positions(self) -> str:
        """Of the new tokens, where all rows are equally long."""
        g = self._g
        if not self._fused:
            return g.op("Gather", self._own_positions, g.ints(0))
        return g.op("Range", g.op("Sub", self._width, g.size(self.ids, 1)), self._width, g.ints(1))

    @cached_property
    def key_positions(self) -> str:
        return count_up(self._g, self._mask)

    @cached_property
    def _lengths(self) -> tuple[str, str]:
        g = self._g
        counts = g.op("ReduceSum", self._mask, g.ints([1]), keepdims=0)
        return g.cast(g.op("Sub", counts, g.ints(1)), np.int32), g.cast(self._width, np.int32)

    @cached_property
    def _own_positions(self) -> str:
        """[batch, sequence]."""
        g = self._g
        past = g.op("Sub", g.op("ReduceSum", self._mask, g.ints([1])), g.size(self.ids, 1))
        return g.op("Add", past, count_up(g, self.ids))

    @cached_property
    def _head_positions(self) -> str:
        return self._g.reshape(self._own_positions, 0, 1, -1)

    @cached_property
    def _order(self) -> str:
        return causal_bias(self._g, self._head_positions, self.key_positions)

    def _appended(self, past: str, new: str) -> str:
        g = self._g
        self._slots = self._slots or g.op(
            "Expand", g.reshape(self._own_positions, 0, 1, -1, 1), g.op("Shape", new)
        )
        return g.op("ScatterElements", past, self._slots, new, axis=2)

    @cached_property
    def _source_mask(self) -> str:
        return (
            padding_mask(self._g, "encoder_attention_mask", _SOURCES) if self._padded_source else ""
        )

    def attend(
        self, layer: int, qkv: str | list[str], *, rotary: Rotary | None = None, bias: str = ""
    ) -> str:
        """Causal self-attention, which extends the layer's cache. `qkv` may be side by side."""
        g, heads = self._g, self._heads
        if isinstance(qkv, str):
            qkv = [qkv, "", ""] if self._fused else heads.apart(g, qkv)

        def shape(length: str) -> list[int | str]:
            return [BATCH, heads.kv_count, length, heads.size]

        past = [
            g.input(self._cache_name.format("past_key_values", layer, part), g.float, shape("past"))
            for part in _PARTS
        ]
        if self._fused:
            extra = [rotary.cos, rotary.sin] if rotary else ["", ""]
            mixed, *present = g.multi(
                "com.microsoft.GroupQueryAttention",
                3,
                *(*qkv, *past, *self._lengths, *extra, *(["", bias] if bias else [])),
                num_heads=heads.count,
                kv_num_heads=heads.kv_count,
                scale=heads.scale,
                do_rotary=int(rotary is not None),
            )
        else:
            q, k, v = (split_heads(g, x, heads.size) for x in qkv)
            if rotary:
                q, k = (rotary.apply(g, x, self._head_positions) for x in (q, k))
            present = list(map(self._appended, past, (k, v)))
            mixed = plain_attention(g, q, present[0], present[1], heads, bias, self._order)
        for part, value in zip(_PARTS, present, strict=True):
            g.output(self._cache_name.format("present", layer, part), value, g.float, shape("all"))
        return mixed

    def attend_to_source(self, layer: int, q: str) -> str:
        """Cross-attention. A source's beams are consecutive rows, and share its one row of keys."""
        g, heads = self._g, self._heads
        g.features.add(SHARED_ENCODER_ROWS)
        self.source_queries.append(q)
        shape: list[int | str] = [_SOURCES, heads.count, "encoder_sequence_length", heads.size]
        k, v = (g.input(f"past_key_values.{layer}.encoder.{p}", g.float, shape) for p in _PARTS)
        width = g.ints([-1, heads.count * heads.size])
        self._by_source = self._by_source or g.op("Concat", g.op("Shape", k, end=1), width, axis=0)
        grouped = g.op("Reshape", q, self._by_source)
        mixed = attend(g, [grouped, k, v], heads, mask=self._source_mask, keys_split=True)
        return g.op("Reshape", mixed, g.op("Shape", self.source_queries[0]))

    def convolve(self, layer: int, x: str, name: str) -> str:
        """A causal depthwise convolution, whose cache is its last few input columns."""
        g = self._g
        kernel = g.weights[f"{name}.weight"]
        channels, _, taps = kernel.shape
        shape: list[int | str] = [BATCH, channels, taps]
        past = g.op("Transpose", g.input(f"past_conv.{layer}", g.float, shape), perm=[0, 2, 1])
        joined = g.op("Concat", past, x, axis=1)

        def columns(start: int, stop: int) -> str:
            end = g.ints([stop or np.iinfo(np.int64).max])
            return g.op("Slice", joined, g.ints([start]), end, g.ints([1]))

        present = g.op("Transpose", columns(-taps, 0), perm=[0, 2, 1])
        g.output(f"present_conv.{layer}", present, g.float, shape)
        # Shifted products, because Conv makes one tiny matrix product for each channel.
        terms = [
            g.op("Mul", columns(tap + 1, tap + 1 - taps), g.constant(kernel[:, 0, tap]))
            for tap in range(taps)
        ]
        if f"{name}.bias" in g.weights:
            terms.append(g.constant(g.weights[f"{name}.bias"]))
        return reduce(partial(g.op, "Add"), terms)

    def finish(
        self, states: str, head: Projection, bias: str = "", banned: int | None = None
    ) -> None:
        """Logits for the last `num_logits_to_keep` positions (0 is all), and their best `top_k`.

        The `banned` token is left out of those, and of the probabilities' total.
        """
        g = self._g
        # What derives from a shape is worked out on the CPU, so a GPU needn't stop to report it.
        new, keep = g.op("Shape", self.ids, start=1), g.input("num_logits_to_keep", np.int64, [])
        start = g.op("Mod", g.op("Sub", new, keep), new)
        kept = g.op("Slice", states, start, g.ints([np.iinfo(np.int64).max]), g.ints([1]))
        product, size = head.multiply(kept), g.weights.config["vocab_size"]
        logits = g.op("Add", product, bias) if bias else product
        logits = logits if g.float == np.float32 else g.cast(logits, np.float32)
        g.output("logits", logits, np.float32, [BATCH, "kept", size])
        if banned is not None:
            mask = BANNED_LOGIT * (np.arange(size) == banned)
            logits = g.op("Add", logits, g.constant(mask, np.float32))
        count = g.input("top_k", np.int64, [1])
        scores, ids = g.multi("TopK", 2, g.op("LogSoftmax", logits, axis=-1), count)
        g.output("top_logprobs", scores, np.float32, [BATCH, "kept", "top_k"])
        g.output("top_ids", ids, np.int64, [BATCH, "kept", "top_k"])
