"""Attention in its fused and its plain form. Values are [batch, sequence, heads * head size]."""

from dataclasses import dataclass

import numpy as np

from onnxpipe.graphs.graph import Graph
from onnxpipe.graphs.layers import BATCH, count_up


@dataclass(frozen=True)
class Heads:
    """`count` query heads of `size`, which share `kv_count` key and value heads."""

    count: int
    size: int
    kv_count: int
    scale: float

    @classmethod
    def of(cls, width: int, count: int, kv_count: int | None = None) -> "Heads":
        return cls(count, width // count, kv_count or count, (width // count) ** -0.5)

    def apart(self, g: Graph, qkv: str) -> list[str]:
        """Queries, keys and values that lie side by side."""
        return g.split(qkv, [self.size * n for n in (self.count, self.kv_count, self.kv_count)])


def split_heads(g: Graph, x: str, size: int) -> str:
    """To [batch, heads, sequence, size]."""
    return g.op("Transpose", g.reshape(x, 0, 0, -1, size), perm=[0, 2, 1, 3])


def _blocked(g: Graph) -> float:
    """A score that softmax turns into 0, with room to add another to it."""
    return float(np.finfo(g.float).min / 4)


def causal_bias(g: Graph, query_positions: str, key_positions: str) -> str:
    """[..., queries, keys], hiding each key that comes after the query."""
    later = g.op("Greater", key_positions, g.op("Unsqueeze", query_positions, g.ints([-1])))
    return g.op("Where", later, g.constant(_blocked(g)), g.constant(0))


def plain_attention(g: Graph, q: str, k: str, v: str, heads: Heads, *biases: str) -> str:
    """Standard operators only. `q`, `k` and `v` come from `split_heads`."""
    if heads.kv_count != heads.count:
        repeated = g.ints(np.arange(heads.count) // (heads.count // heads.kv_count))
        k, v = (g.op("Gather", x, repeated, axis=1) for x in (k, v))
    q = g.op("Mul", q, g.constant(heads.scale))
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 1, 3, 2]))
    for bias in filter(None, biases):
        scores = g.op("Add", scores, bias)
    mixed = g.op("MatMul", g.op("Softmax", scores, axis=-1), v)
    return g.reshape(g.op("Transpose", mixed, perm=[0, 2, 1, 3]), 0, 0, -1)


def padding_mask(g: Graph, name: str = "attention_mask", batch: str = BATCH) -> str:
    """Declares a mask input, and returns it in the form that this target's attention takes."""
    mask = g.input(name, np.int64, [batch, "encoder_sequence_length"])
    if g.target.fused:
        return g.cast(mask, np.int32)
    hidden = g.op("Equal", g.reshape(mask, 0, 1, 1, -1), g.ints(0))
    return g.op("Where", hidden, g.constant(_blocked(g)), g.constant(0))


def pack(g: Graph, x: str) -> str:
    """An encoder's real tokens in one row, so that no product is spent on padding.

    From here on, attention lays them out as a batch for itself. A GPU does better with even shapes.
    """
    if not g.target.fused:
        return x
    mask = g.reshape("attention_mask", -1)
    real = g.op("NonZero", mask)
    places = g.op("Sub", g.op("CumSum", mask, g.ints(0)), g.ints(1))
    g.packing = real, g.op("Reshape", places, g.op("Shape", "attention_mask"))
    return _packed(g, x)


def _packed(g: Graph, x: str) -> str:
    return g.op("Gather", g.op("Flatten", x, axis=2), g.packing[0]) if g.packing else x


def unpacked(g: Graph, x: str) -> str:
    """Padding gets the values of the token before it."""
    return g.op("Gather", g.op("Flatten", x, axis=2), g.packing[1]) if g.packing else x


def attend(
    g: Graph,
    qkv: str | list[str],
    heads: Heads,
    *,
    mask: str = "",
    bias: str = "",
    causal: bool = False,
    keys_split: bool = False,
) -> str:
    """Attention with no cache. With `keys_split`, keys and values come from `split_heads`."""
    q, k, v = (unpacked(g, x) for x in (heads.apart(g, qkv) if isinstance(qkv, str) else qkv))
    if g.target.fused:
        mixed = g.op(
            "com.microsoft.MultiHeadAttention",
            *(q, k, v, "", mask, bias),
            num_heads=heads.count,
            scale=heads.scale,
            unidirectional=int(causal),
            mask_filter_value=_blocked(g),
        )
        return _packed(g, mixed)
    order = causal_bias(g, count_up(g, q), count_up(g, q)) if causal else ""
    if not keys_split:
        k, v = (split_heads(g, x, heads.size) for x in (k, v))
    return plain_attention(g, split_heads(g, q, heads.size), k, v, heads, mask, bias, order)
