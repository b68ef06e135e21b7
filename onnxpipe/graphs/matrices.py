"""A weight matrix in each precision: how it is stored, multiplied by, and looked up in.

Every quantized form scales each row of activations by itself, so that a result never depends on
the other rows of its batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.graphs import quantize
from onnxpipe.graphs.graph import Graph


@dataclass(frozen=True)
class _Weights:
    """A matrix that is read only if the build hasn't stored it under `key` yet."""

    key: str
    outputs: int
    inputs: int
    load: Callable[[], Array]

    @classmethod
    def of(cls, g: Graph, *names: str) -> "_Weights":
        def load() -> Array:
            parts = [g.weights[name] for name in names]
            return parts[0] if len(parts) == 1 else np.concatenate(parts)

        shapes = [g.weights.shape(name) for name in names]
        return cls("+".join(names), sum(shape[0] for shape in shapes), shapes[0][1], load)


class Projection(Protocol):
    """Weights of shape [outputs, inputs]."""

    def multiply(self, x: str, *, nonnegative: bool = False) -> str:
        """Takes [batch, sequence, inputs]. With `nonnegative`, no input is below 0."""


class Matrix(Projection, Protocol):
    def rows(self, ids: str) -> str:
        """[batch, sequence] ids to their [batch, sequence, inputs] rows."""


class _Float:
    """Unquantized. An embedding table keeps its rows together, and is transposed in the product."""

    def __init__(self, g: Graph, weights: _Weights, table: bool) -> None:
        self._g, self._table = g, table

        def make() -> list[Array]:
            values = weights.load()
            return [(values if table else values.T).astype(g.float, "C", copy=False)]

        (self._values,) = g.shared(weights.key, make)

    def multiply(self, x: str, *, nonnegative: bool = False) -> str:
        g = self._g
        if not self._table:
            return g.op("MatMul", x, self._values)
        flat = g.op("Gemm", g.op("Flatten", x, axis=-1), self._values, transB=1)
        shape = g.op("Concat", g.op("Shape", x, end=-1), g.ints([-1]), axis=0)
        return g.op("Reshape", flat, shape)

    def rows(self, ids: str) -> str:
        return self._g.op("Gather", self._values, ids)


class _Dequantized:
    """int8 with a scale for each output, in standard operators. It saves memory, and no time."""

    def __init__(self, g: Graph, weights: _Weights) -> None:
        def make() -> list[Array]:
            values, scales = quantize.by_row(weights.load())
            return [values.T, scales.astype(g.float)]

        self._g = g
        self._floats = g.op("DequantizeLinear", *g.shared(weights.key, make), axis=1)

    def multiply(self, x: str, *, nonnegative: bool = False) -> str:
        return self._g.op("MatMul", x, self._floats)


class _RowScaled:
    """int8 with a scale for each output, times uint8 activations with a scale for each row."""

    def __init__(self, g: Graph, weights: _Weights, change: quantize.Change | None = None) -> None:
        def make() -> list[Array]:
            values, scales = quantize.by_row(weights.load(), change)
            return [values.T, scales.astype(g.float)]

        self._g = g
        self._values, self._scales = g.shared(weights.key, make)

    def multiply(self, x: str, *, nonnegative: bool = False) -> str:
        g = self._g
        peak = g.op("ReduceMax", x if nonnegative else g.op("Abs", x), g.ints([-1]))
        step = g.constant(1 / 255 if nonnegative else 1 / 127)
        zero = g.constant(0 if nonnegative else 128, np.uint8)
        # A row of zeros gives no numbers here, but whatever those round to is scaled by 0.
        steps = g.op("QuantizeLinear", g.op("Div", x, peak), step, zero)
        scales = g.op("Mul", self._scales, step)
        return g.op("com.microsoft.MatMulIntegerToFloat", steps, self._values, peak, scales, zero)


class _Evened:
    """As `_RowScaled`, for inputs with outliers, after two steps that the weights undo.

    Large inputs meet small weights, so each input takes over half of its column's size. Then each
    block of inputs is rotated, which spreads an outlier that is left over all of them.
    """

    def __init__(self, g: Graph, weights: _Weights) -> None:
        load, turn = cache(weights.load), quantize.rotation(weights.inputs)
        self._sizes = sizes = cache(lambda: np.sqrt(quantize.column_sizes(load())))
        self._g, self._block = g, len(turn)
        (self._turn,) = g.shared(f"rotation {len(turn)}", lambda: [turn])

        def even(rows: Array) -> Array:
            blocks = (rows / np.where(sizes(), sizes(), 1)).reshape(-1, len(turn))
            turned: Array = (blocks @ turn).reshape(rows.shape)
            return turned

        self._rest = _RowScaled(g, replace(weights, load=load), even)

    def multiply(self, x: str, *, nonnegative: bool = False) -> str:
        g = self._g
        blocks = g.reshape(g.times(x, self._sizes()), 0, 0, -1, self._block)
        return self._rest.multiply(g.reshape(g.op("MatMul", blocks, self._turn), 0, 0, -1))


class _BlockScaled:
    """4 or 8 bits with a scale for each block of inputs, in weights and activations alike."""

    def __init__(self, g: Graph, weights: _Weights, bits: int) -> None:
        self._g, self._bits, self._size = g, bits, 32 if bits == 4 else 64

        def make() -> list[Array]:
            values, scales = quantize.by_block(weights.load(), bits, self._size)
            return [values, scales.astype(g.float)]

        self._values, self._scales = g.shared(weights.key, make)
        self._outputs, self._inputs = weights.outputs, weights.inputs

    def multiply(self, x: str, *, nonnegative: bool = False) -> str:
        return self._g.op(
            "com.microsoft.MatMulNBits",
            x,
            self._values,
            self._scales,
            K=self._inputs,
            N=self._outputs,
            bits=self._bits,
            block_size=self._size,
            accuracy_level=4 if self._g.target.fused else 0,  # 4 is int8 arithmetic.
        )

    def rows(self, ids: str) -> str:
        g = self._g
        steps = g.op("Sub", g.cast(g.op("Gather", self._values, ids), g.float), g.constant(128))
        blocks = g.op("Mul", steps, g.reshape(g.op("Gather", self._scales, ids), 0, 0, 0, 1))
        flat = g.reshape(blocks, 0, 0, -1)
        return g.op("Slice", flat, g.ints([0]), g.ints([self._inputs]), g.ints([2]))


def _eight_bit(g: Graph, weights: _Weights, tame: bool = False) -> Projection:
    return _Evened(g, weights) if g.outliers and not tame else _RowScaled(g, weights)


class _Standardized:
    """An 8-bit output layer, whose columns are stored with mean 0 and deviation 1.

    Trained models pair their largest activations with columns that hardly vary between tokens.
    Moving each column's deviation over to its activation evens both sides out. For t5-small,
    that takes away over nine tenths of this layer's rounding error.
    """

    def __init__(self, g: Graph, weights: _Weights) -> None:
        standardized = cache(lambda: quantize.standardize(weights.load()))
        self._g = g
        self._mean, self._deviation = g.shared(
            f"{weights.key} columns", lambda: [standardized()[1][:, None], standardized()[2]]
        )
        rest = replace(weights, key=f"{weights.key} output", load=lambda: standardized()[0])
        self._rest = _eight_bit(g, rest)

    def multiply(self, x: str, *, nonnegative: bool = False) -> str:
        g = self._g
        common = g.op("MatMul", x, self._mean)
        return g.op("Add", self._rest.multiply(g.op("Mul", x, self._deviation)), common)


def mixed_product(g: Graph, x: str, exact: Sequence[int], *names: str) -> str:
    """An int8 product in which the `exact` features stay floats, and so set no row's scale."""
    weights = _Weights.of(g, *names)
    values, rounded = weights.load().astype(np.float32), np.ones(weights.inputs, np.float32)
    rounded[list(exact)] = 0
    matrix = _RowScaled(g, replace(weights, load=lambda: values * rounded))
    few = g.op("Gather", x, g.ints(exact), axis=-1)
    rest = matrix.multiply(g.op("Mul", x, g.constant(rounded)))
    return g.op("Add", rest, g.op("MatMul", few, g.constant(values.T[list(exact)])))


def projection(g: Graph, *names: str, tame: bool = False) -> Projection:
    """The named tensors, packed side by side so that one product computes them all.

    `tame` inputs have no outliers, even in a model that has some elsewhere.
    """
    weights = _Weights.of(g, *names)
    if g.target.precision == "int4":
        return _BlockScaled(g, weights, 4)
    if g.target.precision == "int8":
        return _eight_bit(g, weights, tame) if g.target.fused else _Dequantized(g, weights)
    return _Float(g, weights, table=False)


def _is_rounded(g: Graph) -> bool:
    """Standard operators have no fast 8-bit product, so with those a vocabulary stays in floats."""
    return g.target.precision in ("int8", "int4") and g.target.fused


def table(g: Graph, name: str) -> Matrix:
    """An embedding. Only the rows in use are ever read from its file."""
    weights = _Weights.of(g, name)
    return _BlockScaled(g, weights, 8) if _is_rounded(g) else _Float(g, weights, table=True)


def output_layer(g: Graph, name: str) -> Projection:
    """It keeps 8 bits in an int4 graph, because its errors reach the logits undiluted."""
    return _Standardized(g, _Weights.of(g, name)) if _is_rounded(g) else table(g, name)
