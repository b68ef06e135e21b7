"""The layers that architectures share. A `name` is a module's name in the checkpoint."""

from collections.abc import Sequence

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.errors import ModelError
from onnxpipe.graphs.graph import Graph
from onnxpipe.graphs.matrices import (
    Matrix,
    Projection,
    mixed_product,
    output_layer,
    projection,
    table,
)

BATCH, SEQUENCE = "batch_size", "sequence_length"

# Saving keeps just one name of a tied tensor, and which one depends on the library's version.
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
    tame: bool = False,
    exact: Sequence[int] = (),
) -> str:
    """One product for all the named layers, their outputs side by side, with any biases.

    `exact` lists the input's features that are too large to be rounded with the others at int8.
    """
    tensors = [f"{name}.weight" for name in names]
    if exact and g.target.precision == "int8" and g.target.fused:
        y = mixed_product(g, x, exact, *tensors)
    else:
        y = projection(g, *tensors, tame=tame).multiply(x, nonnegative=nonnegative)
    if not any(f"{name}.bias" in g.weights for name in names):
        return y
    return g.op("Add", y, g.constant(np.concatenate([_bias(g, name) for name in names])))


def _bias(g: Graph, name: str) -> Array:
    """Whisper's keys have none, though its queries and values do."""
    if f"{name}.bias" in g.weights:
        return g.weights[f"{name}.bias"]
    return np.zeros(g.weights.shape(f"{name}.weight")[0], np.float32)


def linears(g: Graph, x: str, *names: str) -> list[str]:
    """As `linear`, with each layer's output apart."""
    sizes = [g.weights.shape(f"{name}.weight")[0] for name in names]
    return g.split(linear(g, x, *names), sizes)


def embedding_and_head(g: Graph) -> tuple[Matrix, Projection]:
    """The token embedding and the output layer, which may be one matrix."""
    embedding = g.weights.first(*_EMBEDDING_NAMES)
    head = g.weights.output_weights(embedding)
    return table(g, embedding), output_layer(g, head)


def _norm(g: Graph, kind: str, x: str, tensors: Sequence[Array], epsilon: float) -> str:
    y = g.op(kind, x, *map(g.constant, tensors), axis=-1, epsilon=float(epsilon))
    g.scalable[y] = lambda factors: _norm(g, kind, x, [t * factors for t in tensors], epsilon)
    return y


def layer_norm(g: Graph, x: str, name: str, epsilon: float) -> str:
    tensors = [g.weights[f"{name}.{part}"] for part in ("weight", "bias")]
    return _norm(g, "LayerNormalization", x, tensors, epsilon)


def rms_norm(g: Graph, x: str, name: str, epsilon: float) -> str:
    if g.target.fused:
        return _norm(g, "SimplifiedLayerNormalization", x, [g.weights[f"{name}.weight"]], epsilon)
    scale = g.constant(g.weights[f"{name}.weight"])
    x = g.cast(x, np.float32)  # Squares overflow fp16.
    power = g.op("ReduceMean", g.op("Mul", x, x), g.ints([-1]))
    root = g.op("Sqrt", g.op("Add", power, g.constant(epsilon, np.float32)))
    return g.op("Mul", g.cast(g.op("Div", x, root), g.float), scale)


def headroom(g: Graph) -> float:
    """The scale at which to keep sums that pass fp16's largest number, 65504."""
    return 1 / 64 if g.float == np.float16 else 1


def scaled(g: Graph, x: str, factor: float) -> str:
    return x if factor == 1 else g.op("Mul", x, g.constant(factor))


def activate(g: Graph, x: str, function: str) -> str:
    """An activation function, by its name in config.json."""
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
    return linear(g, activate(g, linear(g, x, up), function), down, nonnegative=function == "relu")


def gated_feed_forward(
    g: Graph, x: str, gate: str, up: str, down: str, function: str, scale: float = 1
) -> str:
    gates, values = linears(g, x, gate, up)
    return linear(g, g.op("Mul", activate(g, gates, function), scaled(g, values, scale)), down)


def token_ids(g: Graph) -> str:
    return g.input("input_ids", np.int64, [BATCH, SEQUENCE])


def count_up(g: Graph, ids: str) -> str:
    """The positions 0, 1, ... of a batch of ids."""
    return g.op("Range", g.ints(0), g.size(ids, 1), g.ints(1))


def after_padding(g: Graph, ids: str, positions: str, pad: int) -> str:
    """fairseq's numbering: padding has position `pad`, and the text's start just above it."""
    shifted = g.op("Add", positions, g.ints(pad + 1))
    return g.op("Where", g.op("Equal", ids, g.ints(pad)), g.ints(pad), shifted)


def unsupported(what: str) -> ModelError:
    return ModelError(f"onnxpipe can't build a model with {what}. Use an ONNX export of it.")
