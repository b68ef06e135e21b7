"""Builds what every decoder graph shares: its inputs, its caches and its outputs.

Inputs and outputs are named as in published exports, so that `decoding.driver` runs both those and
these graphs.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.graphs.attention import (
    Heads,
    attend,
    causal_bias,
    own_form,
    padding_mask,
    split_heads,
    unfused_attention,
    unpack,
)
from onnxpipe.graphs.convolution import gated_convolution
from onnxpipe.graphs.graph import Graph
from onnxpipe.graphs.layers import BATCH, SEQUENCE, linear, position_ids, rms_norm, token_ids
from onnxpipe.graphs.output_layers import output_layer
from onnxpipe.graphs.rotary import Rotary
from onnxpipe.kernels.packing import DOMAIN
from onnxpipe.runtime.targets import (
    IN_PLACE_CACHE,
    SHARED_ENCODER_ROWS,
    SLOTTED_CACHE,
    UNEVEN_ROWS,
)

_SOURCES = "encoder_batch_size"
_PARTS = ("key", "value")


class HeadNorms(NamedTuple):
    """Names the RMSNorms that each head of a layer's queries and keys goes through (QK-norm)."""

    queries: str
    keys: str
    epsilon: float


def _cache_type(g: Graph, heads: Heads) -> np.dtype[np.floating]:
    """Our own operators keep keys and values in 16 bits, as they are slow to read."""
    return np.dtype(np.float16) if heads.are_ours(g) else g.float


def output_cross_attention_cache(
    g: Graph, states: str, layer: int, names: list[str], heads: Heads
) -> None:
    """Makes an encoder graph output one decoder layer's cross-attention keys and values.

    They are then computed once for a source, and not at each step. The outputs are
    `present.{layer}.encoder.key` and `.value`, each [batch, heads, source length, head size].

    Args:
        g: The encoder's graph.
        states: The encoder's final states, [batch, source length, width], or packed.
        layer: The index of the decoder layer.
        names: That layer's key projection and value projection.
        heads: The sizes of the decoder's attention.
    """
    shape: list[int | str] = [BATCH, heads.count, "encoder_sequence_length", heads.size]
    both, dtype = linear(g, states, *names), _cache_type(g, heads)
    both = both if dtype == g.float else g.cast(both, dtype)
    for part, value in zip(_PARTS, g.split(both, [heads.count * heads.size] * 2), strict=True):
        name = f"present.{layer}.encoder.{part}"
        g.output(name, split_heads(g, unpack(g, value), heads.size), dtype, shape)


class DecoderBuilder:
    """Builds the graph of one decoding step, which takes new tokens and the cache of earlier ones.

    An architecture embeds `ids`, calls `self_attention`, `cross_attention` or `convolve` in each
    layer, and ends with `finish`. Those methods add inputs and outputs of their own. Every decoder
    has these inputs:

    - `input_ids`, int64 [batch, sequence], holds the new tokens, which are never padded.
    - `attention_mask`, int64 [batch, total length], has a 1 for each of a row's past and new
      tokens. With an encoder, it is named `decoder_attention_mask`.

    A cache is allocated with room to spare, and a row's new keys are written right after its own
    past. Rows may have pasts of different lengths in a model without an encoder, and in any that
    has our own operators.

    Attributes:
        ids: The value of `input_ids`.
    """

    def __init__(
        self, g: Graph, heads: Heads, *, seq2seq: bool = False, padded_source: bool = True
    ) -> None:
        """Declares the ids and their mask.

        Args:
            g: The graph to build in.
            heads: The sizes of self-attention and cross-attention, in every layer.
            seq2seq: Whether the model has an encoder, which changes the mask's and caches' names.
            padded_source: Whether the encoder's input may be padded, and so needs a mask.
        """
        self._g, self._heads, self._padded_source = g, heads, padded_source
        self._source_queries: list[str] = []
        self._cache_name = "{}.{}.decoder.{}" if seq2seq else "{}.{}.{}"
        self.ids = token_ids(g)
        mask_name = "decoder_attention_mask" if seq2seq else "attention_mask"
        self._mask = g.input(mask_name, np.int64, [BATCH, "total_sequence_length"])
        self._total_length = g.size(self._mask, 1)
        self._fused = g.target.fused and heads.size % 16 == 0  # The fused kernel needs such a size.
        g.features.add(IN_PLACE_CACHE if self._fused else SLOTTED_CACHE)
        self._slots = self._grouped_shape = ""
        self._ours, self._cache_type = heads.are_ours(g), _cache_type(g, heads)
        if self._ours:
            g.features.add(UNEVEN_ROWS)

    @cached_property
    def positions(self) -> str:
        """The new tokens' positions, int64 [sequence], or [batch, sequence] for uneven rows."""
        g = self._g
        if self._ours:
            return self._row_positions
        if not self._fused:
            return g.op("Gather", self._row_positions, g.ints(0))
        past = g.op("Sub", self._total_length, g.size(self.ids, 1))
        return g.op("Range", past, self._total_length, g.ints(1))

    @cached_property
    def key_positions(self) -> str:
        """The positions of the past and new tokens together, int64 [total length]."""
        return position_ids(self._g, self._mask)

    @cached_property
    def _row_lengths(self) -> str:
        """The number of past and new tokens in each row, int64 [batch, 1]."""
        return self._g.op("ReduceSum", self._mask, self._g.ints([1]))

    @cached_property
    def _lengths(self) -> tuple[str, str]:
        """Each row's last position and the total length, as GroupQueryAttention takes them."""
        g = self._g
        last = g.op("Sub", g.reshape(self._row_lengths, -1), g.ints(1))
        return g.cast(last, np.int32), g.cast(self._total_length, np.int32)

    @cached_property
    def _row_positions(self) -> str:
        """The new tokens' positions in their own rows, [batch, sequence]."""
        g = self._g
        past = g.op("Sub", self._row_lengths, g.size(self.ids, 1))
        return g.op("Add", past, position_ids(g, self.ids))

    @cached_property
    def _head_positions(self) -> str:
        """The same positions as [batch, 1, sequence], which broadcasts over heads."""
        return self._g.reshape(self._row_positions, 0, 1, -1)

    @cached_property
    def _causal_bias(self) -> str:
        return causal_bias(self._g, self._head_positions, self.key_positions)

    def _append_to_cache(self, past: str, new: str) -> str:
        """Writes `new` keys or values into the cache `past`, at each row's own positions."""
        g = self._g
        self._slots = self._slots or g.op(
            "Expand", g.reshape(self._row_positions, 0, 1, -1, 1), g.op("Shape", new)
        )
        return g.op("ScatterElements", past, self._slots, new, axis=2)

    @cached_property
    def _source_mask(self) -> str:
        if not self._padded_source:
            return ""
        return padding_mask(self._g, "encoder_attention_mask", _SOURCES)

    def _with_head_norms(self, qkv: str, norms: HeadNorms) -> list[str]:
        """Splits queries, keys and values, and normalizes each head of the first two."""
        g, (q, k, v) = self._g, self._heads.split_qkv(self._g, qkv)

        def normalized(x: str, name: str) -> str:
            by_head = g.reshape(x, 0, 0, -1, self._heads.size)
            return g.reshape(rms_norm(g, by_head, name, norms.epsilon), 0, 0, -1)

        return [normalized(q, norms.queries), normalized(k, norms.keys), v]

    def self_attention(
        self,
        layer: int,
        qkv: str,
        *,
        norms: HeadNorms | None = None,
        rotary: Rotary | None = None,
        bias: str = "",
    ) -> str:
        """Computes causal self-attention, and appends the new keys and values to the KV cache.

        It adds the inputs `past_key_values.{layer}.key` and `.value`, and the outputs
        `present.{layer}.key` and `.value`, each [batch, kv heads, cache length, head size]. With an
        encoder, the names end in `.decoder.key` and `.decoder.value`.

        Args:
            layer: The layer's index.
            qkv: The queries, keys and values, side by side as `linear` gives them.
            norms: Norms to apply to the queries and keys, before any `rotary`.
            rotary: Rotary position embeddings to apply to the queries and keys.
            bias: The result of `relative_bias`, for `positions` and `key_positions`.

        Returns:
            A value of the queries' shape. The caller applies the output projection.
        """
        g, heads = self._g, self._heads
        if norms and not self._ours:
            parts = self._with_head_norms(qkv, norms)
        else:
            parts = [qkv, "", ""] if self._fused else heads.split_qkv(g, qkv)

        def shape(length: str) -> list[int | str]:
            return [BATCH, heads.kv_count, length, heads.size]

        names = [self._cache_name.format("past_key_values", layer, part) for part in _PARTS]
        past = [g.input(name, self._cache_type, shape("past")) for name in names]
        extra = [rotary.cos, rotary.sin] if rotary else ["", ""]
        if self._ours:
            inputs = [qkv, *past, self._row_lengths, own_form(g, bias), *extra]
            settings = heads.settings
            if norms:
                factors = [g.weights[f"{name}.weight"] for name in (norms.queries, norms.keys)]
                inputs.append(g.constant(np.stack(factors)))
                settings |= {"epsilon": float(norms.epsilon)}
            attended, *present = g.multi_output_op(
                f"{DOMAIN}.CachedAttention", 3, *inputs, **settings
            )
        elif self._fused:
            attended, *present = g.multi_output_op(
                "com.microsoft.GroupQueryAttention",
                3,
                *(*parts, *past, *self._lengths, *extra, *(["", bias] if bias else [])),
                num_heads=heads.count,
                kv_num_heads=heads.kv_count,
                scale=heads.scale,
                do_rotary=int(rotary is not None),
            )
        else:
            q, k, v = (split_heads(g, x, heads.size) for x in parts)
            if rotary:
                q, k = (rotary.apply(g, x, self._head_positions) for x in (q, k))
            present = list(map(self._append_to_cache, past, (k, v)))
            attended = unfused_attention(
                g, q, present[0], present[1], heads, bias, self._causal_bias
            )
        for part, value in zip(_PARTS, present, strict=True):
            name = self._cache_name.format("present", layer, part)
            g.output(name, value, self._cache_type, shape("all"))
        return attended

    def cross_attention(self, layer: int, q: str) -> str:
        """Attends from `q` [batch, sequence, width] to the encoder's states, and keeps its shape.

        It adds the inputs `past_key_values.{layer}.encoder.key` and `.value`, which take what
        `output_cross_attention_cache` gave. For a padded source it also adds
        `encoder_attention_mask`, int64 [sources, source length]. A source's beams are consecutive
        rows of the batch, and share its one row of keys and values.
        """
        g, heads = self._g, self._heads
        g.features.add(SHARED_ENCODER_ROWS)
        self._source_queries.append(q)
        shape: list[int | str] = [_SOURCES, heads.count, "encoder_sequence_length", heads.size]
        names = [f"past_key_values.{layer}.encoder.{part}" for part in _PARTS]
        k, v = (g.input(name, self._cache_type, shape) for name in names)
        if self._ours:
            lengths = own_form(g, self._source_mask)
            return g.op(f"{DOMAIN}.CrossAttention", q, k, v, lengths, **heads.settings)
        width = g.ints([-1, heads.count * heads.size])
        self._grouped_shape = self._grouped_shape or g.op(
            "Concat", g.op("Shape", k, end=1), width, axis=0
        )
        grouped = g.op("Reshape", q, self._grouped_shape)
        attended = attend(g, [grouped, k, v], heads, mask=self._source_mask, keys_split=True)
        return g.op("Reshape", attended, g.op("Shape", self._source_queries[0]))

    def output_source_queries(self, *, for_text: bool) -> None:
        """Adds the output `source_queries`, float32 [batch, sequence, layers * width].

        With the encoder's keys, these give the cross-attention weights, which the fused operators
        don't output. `for_text` gives only the lowest third of the layers, which align a
        translation best, and applies the scale of the attention.
        """
        g, layers = self._g, self._source_queries
        layers = layers[: max(1, len(layers) // 3)] if for_text else layers
        queries = g.cast(g.op("Concat", *layers, axis=-1), np.float32)
        if for_text and self._heads.scale != 1:
            queries = g.op("Mul", queries, g.constant(self._heads.scale, np.float32))
        g.output("source_queries", queries, np.float32, [BATCH, SEQUENCE, "queries"])

    def convolve(self, layer: int, x: str, name: str) -> str:
        """Applies the causal depthwise convolution `name` between two gates.

        `x` has each token's input gates, output gates and values side by side, and the result is
        [batch, sequence, channels]. The cache holds the last few gated values: it adds the input
        `past_conv.{layer}` and the output `present_conv.{layer}`, both
        [batch, channels, kernel size].
        """
        g = self._g
        kernel = g.weights[f"{name}.weight"][:, 0]
        bias = g.constant(g.weights[f"{name}.bias"]) if f"{name}.bias" in g.weights else ""
        shape: list[int | str] = [BATCH, *kernel.shape]
        past = g.input(f"past_conv.{layer}", g.float, shape)
        y, present = gated_convolution(g, x, past, kernel, bias)
        g.output(f"present_conv.{layer}", present, g.float, shape)
        return y

    def finish(
        self, states: str, head: str, bias: Array | None = None, banned: int | None = None
    ) -> None:
        """Applies the output layer, and declares the graph's results. The caller then saves it.

        It adds the int64 inputs `num_logits_to_keep`, a scalar that says how many of the last
        positions to score (0 is all), and `top_k` [1]. The outputs are `logits`, float32
        [batch, kept, vocabulary], and the likeliest tokens as `top_logprobs` and `top_ids`, both
        [batch, kept, top_k]. With the feature `GREEDY_CHOICE`, a `top_k` of 0 asks for just the
        likeliest token and its logit, and the other logits may then be rough.

        Args:
            states: The last layer's states after any final norm, [batch, sequence, width].
            head: The output layer, from `embedding_and_head`.
            bias: What to add to the logits, [vocabulary].
            banned: A token to leave out of `top_ids` and of the softmax behind `top_logprobs`.
        """
        g = self._g
        # The slice's start derives from a shape, so the CPU computes it without waiting for a GPU.
        new, kept = g.op("Shape", self.ids, start=1), g.input("num_logits_to_keep", np.int64, [])
        start = g.op("Mod", g.op("Sub", new, kept), new)

        def keep(x: str) -> str:
            return g.op("Slice", x, start, g.ints([np.iinfo(np.int64).max]), g.ints([1]))

        results = output_layer(g, states, keep, head, g.input("top_k", np.int64, [1]), bias, banned)
        g.output("logits", results[0], np.float32, [BATCH, "kept", g.weights.config["vocab_size"]])
        g.output("top_logprobs", results[1], np.float32, [BATCH, "kept", "top_k"])
        g.output("top_ids", results[2], np.int64, [BATCH, "kept", "top_k"])
