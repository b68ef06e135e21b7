"""A weight matrix in each precision: how it is stored, multiplied by, and looked up in.

Every quantized form scales each row of activations by itself, so that a result never depends on
the other rows of its batch.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.graphs import quantize
from onnxpipe.graphs.graph import Graph


def _load(g: Graph, names: Sequence[str]) -> Array:
    parts = [g.weights[name] for name in names]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Matrix(Protocol):
    """Weights of shape [outputs, inputs]."""

    def multiply(self, x: str, *, nonnegative: bool = False) -> str:
        """[..., inputs] to [..., outputs]. `nonnegative` promises that no input is below 0."""

    def rows(self, ids: str) -> str:
        """[batch, sequence] ids to their [batch, sequence, inputs] rows."""


class _Float:
    """Unquantized. An embedding table keeps its rows together, and is transposed in the product."""

    def __init__(self, g: Graph, names: Sequence[str], table: bool) -> None:
        self._g, self._table = g, table

        def make() -> list[Array]:
            weights = _load(g, names)
            return [(weights if table else weights.T).astype(g.float, "C", copy=False)]

        (self._values,) = g.shared("+".join(names), make)

    def multiply(self, x: str, *, nonnegative: bool = False) -> str:
        g = self._g
        if not self._table:
            return g.op("MatMul", x, self._values)
        flat = g.op("Gemm", g.op("Flatten", x, axis=-1), self._values, transB=1)
        shape = g.op("Concat", g.op("Shape", x, end=-1), g.ints([-1]), axis=0)
        return g.op("Reshape", flat, shape)

    def rows(self, ids: str) -> str:
        return self._g.op("Gather", self._values, ids)


class _RowScaled:
    """int8 with a scale for each output, times uint8 activations with a scale for each row."""

    def __init__(self, g: Graph, names: Sequence[str]) -> None:
        def make() -> list[Array]:
            values, scales = quantize.by_row(_load(g, names))
            return [values.T, scales.astype(g.float)]

        self._g = g
        self._values, self._scales = g.shared("+".join(names), make)

    def multiply(self, x: str, *, nonnegative: bool = False) -> str:
        g = self._g
        peak = g.op("ReduceMax", x if nonnegative else g.op("Abs", x), g.ints([-1]))
        peak = g.op("Max", peak, g.constant(np.finfo(g.float).tiny))
        step = g.constant(1 / 255 if nonnegative else 1 / 127)
        zero = g.constant(0 if nonnegative else 128, np.uint8)
        steps = g.op("QuantizeLinear", g.op("Div", x, peak), step, zero)
        product = g.op(
            "com.microsoft.MatMulIntegerToFloat", steps, self._values, step, self._scales, zero
        )
        return g.op("Mul", product, peak)

    def rows(self, ids: str) -> str:
        g = self._g
        values = g.op("Transpose", g.op("Gather", self._values, ids, axis=1), perm=[1, 2, 0])
        scales = g.reshape(g.op("Gather", self._scales, ids), 0, 0, 1)
        return g.op("Mul", g.cast(values, g.float), scales)


class _BlockScaled:
    """4 or 8 bits with a scale for each block of inputs, in weights and activations alike."""

    def __init__(self, g: Graph, names: Sequence[str], bits: int) -> None:
        self._g, self._bits, self._size = g, bits, 32 if bits == 4 else 64

        def make() -> list[Array]:
            values, scales = quantize.by_block(_load(g, names), bits, self._size)
            return [values, scales.astype(g.float)]

        self._values, self._scales = g.shared("+".join(names), make)
        self._outputs = sum(g.weights.shape(name)[0] for name in names)
        self._inputs = g.weights.shape(names[0])[1]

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
            accuracy_level=4,  # int8 arithmetic
        )

    def rows(self, ids: str) -> str:
        g = self._g
        steps = g.op("Sub", g.cast(g.op("Gather", self._values, ids), g.float), g.constant(128))
        blocks = g.op("Mul", steps, g.reshape(g.op("Gather", self._scales, ids), 0, 0, 0, 1))
        flat = g.reshape(blocks, 0, 0, -1)
        return g.op("Slice", flat, g.ints([0]), g.ints([self._inputs]), g.ints([2]))


def projection(g: Graph, *names: str) -> Matrix:
    """The named tensors, packed side by side so that one product computes them all."""
    if g.target.precision == "int4":
        return _BlockScaled(g, names, 4)
    if g.target.precision == "int8":
        return _BlockScaled(g, names, 8) if g.outliers else _RowScaled(g, names)
    return _Float(g, names, table=False)


def table(g: Graph, name: str, *, multiplied: bool = False) -> Matrix:
    """A matrix with a row for each token: an embedding, or if `multiplied` an output layer too.

    It keeps 8 bits in an int4 graph, because its errors reach the logits undiluted.
    """
    if g.target.precision not in ("int8", "int4"):
        return _Float(g, [name], table=True)
    if multiplied and not g.outliers:
        return _RowScaled(g, [name])
    return _BlockScaled(g, [name], 8)
