"""A causal depthwise convolution between two gates, as LFM2 has it."""

from functools import partial, reduce

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.graphs.graph import Graph
from onnxpipe.kernels.packing import DOMAIN


def gated_convolution(g: Graph, x: str, past: str, kernel: Array, bias: str) -> list[str]:
    """Returns the result [batch, sequence, channels], and what follows `past`.

    Args:
        g: The graph to build in.
        x: Each token's input gates, output gates and values, side by side.
        past: The last gated values of each channel, [batch, channels, taps].
        kernel: The weights, [channels, taps].
        bias: A constant with a value for each channel, or "".
    """
    if g.target.kernels:
        return g.multi_output_op(f"{DOMAIN}.GatedConvolution", 2, x, past, g.constant(kernel), bias)
    channels, taps = kernel.shape
    input_gate, output_gate, values = g.split(x, [channels] * 3)
    past = g.op("Transpose", past, perm=[0, 2, 1])
    joined = g.op("Concat", past, g.op("Mul", input_gate, values), axis=1)

    def columns(start: int, stop: int) -> str:
        end = g.ints([stop or np.iinfo(np.int64).max])
        return g.op("Slice", joined, g.ints([start]), end, g.ints([1]))

    # Sum shifted products: Conv is slower, as it makes one tiny matrix product per channel.
    terms = [
        g.op("Mul", columns(tap + 1, tap + 1 - taps), g.constant(kernel[:, tap]))
        for tap in range(taps)
    ]
    total = reduce(partial(g.op, "Add"), [*terms, bias] if bias else terms)
    return [g.op("Mul", output_gate, total), g.op("Transpose", columns(-taps, 0), perm=[0, 2, 1])]
