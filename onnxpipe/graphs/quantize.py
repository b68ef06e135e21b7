"""Quantizes weight matrices [outputs, inputs] to integers and scales, in NumPy."""

from collections.abc import Callable

import numpy as np

from onnxpipe.arrays import Array
from onnxpipe.graphs.checkpoint import StoredRows

_CHUNK_VALUES = 1 << 18
_LARGEST_ROTATION = _GRID_INPUTS = 32
# What is added to a grid's spacing, and by how many spacings it is moved.
_GRID_TRIALS = [(wider, shift) for wider in (0, 1) for shift in (-1 / 3, 0, 1 / 3)]

Transform = Callable[[Array], Array]


def _by_chunks(
    weights: Array | StoredRows, quantize_rows: Callable[[Array], tuple[Array, ...]]
) -> tuple[Array, ...]:
    """Quantizes a few rows at a time, so that the temporaries stay in the processor's cache."""
    count, chunk_rows = weights.shape[0], max(1, _CHUNK_VALUES // weights.shape[1])
    results: list[Array] = []
    for start in range(0, count, chunk_rows):
        rows = slice(start, start + chunk_rows)
        parts = quantize_rows(weights[rows].astype(np.float32))
        results = results or [np.empty((count, *part.shape[1:]), part.dtype) for part in parts]
        for result, part in zip(results, parts, strict=True):
            result[rows] = part
    return tuple(results)


def _to_integers(values: Array, scales: Array) -> Array:
    """Divides `values` by `scales` and rounds them. A scale of 0 counts as 1."""
    integers: Array = np.rint(values / np.where(scales == 0, 1, scales))
    return integers


def rotation(inputs: int) -> Array:
    """Returns a randomized Hadamard matrix, to rotate blocks of inputs with (QuaRot).

    It is orthogonal, and its entries have equal magnitudes. Its size is the largest power of two,
    up to 32, that divides `inputs`. The rows' signs are mixed, so that inputs of one sign don't add
    up.
    """
    hadamard = np.ones((1, 1))
    while len(hadamard) < _LARGEST_ROTATION and inputs % (2 * len(hadamard)) == 0:
        hadamard = np.block([[hadamard, hadamard], [hadamard, -hadamard]])
    signs = np.random.RandomState(0).choice([-1, 1], (len(hadamard), 1))
    scaled: Array = (hadamard * signs / len(hadamard) ** 0.5).astype(np.float32)
    return scaled


def rotated(rows: Array, matrix: Array) -> Array:
    """Multiplies each block of each row by a matrix from `rotation`."""
    blocks: Array = rows.reshape(-1, len(matrix)) @ matrix
    return blocks.reshape(rows.shape)


def _reach(rows: Array) -> Array:
    """Returns the largest magnitude in each row, of a weight or of the sum of a pair."""
    pairs = np.abs(rows[:, :-1:2] + rows[:, 1::2]).max(1, initial=0)
    reach: Array = np.maximum(np.abs(rows).max(1), pairs)
    return reach


def per_channel(weights: Array, transform: Transform | None = None) -> tuple[Array, ...]:
    """Quantizes to int8 values [outputs, inputs], and returns them with scales [outputs].

    `transform` is applied to the rows first. Without VNNI, x86 adds the products of two
    neighbouring inputs in 16 bits, and saturates. The scales therefore keep the sum of each such
    pair of weights within 128, so that one graph is right on every processor.
    """

    def quantize_rows(rows: Array) -> tuple[Array, Array]:
        rows = transform(rows) if transform else rows
        scales = _reach(rows)[:, None] / 127
        return _to_integers(rows, scales).astype(np.int8), scales[:, 0]

    return _by_chunks(weights, quantize_rows)


def _fit_grids(blocks: Array) -> tuple[Array, Array, Array]:
    """Tries a few grids for each column of `blocks` [32, columns], and keeps the best.

    It returns the counts, and each grid's spacing and start.
    """

    def counts_on(spacing: Array, start: Array) -> Array:
        counts: Array = np.rint((blocks - start) / spacing).clip(0, 15)
        return counts

    low, high = blocks.min(0), blocks.max(0)
    best = np.full((3, len(low)), np.inf, np.float32)
    for wider, shift in _GRID_TRIALS:
        spacing = (np.floor((high - low) / 15.5) + wider).clip(1, 17)
        start = (low + high) / 2 - (7.5 + shift) * spacing
        errors = blocks - counts_on(spacing, start) * spacing
        start = np.rint(errors.mean(0))
        errors -= start
        trial = np.stack([np.einsum("ic,ic->c", errors, errors), spacing, start])
        best = np.where(trial[0] < best[0], trial, best)
    return counts_on(best[1], best[2]), best[1], best[2]


def on_grids(weights: Array, transform: Transform | None = None) -> tuple[Array, ...]:
    """Quantizes to 4 bits, which stand for int8 values such as `per_channel` gives.

    Each block of 32 inputs has a grid of sixteen integers, `start + count * spacing`. A product's
    sums therefore stay integers, under one float scale for each output.

    Returns:
        The counts, uint8 [outputs, blocks, 32], each grid's spacing and start, int32
        [outputs, blocks, 2], and the scales [outputs].
    """

    def quantize_rows(rows: Array, reach: float = 123) -> tuple[Array, ...]:
        scales = _reach(rows) / reach
        scaled = rows / np.where(scales == 0, 1, scales)[:, None]
        counts, *grid = _fit_grids(np.ascontiguousarray(scaled.reshape(-1, _GRID_INPUTS).T))
        values = (counts * grid[0] + grid[1]).T.reshape(rows.shape)
        fit, norm = (np.einsum("ri,ri->r", values, other) for other in (rows, values))
        found: tuple[Array, ...] = (
            counts.T.astype(np.uint8).reshape(len(rows), -1, _GRID_INPUTS),
            np.stack(grid, 1).astype(np.int32).reshape(len(rows), -1, 2),
            fit / np.maximum(norm, 1),
        )
        # A start is stored as a signed byte, even if no weight has the count 0.
        is_over = (_reach(values) > 127) | (found[1][..., 1] < -128).any(1)
        if len(over := np.flatnonzero(is_over)):
            for whole, part in zip(found, quantize_rows(rows[over], reach - 4), strict=True):
                whole[over] = part
        return found

    def prepared(rows: Array) -> Array:
        rows = transform(rows) if transform else rows
        return np.pad(rows, ((0, 0), (0, -rows.shape[1] % _GRID_INPUTS)))

    return _by_chunks(weights, lambda rows: quantize_rows(prepared(rows)))


def per_block(weights: Array | StoredRows, bits: int, size: int) -> tuple[Array, ...]:
    """Quantizes to `bits` bits, with a scale for each block of `size` inputs.

    The zero point is 2 ** (bits - 1), which leaves one more level below it than above. A scale
    takes the sign that puts its block's largest weight on that longer side.

    Returns:
        uint8 values [outputs, blocks, bytes] and scales [outputs, blocks], as MatMulNBits takes
        them.
    """
    zero_point = 1 << (bits - 1)

    def quantize_rows(rows: Array) -> tuple[Array, Array]:
        blocks = np.pad(rows, ((0, 0), (0, -rows.shape[1] % size))).reshape(len(rows), -1, size)
        largest = np.take_along_axis(blocks, np.abs(blocks).argmax(2, keepdims=True), 2)
        integers = np.clip(_to_integers(blocks, largest / -zero_point), -zero_point, zero_point - 1)
        # Refit each scale to its block's integers, by least squares.
        fit, norm = (np.einsum("rbi,rbi->rb", integers, other) for other in (blocks, integers))
        values = (integers + zero_point).astype(np.uint8)
        if bits == 4:
            values = values[..., 0::2] | (values[..., 1::2] << 4)
        return values, fit / np.maximum(norm, 1)

    return _by_chunks(weights, quantize_rows)


def column_rms(weights: Array) -> Array:
    """Returns each column's root mean square, [inputs]."""
    rows = weights.astype(np.float32, copy=False)
    rms: Array = np.sqrt(np.einsum("ri,ri->i", rows, rows) / len(rows))
    return rms


def standardize(weights: Array) -> tuple[Array, Array, Array]:
    """Returns `weights` with standardized columns, then each column's mean and its deviation.

    `standardized * deviation + mean` gives the weights back.
    """
    standardized = weights.astype(np.float32)
    mean = standardized.mean(0)
    standardized -= mean
    deviation = column_rms(standardized)
    deviation[deviation == 0] = 1
    standardized /= deviation
    return standardized, mean, deviation
