"""Rounds weight matrices of shape [outputs, inputs] to integers and scales."""

from collections.abc import Callable

import numpy as np

from onnxpipe.arrays import Array

_CHUNK_VALUES = 1 << 18
_LARGEST_ROTATION = 32

Change = Callable[[Array], Array]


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


def rotation(inputs: int) -> Array:
    """An orthogonal matrix of equal magnitudes, whose size divides `inputs`.

    It is Hadamard's, with the rows' signs mixed so that inputs of one sign don't add up.
    """
    turn = np.ones((1, 1))
    while len(turn) < _LARGEST_ROTATION and inputs % (2 * len(turn)) == 0:
        turn = np.block([[turn, turn], [turn, -turn]])
    signs = np.random.RandomState(0).choice([-1, 1], (len(turn), 1))
    scaled: Array = (turn * signs / len(turn) ** 0.5).astype(np.float32)
    return scaled


def by_row(weights: Array, change: Change | None = None) -> tuple[Array, Array]:
    """int8 values of shape [outputs, inputs], and one scale for each output, after `change`.

    Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits, and saturates. So no
    pair of weights sums to more than 128, and one graph is right on every processor.
    """

    def round_rows(rows: Array) -> tuple[Array, Array]:
        rows = change(rows) if change else rows
        pairs = np.abs(rows[:, :-1:2] + rows[:, 1::2]).max(1, initial=0)
        scales = np.maximum(np.abs(rows).max(1), pairs)[:, None] / 127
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


def column_sizes(weights: Array) -> Array:
    """Each column's root mean square."""
    rows = weights.astype(np.float32, copy=False)
    sizes: Array = np.sqrt(np.einsum("ri,ri->i", rows, rows) / len(rows))
    return sizes


def standardize(weights: Array) -> tuple[Array, Array, Array]:
    """`weights` as `rest * deviation + mean`, with a deviation and a mean for each column."""
    rest = weights.astype(np.float32)
    mean = rest.mean(0)
    rest -= mean
    deviation = column_sizes(rest)
    rest /= np.where(deviation == 0, 1, deviation)
    return rest, mean, deviation
