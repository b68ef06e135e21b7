"""Rounds weight matrices of shape [outputs, inputs] to integers and scales."""

from collections.abc import Callable

import numpy as np

from onnxpipe.arrays import Array

# Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits, and saturates. Weights of 7
# bits can't reach that limit (2 * 255 * 64 < 2 ** 15), so one graph is right on every processor.
LARGEST_WEIGHT = 64
_CHUNK_VALUES = 1 << 18


def _by_chunks(
    weights: Array, round_rows: Callable[[Array], tuple[Array, Array]]
) -> tuple[Array, Array]:
    """Works on a few rows at a time, so that the temporaries stay in the processor's cache."""
    step = max(1, _CHUNK_VALUES // weights.shape[1])
    parts = [
        round_rows(weights[start : start + step].astype(np.float32))
        for start in range(0, len(weights), step)
    ]
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _steps(values: Array, scales: Array) -> Array:
    steps: Array = np.rint(values / np.where(scales == 0, 1, scales))
    return steps


def by_row(weights: Array, largest: int = LARGEST_WEIGHT) -> tuple[Array, Array]:
    """int8 values of shape [outputs, inputs], and one scale for each output."""

    def round_rows(rows: Array) -> tuple[Array, Array]:
        scales = np.abs(rows).max(1, keepdims=True) / largest
        return _steps(rows, scales).astype(np.int8), scales[:, 0]

    return _by_chunks(weights, round_rows)


def by_block(weights: Array, bits: int, size: int) -> tuple[Array, Array]:
    """MatMulNBits' layout: uint8 [outputs, blocks, bytes], and scales [outputs, blocks].

    Zero lies at 2 ** (bits - 1), which leaves one more step below it than above. The scale takes
    the sign that puts a block's largest weight on that longer side.
    """
    zero = 1 << (bits - 1)

    def round_rows(rows: Array) -> tuple[Array, Array]:
        blocks = np.pad(rows, ((0, 0), (0, -rows.shape[1] % size))).reshape(len(rows), -1, size)
        largest = np.take_along_axis(blocks, np.abs(blocks).argmax(2, keepdims=True), 2)
        steps = np.clip(_steps(blocks, largest / -zero), -zero, zero - 1)
        # The scale that fits these steps best, by least squares.
        fit, norm = (np.einsum("rbi,rbi->rb", steps, other) for other in (blocks, steps))
        values = (steps + zero).astype(np.uint8)
        if bits == 4:
            values = values[..., 0::2] | (values[..., 1::2] << 4)
        return values, fit / np.maximum(norm, 1)

    return _by_chunks(weights, round_rows)


def standardize(weights: Array) -> tuple[Array, Array, Array]:
    """`weights` as `rest * deviation + mean`, with a deviation and a mean for each column."""
    rest = weights.astype(np.float32)
    mean = rest.mean(0)
    rest -= mean
    deviation = np.sqrt(np.einsum("ri,ri->i", rest, rest) / len(rest))
    rest /= np.where(deviation == 0, 1, deviation)
    return rest, mean, deviation
