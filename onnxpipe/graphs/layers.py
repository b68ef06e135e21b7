"""The layers that architectures share: linear layers, norms, activations and positions.

Each function adds operators to the graph `g`, and takes and returns values by name. Activations,
such as `x`, have the shape [batch, sequence, width] and the type `g.float`. A `name` is a module's
name in the checkpoint, without `.weight` or `.bias`.
"""

from collections.abc import Sequence

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.errors import ModelError
from onnxpipe.graphs.fused import Rows, with_step
from onnxpipe.graphs.graph import Graph
from onnxpipe.graphs.matrices import embedding_table, projection
from onnxpipe.graphs.matrix_forms import Embedding
from onnxpipe.kernels import packing

BATCH, SEQUENCE = "batch_size", "sequence_length"

# `transformers` saves a tied embedding under just one of these names. Its version decides which.
_EMBEDDING_NAMES = (
    "shared.weight",
    "embed_tokens.weight",
    "encoder.embed_tokens.weight",
    "decoder.embed_tokens.weight",
    "lm_head.weight",
)


def linear(
    g: Graph,
    x: str,
    *names: str,
    nonnegative: bool = False,
    outlier_free: bool = False,
) -> str:
    """Applies linear layers to `x` in one matrix product, at the target's precision.

    Args:
        g: The graph.
        x: The input, [batch, sequence, inputs].
        *names: One or more layers that take `x`. The biases of those that have one are added.
        nonnegative: Promises that no input is below 0, as after ReLU. int8 then gains a bit.
        outlier_free: Promises that `x` has no outliers, though the graph was made with
            `outliers=True`. Standard operators then skip the rotation.

    Returns:
        The layers' outputs side by side, [batch, sequence, the sum of their outputs].
    """
    tensors = [f"{name}.weight" for name in names]
    y = projection(g, *tensors, outlier_free=outlier_free).multiply(x, nonnegative=nonnegative)
    if not any(f"{name}.bias" in g.weights for name in names):
        return y
    bias = np.concatenate([_bias(g, name) for name in names])
    if y in g.recipes and (biased := with_step(g, y, bias=g.constant(packing.whole_panels(bias)))):
        return biased
    return g.op("Add", y, g.constant(bias))


def add_residual(g: Graph, x: str, h: str) -> str:
    """Adds a sublayer's result `h` to its input `x`, which has the same shape."""
    return with_step(g, h, residual=x) or g.op("Add", x, h)


def _bias(g: Graph, name: str) -> Array:
    """Reads a layer's bias, or zeros: Whisper's keys have none, but its queries and values do."""
    if f"{name}.bias" in g.weights:
        return g.weights[f"{name}.bias"]
    return np.zeros(g.weights.shape(f"{name}.weight")[0], np.float32)


def float_linear(g: Graph, x: str, name: str) -> str:
    """Applies a linear layer that is too small to be worth quantizing, such as a classifier's."""
    weight, bias = g.weights[f"{name}.weight"], g.weights[f"{name}.bias"]
    return g.op("Add", g.op("MatMul", x, g.constant(weight.T)), g.constant(bias))


def embedding_and_head(g: Graph, *, tied: bool = False) -> tuple[Embedding, str]:
    """Returns the token embedding and the output layer's tensor, whether or not they are tied.

    `embedding.lookup(ids)` gives [batch, sequence, width]. The head is for `DecoderBuilder.finish`.
    With `tied`, it is the embedding even if the checkpoint holds another.
    """
    embedding = g.weights.first(*_EMBEDDING_NAMES)
    return embedding_table(g, embedding), embedding if tied else g.weights.output_weights(embedding)


def _norm(g: Graph, kind: str, x: str, tensors: Sequence[Array], epsilon: float) -> str:
    """Adds a norm operator, and lets `Graph.scale_features` fold factors into its tensors."""
    if g.target.kernels and len(tensors[0]) <= packing.MOST_INPUTS:
        norm = packing.LAYER_NORM if kind == "LayerNormalization" else packing.RMS_NORM
        y = Rows(x, norm, epsilon, *(tensor.astype(np.float32) for tensor in tensors)).add_to(g)
    else:
        y = g.op(kind, x, *map(g.constant, tensors), axis=-1, epsilon=float(epsilon))
    g.scalable[y] = lambda factors: _norm(g, kind, x, [t * factors for t in tensors], epsilon)
    return y


def layer_norm(g: Graph, x: str, name: str, epsilon: float) -> str:
    """Applies the LayerNorm `name`, with its weight and bias, over the last axis of `x`."""
    tensors = [g.weights[f"{name}.{part}"] for part in ("weight", "bias")]
    return _norm(g, "LayerNormalization", x, tensors, epsilon)


def rms_norm(g: Graph, x: str, name: str, epsilon: float) -> str:
    """Applies the RMSNorm `name`, which has a weight and no bias, over the last axis of `x`."""
    if g.target.fused:
        return _norm(g, "SimplifiedLayerNormalization", x, [g.weights[f"{name}.weight"]], epsilon)
    scale = g.constant(g.weights[f"{name}.weight"])
    x = g.cast(x, np.float32)  # Squares overflow fp16.
    mean_square = g.op("ReduceMean", g.op("Mul", x, x), g.ints([-1]))
    root = g.op("Sqrt", g.op("Add", mean_square, g.constant(epsilon, np.float32)))
    return g.op("Mul", g.cast(g.op("Div", x, root), g.float), scale)


def headroom(g: Graph) -> float:
    """Returns the factor that keeps large sums under fp16's limit of 65504. In fp32 it is 1."""
    return 1 / 64 if g.float == np.float16 else 1


def scaled(g: Graph, x: str, factor: float) -> str:
    """Multiplies `x` by a number. A factor of 1 adds no operator."""
    return x if factor == 1 else g.op("Mul", x, g.constant(factor))


def activate(g: Graph, x: str, function: str) -> str:
    """Applies an activation function, given by its name in config.json, to `x` of any shape."""
    if (code := packing.ACTIVATIONS.get(function)) and (y := with_step(g, x, activation=code)):
        return y
    match function:
        case "relu":
            return g.op("Relu", x)
        case "gelu":
            return g.op("Gelu", x)
        case "gelu_new" | "gelu_pytorch_tanh":
            return g.op("Gelu", x, approximate="tanh")
        case "silu" | "swish":
            return g.op("Mul", x, g.op("Sigmoid", x))
        case "quick_gelu":
            return g.op("Mul", x, g.op("Sigmoid", g.op("Mul", x, g.constant(1.702))))
    raise unsupported(f"the activation function '{function}'")


def feed_forward(g: Graph, x: str, up: str, down: str, function: str) -> str:
    """Computes `down(function(up(x)))` for the layers `up` and `down`. The shape is kept."""
    return linear(g, activate(g, linear(g, x, up), function), down, nonnegative=function == "relu")


def gated_feed_forward(
    g: Graph, x: str, gate: str, up: str, down: str, function: str, scale: float = 1
) -> str:
    """Computes `down(function(gate(x)) * up(x) * scale)`, as in SwiGLU. The shape is kept.

    `gate`, `up` and `down` name linear layers. `scale` is for `headroom`.
    """
    both, code = linear(g, x, gate, up), packing.ACTIVATIONS.get(function)
    if code and scale == 1 and (h := with_step(g, both, activation=code, gated=True)):
        return linear(g, h, down)
    gates, values = g.split(both, [g.weights.shape(f"{name}.weight")[0] for name in (gate, up)])
    return linear(g, g.op("Mul", activate(g, gates, function), scaled(g, values, scale)), down)


def token_ids(g: Graph) -> str:
    """Declares and returns the input `input_ids`, int64 [batch, sequence]."""
    return g.input("input_ids", np.int64, [BATCH, SEQUENCE])


def position_ids(g: Graph, ids: str) -> str:
    """Returns the positions 0, 1, ... as int64 [sequence], for `ids` [batch, sequence, ...]."""
    return g.op("Range", g.ints(0), g.size(ids, 1), g.ints(1))


def fairseq_positions(g: Graph, ids: str, positions: str, pad: int) -> str:
    """Renumbers `positions` [sequence] as fairseq does, and returns int64 [batch, sequence].

    Tokens of `ids` that are the padding id `pad` get the position `pad`. The text's positions start
    at `pad + 1`. RoBERTa and M2M-100 were trained so.
    """
    shifted = g.op("Add", positions, g.ints(pad + 1))
    return g.op("Where", g.op("Equal", ids, g.ints(pad)), g.ints(pad), shifted)


def unsupported(what: str) -> ModelError:
    """Returns the error to raise for a feature that can't be built, such as "'yarn' scaling"."""
    return ModelError(f"onnxpipe can't build a model with {what}. Use an ONNX export of it.")
